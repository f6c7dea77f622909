"""The two questions of `mitigate=True`: an estimate of a noiseless mean, and the top arms by it."""

import math
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import RIGHT_ANGLE
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.base.measurements import Counts, Fringe, Request
from qlearn.base.protocols import Arms, Goal, Standing
from qlearn.base.views import ArmsView
from qlearn.methods import loop
from qlearn.methods.mitigated import model
from qlearn.methods.mitigated.least_squares import posterior
from qlearn.methods.mitigated.methods import FringeEstimator, FringeMethod, FringeRace
from qlearn.methods.registry import NamedMethod
from qlearn.questions.fringes import FAILURES, Fringes, MitigatedEstimate, MitigatedIdentification
from qlearn.questions.options import FRINGES
from qlearn.questions.question import Question
from qlearn.questions.rehearsal import Rehearsal, dearest_means
from qlearn.questions.selection import History, checked_goal, conclusion, follow
from qlearn.questions.session import Session, Setup

_Result = TypeVar("_Result")

_ASSUMES = (
    "steady noise that follows qlearn's model of how a repeated circuit loses its signal{}. If a "
    "one-qubit rotation is miscalibrated, the mean is that of the miscalibrated circuit"
)
_UNTWIRLED = ", which without twirling rules out damping and coherent errors"
# The fit needs odd and even depths, and some that have turned further than the first.
_FEWEST_DEPTHS = 5
_FEWEST_SHOTS = 100
# What a dry run assumes: a two-qubit gate's error, and a one-qubit gate's as a share of that.
_USUAL_ERROR, _ONE_QUBIT_SHARE = 0.003, 0.1


class MitigatedQuestion(Question[_Result]):
    """What the two questions share. `methods` are the call's arguments that name one."""

    method = NamedMethod(FRINGES, FringeMethod, "decay")

    def __init__(self, setup: Setup, *methods: object) -> None:
        if any(str(method).lower() not in ("auto", FRINGES) for method in methods):
            raise InputError(
                "mitigate has a method of its own, and the others find the mean on the device. "
                "Leave out the method and the estimator, or leave out mitigate."
            )
        if setup.max_depth < _FEWEST_DEPTHS:
            raise InputError(
                f"mitigate needs shots of at least {_FEWEST_DEPTHS} queries, and the limit is "
                f"{setup.max_depth}. Raise max_depth, or the profile's limit on depth."
            )
        if len(setup.arms) > len(setup.arm_set.names):
            raise InputError("mitigate takes separate oracles. Give those, not a StrongOracle.")
        if setup.ranking.is_signed:
            raise InputError(
                'mitigate cannot rank rewards of both signs by "magnitude". Find the "highest" and '
                'the "lowest", and compare the two.'
            )
        if setup.noise != "none" and setup.rewards and setup.rewards.is_encoded:
            raise InputError(
                "mitigate cannot take this observable: its Grover steps need a block encoding, "
                "whose many gates leave no signal on a noisy device. Turn its terms into the Z "
                "basis within the circuit, or leave out mitigate for the mean on the device."
            )
        self.setup, shots = setup, setup.options.shots
        self._shots = None if shots is None else checks.count("shots", shots, low=_FEWEST_SHOTS)
        self._is_noisy = not all(target.ideal for target in setup.targets)
        self._twirl = setup.options.twirl and self._is_noisy
        # For each arm, the outcomes as they ran, by depth and by whether they were shifted.
        self._counts: dict[int, dict[tuple[int, bool], Counter[int]]] = defaultdict(
            lambda: defaultdict(Counter)
        )

    @property
    def settings(self) -> dict[str, Any]:
        return {"shots": self._shots, "twirl": self._twirl}

    @abstractmethod
    def _started(self, arms: Arms, rng: np.random.Generator) -> FringeMethod: ...

    def run(self, arms: Arms, rng: np.random.Generator) -> None:
        *_, last = loop.run(self._started(arms, rng), arms)
        self.without_claim += last.status in ("below-slack", *FAILURES)
        if last.status == "out-of-budget" and not self._shots:
            raise OutOfBudgetError

    def guessed_decays(self, two_qubit_error: float | None) -> list[float]:
        """The sum of the errors of one query's gates."""
        from qlearn.circuits.gates import gate_counts

        error = _USUAL_ERROR if two_qubit_error is None else two_qubit_error
        error, decays = checks.number("two_qubit_error", error, 0, 1), []
        for arm in self.setup.arms:
            plain, deeper = (gate_counts(arm.tape(Fringe(n), 1, False).operations) for n in (1, 3))
            one, two = np.subtract(deeper, plain) / 2
            decays.append(float(error * (two + _ONE_QUBIT_SHARE * one)))
        return decays

    def _checked_shots(self, arms: Arms) -> int | None:
        fewest = _FEWEST_DEPTHS * max(arms.shot_limits(arm)[0] for arm in range(len(arms)))
        if self._shots and self._shots < fewest:
            raise InputError(f"On this device, shots must be at least {fewest:,}. Raise it.")
        return self._shots

    def answer(self, **more_settings: Any) -> _Result:
        # Asking for the compiler may connect, so a dry run does not come to this.
        for target in self.setup.distinct if self._twirl else ():
            from qlearn.backends.drivers.provider import ProviderDriver

            if isinstance(target.driver, ProviderDriver) and target.driver.compiler is None:
                raise InputError(
                    f"{target.profile.name} would compile the circuits itself, which can undo the "
                    "twirls that mitigate needs. Use a machine that takes native gates, without "
                    "compilation settings; or twirl=False, if its errors are all Pauli errors."
                )
        return super().answer(**more_settings)

    def _watched(self, session: Session) -> Arms:
        def watch(requests: Sequence[Request], outcomes: list[Counts]) -> None:
            session.progress(session.handle.spent)
            for (arm, shot, _), counts in zip(requests, outcomes, strict=True):
                self._counts[arm][shot.queries, bool(getattr(shot, "shift", 0))].update(counts)

        return self.setup.ranking.view(ArmsView(session.handle, watch=watch))

    def _report(self, session: Session, run: FringeMethod, status: str | None) -> dict[str, Any]:
        # A single job is all that its call will ever run, so its journal is finished.
        session.ran_out = status == "out-of-budget" and not (self._shots and session.handle.shots)
        notes: tuple[str, ...] = ()
        if status == "below-slack":
            name = "epsilon" if len(run.fits) == 1 else "tolerance"
            size = run.advised() * self.setup.arm_set.span
            notes = (f"At this decay and depth, {name} can be about {size:.2g} or more.",)
        untwirled = _UNTWIRLED * (self._is_noisy and not self._twirl)
        return session.report(self.method, notes) | {"assumes": _ASSUMES.format(untwirled)}

    def _fringes(self, run: FringeMethod, arm: int) -> Fringes:
        fit, counts = run.fits[arm], dict(sorted(self._counts[arm].items()))
        # The mean of draws from two separate modes would fit neither.
        draw = posterior(model.basis(fit.draws, fit.counts.depths), fit.counts)[1].argmax()
        (angle, decay, anisotropy), levels = fit.draws.at(draw), fit.levels[:, draw].copy()
        if self.setup.ranking.mirrored:
            # The fit has seen the odd depths' failures as successes.
            angle, levels[:, 1] = RIGHT_ANGLE - angle, 1 - levels[[1, 0, 2], 1]
        return Fringes(
            tuple(depth for depth, _ in counts),
            tuple(each.total() for each in counts.values()),
            tuple(each[1] for each in counts.values()),
            tuple(is_shifted for _, is_shifted in counts),
            float(angle),
            float(decay),
            tuple(map(tuple, levels.tolist())),
            float(anisotropy),
        )


class MitigatedEstimation(MitigatedQuestion[MitigatedEstimate]):
    """The noiseless mean of a setup's one arm."""

    def __init__(self, setup: Setup, epsilon: float, delta: float, method: object) -> None:
        super().__init__(setup, method)
        self._epsilon = setup.arm_set.precision("epsilon", epsilon)
        self._given_epsilon, self._delta = float(epsilon), checks.delta(delta)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"epsilon": self._epsilon, "delta": self._delta}

    def rehearsal(self, gap: float | None) -> Rehearsal:
        return Rehearsal(dearest_means(self.setup))

    def _started(self, arms: Arms, rng: np.random.Generator) -> FringeMethod:
        shots = self._checked_shots(arms)
        return FringeEstimator(arms, self._epsilon, self._delta, rng, shots, self._twirl)

    def result(self, session: Session) -> MitigatedEstimate:
        arms = self._watched(session)
        run = self._started(arms, session.rng)
        *_, last = loop.run(run, arms, resumes=True)
        status: Any = last.status
        found = (math.nan, 0, 1) if status in FAILURES else (*last.values, *last.lower, *last.upper)
        value, lower, upper = self.setup.arm_set.in_units(np.array(found)).tolist()
        return MitigatedEstimate(
            value=value,
            interval=(lower, upper),
            status=status,
            epsilon=self._given_epsilon,
            delta=self._delta,
            fringes=self._fringes(run, 0),
            **self._report(session, run, status),
        )


class MitigatedSelection(MitigatedQuestion[MitigatedIdentification]):
    """The top `m` arms of a setup by their noiseless means."""

    def __init__(
        self,
        setup: Setup,
        m: int,
        delta: float,
        method: object,
        estimator: object,
        tolerance: float | None,
    ) -> None:
        super().__init__(setup, method, estimator)
        m, delta, tie = checked_goal(setup.arm_set, m, delta, tolerance)
        # The default in the angle is finer near 0 and 1 than faded fringes can ever tell.
        self._goal = Goal(m, delta, replace(tie, in_angle=False), self.method.function)

    @property
    def settings(self) -> dict[str, Any]:
        goal = self._goal
        own = {"m": goal.m, "delta": goal.delta, "tolerance": goal.tolerance.size}
        return super().settings | own

    def rehearsal(self, gap: float | None) -> Rehearsal:
        return Rehearsal(dearest_means(self.setup, gap, self._goal.m), is_whole=gap is not None)

    def _started(self, arms: Arms, rng: np.random.Generator) -> FringeMethod:
        return FringeRace(arms, self._goal, rng, self._checked_shots(arms), self._twirl)

    def result(self, session: Session) -> MitigatedIdentification:
        setup, names, arms = self.setup, self.setup.arm_set.names, self._watched(session)
        run = self._started(arms, session.rng)
        history = History(setup.ranking, setup.allowance.unit is not None)
        standing = follow(loop.run(run, arms, resumes=True), history, session, self._goal)
        report = self._report(session, run, standing.status)
        withheld: dict[str, Any] = {}
        if standing.status in FAILURES:
            ones = np.ones(len(names))
            standing = Standing(math.nan * ones, 0 * ones, ones, standing.status)
            withheld = {"arm": None, "arms": (), "contenders": tuple(names)}
        rounds = history.ending_with(standing, arms.spent, arms.cost)
        # A failure also voids the earlier rounds.
        rounds = rounds[-1:] if withheld else rounds
        return MitigatedIdentification(
            **conclusion(standing, rounds, self._goal, setup.ranking) | withheld,
            queries_per_arm=session.queries_per_arm,
            fringes={name: self._fringes(run, arm) for arm, name in enumerate(names)},
            **report,
        )
