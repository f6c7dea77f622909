"""Estimate one oracle's mean."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.arm_set import FINEST_PRECISION, as_arm_set
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import mean_of
from qlearn.base.errors import InputError, OutOfBudgetError, TooManyShotsError
from qlearn.base.measurements import Request, Tapered
from qlearn.base.progress import Progress
from qlearn.base.protocols import Arms, Estimator, Interval
from qlearn.methods import loop
from qlearn.methods.amplified.estimate import ShallowEstimate
from qlearn.methods.bands import estimate as bands
from qlearn.methods.bands.interval import WHOLE, BandedInterval, Shot, have_bands, longest
from qlearn.methods.classical import PlainEstimate, shots_for
from qlearn.methods.papers.phase_estimation import tapered_plan, tapered_price
from qlearn.methods.registry import NamedMethod
from qlearn.methods.sampling import Precision
from qlearn.questions.fixed_job import FixedJob
from qlearn.questions.forecast import estimation_queries
from qlearn.questions.mitigation import MitigatedEstimation
from qlearn.questions.options import JournalPath, Options, TariffLike
from qlearn.questions.question import Question, can_amplify
from qlearn.questions.rehearsal import Rehearsal, dearest_means, is_quick
from qlearn.questions.results import Estimate
from qlearn.questions.selection import choose_estimator
from qlearn.questions.session import Session, Setup
from qlearn.questions.simulated_run import for_prices, plain_runs, simulate_run

if TYPE_CHECKING:
    from qlearn.arms.oracle import Oracle

# Simulated runs that price the estimator whose plan follows the outcomes.
_RUNS = 3
# Within this of 0 or 1, "shallow" takes fewer queries than "tapered".
_NEAR_AN_END = 0.045
# The plain runs that look for such a mean take this share of the price of "tapered", or twice it
# at most. Fewer of them than the least could not show one.
_PILOT_SHARE, _PILOT_SHOTS = 0.05, (11, 100)
# A journal's name for that pilot with the method that follows it.
_PILOTED = "auto"


def estimate(
    oracle: "Oracle | Callable[[], Any] | float",
    epsilon: float | None = None,
    delta: float = 0.05,
    method: str | Estimator = "auto",
    budget: int | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    *,
    relative: float | None = None,
    mitigate: bool = False,
    shots: int | None = None,
    twirl: bool = True,
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> Estimate:
    """Estimate how often an oracle succeeds, to ±`epsilon` with probability 1 − `delta`.

    Args:
        oracle: An `Oracle`, a QNode that returns `qml.expval`, or a plain mean.
        epsilon: The largest error, in the units of the reward if the oracle has one. By default
            0.01. With `relative` it is the error that will do for a mean near zero, by default a
            millionth of the range, or `relative` × a hundredth of it if rewards have both signs.
        relative: The largest error as a share of the mean's size, such as 0.1 for ±10%.
        method: "tapered", "bands", "qpe", "shallow", "decay", "classical", or your own function.
            "auto" is the cheapest that the device can run and its noise allows: by the tariff, if
            there is one, and else in queries.
        budget: The most queries to spend. "tapered" and "qpe" are refused if they need more. The
            others stop there, with a wider interval.

    The other arguments, and the errors, are those of `top_arms`.

    Returns:
        An `Estimate`, with its `value` and `interval`. With `mitigate`, a `MitigatedEstimate`.

    >>> result = qlearn.estimate(qlearn.Oracle.bernoulli(0.3), epsilon=0.01, seed=1)
    >>> result.interval[0] < 0.3 < result.interval[1], result.queries
    (True, 272)
    >>> qlearn.estimate(0.00022, relative=0.1, device="exact", seed=1).queries < 10_000
    True
    """
    options = Options.among(locals())
    setup = Setup(as_arm_set([oracle]), options)
    return estimation(setup, epsilon, relative, delta, method).answer()


def estimation(
    setup: Setup, epsilon: float | None, relative: float | None, delta: float, method: Any
) -> "Estimation | MitigatedEstimation":
    if relative is not None:
        relative = checks.number("relative", relative, 0, 1, strict=True)
        if setup.options.mitigate:
            raise InputError("mitigate cannot aim at a relative error. Give epsilon in its place.")
    if epsilon is None:
        epsilon = 0.01 if relative is None else _near_zero(setup, relative)
    if setup.options.mitigate:
        return MitigatedEstimation(setup, epsilon, delta, method)
    return Estimation(setup, epsilon, relative, delta, method)


def _near_zero(setup: Setup, relative: float) -> float:
    """A mean of 0 at the end of its range has no variance, and is cheap to bound closely."""
    low, high = setup.arm_set.scale
    return (high - low) * max(FINEST_PRECISION, relative / 100 if low < 0 < high else 0)


class Estimation(Question[Estimate]):
    """The estimate of a setup's one arm."""

    def __init__(
        self, setup: Setup, epsilon: float, relative: float | None, delta: float, method: Any
    ) -> None:
        #: As a share of the reward's range.
        self.epsilon = setup.arm_set.precision("epsilon", epsilon)
        self.setup, self._given_epsilon, self._relative = setup, float(epsilon), relative
        zero = -setup.arm_set.scale[0] / setup.arm_set.span
        self._precision = Precision(self.epsilon, relative or 0.0, zero)
        self.delta = checks.delta(delta)
        chosen = choose_estimator(method, setup)
        self.method = (
            self._default(self._cheapest_name(chosen.name)) if chosen.is_default else chosen
        )
        self._answered_by = self.method
        if relative and self.method.function not in (
            PlainEstimate,
            ShallowEstimate,
            bands.estimate,
        ):
            raise InputError(
                f"The method {self.method.name!r} needs its precision in advance. For a relative "
                "error use 'auto', 'bands', 'shallow' or 'classical'."
            )

    @property
    def settings(self) -> dict[str, Any]:
        relative = {"relative": self._relative} if self._relative else {}
        return {"epsilon": self.epsilon, "delta": self.delta} | relative

    @property
    def answered_by(self) -> NamedMethod:
        return self._answered_by

    def rehearsal(self, gap: float | None) -> Rehearsal:
        setup, half = self.setup, dearest_means(self.setup)
        if is_simulated := is_quick(setup):
            means = mean_of(np.array([setup.arms[0].angle()]))
            # A relative error is not dearest at ½.
            far = None if self._relative else half
        else:
            means, far = half, np.zeros(1)
        fixed = []
        if not self._relative:
            shots = shots_for(self.epsilon, self.delta)
            fixed = FixedJob(for_prices(setup, is_simulated)).as_precise_as(shots)
        return Rehearsal(means, is_simulated=is_simulated, far_means=far, fixed_job=fixed)

    def result(self, session: Session) -> Estimate:
        setup, rng = self.setup, session.rng
        if self.method.is_default and (name := self._reader_of(session.begun_by)):
            self.method, rng = self._default(name), session.rng_of(name)
        session.progress.expect(
            lambda: estimation_queries(self._precision.at(0.5), self.delta, setup.max_depth)
        )
        try:
            interval = self.run(session.arms_with_progress, rng)
        except TooManyShotsError as error:
            error.span = setup.arm_set.span
            raise
        except OutOfBudgetError as error:
            if error.partial is None:
                raise
            interval, session.ran_out = Interval(*error.partial[0]), True
        value, lower, upper = setup.arm_set.in_units(np.array(interval)).tolist()
        is_near_zero = self._relative and upper - lower > self._relative * abs(upper + lower)
        return Estimate(
            value=value,
            interval=(lower, upper),
            status="out-of-budget"
            if session.ran_out
            else "near-zero"
            if is_near_zero
            else "complete",
            epsilon=self._given_epsilon,
            relative=self._relative,
            delta=self.delta,
            **session.report(self.answered_by),
        )

    def run(self, arms: Arms, rng: np.random.Generator) -> Interval:
        is_piloted = self.method.is_default and self.method.name == _PILOTED
        self._answered_by = self._default(self._after_pilot(arms)) if is_piloted else self.method
        aim = [0], self._precision if self._relative else self.epsilon, self.delta
        found = loop.intervals(self.answered_by.function, arms, *aim, rng, resumes=True)
        match list(found) if isinstance(found, Iterable) else found:
            case [interval] if np.shape(interval) == (3,):
                return interval
        raise InputError(
            "An estimator must return a list with one Interval(value, lower, upper) for each arm "
            f"in `which`, not {found!r}."
        )

    def _default(self, name: str) -> NamedMethod:
        known = choose_estimator("tapered" if name == _PILOTED else name, self.setup)
        return known._replace(name=name, is_default=True)

    def _cheapest_name(self, by_noise: str) -> str:
        """What "auto" stands for."""
        setup, name = self.setup, by_noise
        if setup.noise != "none":
            return name
        if setup.max_depth < 3:
            return "classical"
        if self._relative or (name == "tapered" and not self._may_taper()):
            name = "shallow"
        # A reward's plain runs pay only for its variance, and may beat shots of limited depth.
        is_open = setup.rewards and name == "shallow"
        if is_open and not can_amplify(setup):
            return "classical"
        if self._relative and not (setup.rewards and setup.rewards.is_encoded):
            # The mean may be tiny, and then plain runs cost without limit.
            return "bands" if not setup.allowance.tariffs and self._may_cut() else name
        if is_open or setup.allowance.tariffs:
            name = self._by_price(0.5)
        if name == "tapered" and self._may_cut():
            return "bands"
        return _PILOTED if name == "tapered" and self._is_worth_a_pilot() else name

    def _reader_of(self, begun_by: str | None) -> str | None:
        """The method that can use a journal's outcomes, where the default may not."""
        if begun_by in (_PILOTED, "bands", "shallow", "tapered") and self.setup.noise == "none":
            return begun_by
        is_tapered = self.method.name in (_PILOTED, "bands", "tapered")
        if is_tapered and begun_by in ("classical", "decay"):
            return "classical" if self.setup.rewards else "shallow"
        return None

    def _may_taper(self) -> bool:
        shot = Tapered(tapered_plan(self.epsilon, self.delta)[0], self.epsilon)
        return not self.setup.targets or self.setup.placed.runs_readily(0, shot)

    def _may_cut(self) -> bool:
        """Whether the reward has bands, and the device runs any shot that they may need."""
        setup, arms = self.setup, for_prices(self.setup)
        if not have_bands(arms, self.delta):
            return False
        shot = longest([Shot(WHOLE, self.epsilon, self.delta)])
        is_ready = not setup.targets or setup.placed.runs_readily(0, shot)
        is_open = BandedInterval(arms, 0, self.delta).half_width > self.epsilon
        return is_open and is_ready and arms.allows(0, shot)

    def _pilot(self, arms: Arms) -> list[Request]:
        """Its size follows no limit, so that a journal can go on under new ones."""
        share = _PILOT_SHARE * tapered_price(arms, self.epsilon, self.delta)
        shots = share / max(arms.price(plain_runs(1, 100)) / 100, 1e-300)
        return plain_runs(1, round(np.clip(shots, *_PILOT_SHOTS)))

    def _is_worth_a_pilot(self) -> bool:
        setup, arms = self.setup, for_prices(self.setup)
        if setup.rewards and setup.rewards.is_encoded:
            return False
        pilot, (size, shots) = self._pilot(arms), tapered_plan(self.epsilon, self.delta)
        price, tapered = arms.price(pilot), tapered_price(arms, self.epsilon, self.delta)
        # A limit that pays for "tapered" alone goes to that.
        queries = pilot[0].shots + shots * (size + 1)
        is_paid = queries <= (setup.allowance.budget or math.inf)
        is_paid &= price + tapered <= (setup.allowance.max_cost or math.inf)
        return is_paid and price <= 2 * _PILOT_SHARE * tapered < math.inf

    def _after_pilot(self, arms: Arms) -> str:
        """The pilot is left out of the evidence, so either method can follow with the whole δ."""
        (counts,) = arms.measure(self._pilot(for_prices(self.setup)))
        rarer = (min(counts.get(0, 0), counts.get(1, 0)) + 0.5) / (sum(counts.values()) + 1)
        if rarer > _NEAR_AN_END:
            return "tapered"
        return self._by_price(rarer) if self.setup.allowance.tariffs else "shallow"

    def _by_price(self, mean: float) -> str:
        """The choice ignores the limits on spending, so that a journal can go on under new ones."""
        setup, precision = self.setup, self._precision
        # For a relative error, the mean is taken to be well away from zero.
        target = max(precision.at(mean), precision.at(precision.zero + 0.25)), self.delta
        arms, rng = for_prices(setup), np.random.default_rng(0)
        prices = {"classical": PlainEstimate(arms, [0], *target, rng).price()}
        if not self._relative and self._may_taper():
            prices["tapered"] = tapered_price(arms, *target)

        def run(arms: Arms, rng: np.random.Generator) -> None:
            loop.intervals(ShallowEstimate, arms, [0], *target, rng)

        # No run costs less than its first shot.
        if min(prices.values()) > arms.price(plain_runs(1, 1)):
            with suppress(TooManyShotsError):
                runs = (
                    simulate_run(setup, run, np.array([mean]), rng, is_limited=False)
                    for _ in range(_RUNS)
                )
                prices["shallow"] = sum(each.cost for each in runs) / _RUNS
        return min(prices, key=prices.__getitem__)
