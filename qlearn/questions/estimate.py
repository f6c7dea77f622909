"""Estimate one oracle's mean."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.arm_set import as_arm_set
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.errors import InputError, OutOfBudgetError, TooManyShotsError
from qlearn.base.measurements import Tapered
from qlearn.base.progress import Progress
from qlearn.base.protocols import Arms, Estimator, Interval
from qlearn.methods import loop
from qlearn.methods.amplified.estimate import ShallowEstimate
from qlearn.methods.classical import PlainEstimate
from qlearn.methods.papers.phase_estimation import tapered_plan, tapered_price
from qlearn.questions.forecast import estimation_queries
from qlearn.questions.mitigation import MitigatedEstimation
from qlearn.questions.options import JournalPath, Options, TariffLike
from qlearn.questions.question import Question, can_amplify
from qlearn.questions.results import Estimate
from qlearn.questions.selection import choose_estimator
from qlearn.questions.session import Session, Setup
from qlearn.questions.simulated_run import for_prices, plain_runs, simulate_run

if TYPE_CHECKING:
    from qlearn.arms.oracle import Oracle

# Simulated runs that price the estimator whose plan follows the outcomes.
_RUNS = 3


def estimate(
    oracle: "Oracle | Callable[[], Any] | float",
    epsilon: float = 0.01,
    delta: float = 0.05,
    method: str | Estimator = "auto",
    budget: int | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    *,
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
        epsilon: The largest error, in the units of the reward if the oracle has one.
        method: "tapered", "qpe", "shallow", "decay", "classical", or your own function. "auto" is
            the cheapest that the device can run and its noise allows: by the tariff, if there
            is one, and else in queries.
        budget: The most queries to spend. A fixed plan that needs more is refused before it runs.

    The other arguments, and the errors, are those of `top_arms`.

    Returns:
        An `Estimate`, with its `value` and `interval`. With `mitigate`, a `MitigatedEstimate`.

    >>> result = qlearn.estimate(qlearn.Oracle.bernoulli(0.3), epsilon=0.01, seed=1)
    >>> result.interval[0] < 0.3 < result.interval[1], result.queries
    (True, 259)
    """
    options = Options.among(locals())
    setup = Setup(as_arm_set([oracle]), options)
    kind = MitigatedEstimation if options.mitigate else Estimation
    return kind(setup, epsilon, delta, method).answer()


class Estimation(Question[Estimate]):
    """The estimate of a setup's one arm."""

    def __init__(self, setup: Setup, epsilon: float, delta: float, method: str | Estimator) -> None:
        #: As a share of the reward's range.
        self.epsilon = setup.arm_set.precision("epsilon", epsilon)
        self.setup, self._given_epsilon = setup, float(epsilon)
        self.delta = checks.delta(delta)
        self.method = choose_estimator(method, setup)
        if method == "auto" and self.method.name == "tapered" and not self._may_taper(setup):
            self.method = choose_estimator("shallow", setup)
        if method == "auto" and setup.noise == "none":
            # A reward's plain runs pay only for its variance, and may beat shots of limited depth.
            is_open = setup.rewards and self.method.name == "shallow"
            if is_open and not can_amplify(setup):
                self.method = choose_estimator("classical", setup)
            elif is_open or setup.allowance.tariffs:
                self.method = choose_estimator(self._cheapest(setup), setup)
        self.method = self.method._replace(is_default=method == "auto")

    @property
    def settings(self) -> dict[str, Any]:
        return {"epsilon": self.epsilon, "delta": self.delta}

    def result(self, session: Session) -> Estimate:
        setup = self.setup
        session.progress.expect(
            lambda: estimation_queries(self.epsilon, self.delta, setup.max_depth)
        )
        try:
            interval = self.run(session.arms_with_progress, session.rng)
        except TooManyShotsError as error:
            error.span = setup.arm_set.span
            raise
        except OutOfBudgetError as error:
            if error.partial is None:
                raise
            interval, session.ran_out = Interval(*error.partial[0]), True
        value, lower, upper = setup.arm_set.in_units(np.array(interval)).tolist()
        return Estimate(
            value=value,
            interval=(lower, upper),
            status="out-of-budget" if session.ran_out else "complete",
            epsilon=self._given_epsilon,
            delta=self.delta,
            **session.report(self.method),
        )

    def run(self, arms: Arms, rng: np.random.Generator) -> Interval:
        aim = [0], self.epsilon, self.delta
        found = loop.intervals(self.method.function, arms, *aim, rng, resumes=True)
        match list(found) if isinstance(found, Iterable) else found:
            case [interval] if np.shape(interval) == (3,):
                return interval
        raise InputError(
            "An estimator must return a list with one Interval(value, lower, upper) for each arm "
            f"in `which`, not {found!r}."
        )

    def _may_taper(self, setup: Setup) -> bool:
        if not setup.targets:
            return True
        shot = Tapered(tapered_plan(self.epsilon, self.delta)[0], self.epsilon)
        return setup.placed.runs_readily(0, shot)

    def _cheapest(self, setup: Setup) -> str:
        """The choice ignores the limits on spending, so that a journal can go on under new ones."""
        arms, rng, target = for_prices(setup), np.random.default_rng(0), (self.epsilon, self.delta)
        prices = {"classical": PlainEstimate(arms, [0], *target, rng).price()}
        if self._may_taper(setup):
            prices["tapered"] = tapered_price(arms, *target)

        def run(arms: Arms, rng: np.random.Generator) -> None:
            loop.intervals(ShallowEstimate, arms, [0], *target, rng)

        # No run costs less than its first shot.
        if min(prices.values()) > arms.price(plain_runs(1, 1)):
            with suppress(TooManyShotsError):
                runs = (
                    simulate_run(setup, run, np.array([0.5]), rng, is_limited=False)
                    for _ in range(_RUNS)
                )
                prices["shallow"] = sum(each.cost for each in runs) / _RUNS
        return min(prices, key=prices.__getitem__)
