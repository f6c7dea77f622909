"""Identification with a stated confidence: its checked settings, and how its result is read."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from qlearn.arms.arm_set import ArmSet
from qlearn.base import checks
from qlearn.base.errors import InputError, OutOfBudgetError, QlearnError
from qlearn.base.protocols import (
    Arms,
    Estimator,
    Goal,
    Identifier,
    Standing,
    Tolerance,
    contenders_of,
    tolerance_of,
)
from qlearn.base.text import counted
from qlearn.methods import loop
from qlearn.methods.magnitude import by_magnitude
from qlearn.methods.registry import ESTIMATORS, IDENTIFIERS, NamedMethod
from qlearn.questions.forecast import identification_queries
from qlearn.questions.question import Question, can_amplify, needs_both_signs
from qlearn.questions.ranking import Ranking
from qlearn.questions.rehearsal import Rehearsal, comparison, dearest_means
from qlearn.questions.results import Identification, Round
from qlearn.questions.session import Session, Setup

#: The identifier that "auto" stands for, by the noise.
AUTO = {"none": "shallow", "decay": "decay", "any": "paired"}
_AUTO_ESTIMATOR = {"none": "tapered", "decay": "decay", "any": "classical"}
# After this many rounds, the history keeps one for each tenth more queries.
_DENSE_ROUNDS = 50
# With more arms each round is megabytes, so it keeps one for each half more queries.
_MANY_ARMS = 20_000
_NO_STANDING = (
    "An identifier must yield a Standing(values, lower, upper, status) after each round, not {!r}."
)


class History:
    """The rounds that a result keeps. Without `has_prices`, a round's cost is its queries."""

    def __init__(self, ranking: Ranking, has_prices: bool) -> None:
        self.ranking, self._has_prices = ranking, has_prices
        self._rounds: list[Round] = []

    def add(self, standing: Standing, queries: int, cost: float) -> None:
        dense, growth = (_DENSE_ROUNDS, 1.1) if len(standing.values) <= _MANY_ARMS else (1, 1.5)
        if len(self._rounds) < dense or queries >= growth * self._rounds[-1].queries:
            self._rounds.append(self._round(standing, queries, cost))

    def ending_with(self, standing: Standing, queries: int, cost: float) -> list[Round]:
        earlier = [each for each in self._rounds if 0 < each.queries < queries]
        return [*earlier, self._round(standing, queries, cost)]

    def _round(self, standing: Standing, queries: int, cost: float) -> Round:
        return Round(
            queries,
            self.ranking.in_units(standing.values),
            *self.ranking.bounds_in_units(standing.lower, standing.upper),
            cost if self._has_prices else queries,
            None if standing.log_e is None else np.array(standing.log_e),
            standing.threshold,
        )


class Selection(Question[Identification]):
    """The search for the top `m` arms of a setup."""

    def __init__(
        self,
        setup: Setup,
        m: int,
        delta: float,
        method: str | Identifier,
        estimator: str | Estimator,
        tolerance: float | None,
    ) -> None:
        checked = checked_goal(setup.arm_set, m, delta, tolerance)
        self.setup = setup
        self.method, inner = _choose_identifier(method, estimator, setup)
        self.goal = Goal(*checked, partial(loop.intervals, inner.function))
        self._may_taper = estimator == "auto" and self.method.name.endswith("(bands)")
        self._needs_both_signs = needs_both_signs(self.method, setup)

    @property
    def settings(self) -> dict[str, Any]:
        goal = self.goal
        tolerance = None if goal.tolerance.in_angle else goal.tolerance.size
        return {"m": goal.m, "delta": goal.delta, "tolerance": tolerance}

    def rehearsal(self, gap: float | None) -> Rehearsal:
        if gap is None:
            return super().rehearsal(gap)
        means = dearest_means(self.setup, gap, self.goal.m)
        return comparison(self.setup, means, lambda job: job.to_certify(means, self.goal))

    def standings(self, arms: Arms, rng: np.random.Generator) -> Iterator[Standing]:
        identify = partial(loop.standings, self.method.function, resumes=True)
        if self._needs_both_signs:
            return by_magnitude(identify, arms, self.goal, rng)
        return identify(arms, self.goal, rng)

    def run(self, arms: Arms, rng: np.random.Generator) -> None:
        for standing in self.standings(arms, rng):
            if standing.status == "out-of-budget":
                raise OutOfBudgetError
            if standing.status:
                return

    def result(self, session: Session) -> Identification:
        rng, tapered = session.rng, self.method.name.replace("(bands)", "(tapered)")
        if self._may_taper and session.begun_by == tapered:
            # Only that estimator can use the journal's shots.
            estimator = partial(loop.intervals, choose_estimator("tapered", self.setup).function)
            self.goal = replace(self.goal, estimator=estimator)
            self.method, rng = self.method._replace(name=tapered), session.rng_of(tapered)
        ranking, standings = session.setup.ranking, self.standings(session.arms, rng)
        history = History(ranking, session.setup.allowance.unit is not None)
        standing = follow(standings, history, session, self.goal)
        report = session.report(self.method, standing.notes)
        report["assumes"] = standing.assumes or report["assumes"]
        session.ran_out = standing.status in (None, "out-of-budget")
        rounds = history.ending_with(standing, session.arms.spent, session.arms.cost)
        return Identification(
            **conclusion(standing, rounds, self.goal, ranking),
            queries_per_arm=session.queries_per_arm,
            **report,
        )


def checked_goal(
    arm_set: ArmSet, m: int, delta: float, tolerance: float | None
) -> tuple[int, float, Tolerance]:
    """`m`, `delta` and `tolerance`, the last in the algorithm's units."""
    count = len(arm_set.names)
    if checks.count("m", m) >= count:
        raise InputError(
            f"Choosing {m} of {counted(count, 'arm')} leaves nothing to decide. "
            "Give more arms than are chosen, or use estimate for a single one."
        )
    if tolerance is None:
        arm_set.check_default_tolerance(Tolerance.size)
        return int(m), checks.delta(delta), Tolerance()
    size = arm_set.precision("tolerance", tolerance)
    return int(m), checks.delta(delta), Tolerance(size, in_angle=False)


def conclusion(
    standing: Standing, history: Sequence[Round], goal: Goal, ranking: Ranking
) -> dict[str, Any]:
    """An identifier's last standing, as the fields of an `Identification` in the user's terms."""
    arm_set, status = ranking.arm_set, standing.status or "out-of-budget"

    def ranked(arms: Iterable[int]) -> list[int]:
        return sorted(map(int, arms), key=lambda arm: -ranking.scores(standing.values[arm]))

    def names(arms: Iterable[int]) -> tuple[Hashable, ...]:
        return tuple(arm_set.names[arm] for arm in dict.fromkeys(arms))

    everyone = range(len(arm_set.names))
    top = ranked(everyone)[: goal.m] if standing.top is None else ranked(standing.top)
    tolerance = 0.0 if status == "separated" else None
    if status == "within-tolerance":
        is_fixed = type(goal.tolerance) is Tolerance and not goal.tolerance.in_angle
        met = goal.tolerance.size if is_fixed else tolerance_of(standing, top)
        tolerance = arm_set.span * max(float(met), 0.0)

    last = history[-1]
    bounds = zip(last.lower.tolist(), last.upper.tolist(), strict=True)
    return {
        "rank": ranking.rank,
        "arm": arm_set.names[top[0]],
        "arms": names(top),
        "status": status,
        "contenders": names(top + ranked(contenders_of(standing, top))),
        "tolerance": tolerance,
        "delta": goal.delta,
        "estimates": dict(zip(arm_set.names, last.values.tolist(), strict=True)),
        "intervals": dict(zip(arm_set.names, bounds, strict=True)),
        "history": tuple(history),
    }


def choose_estimator(method: str | Estimator, setup: Setup) -> NamedMethod:
    default = _AUTO_ESTIMATOR[setup.noise]
    if default == "tapered" and setup.max_depth < math.inf:
        default = "shallow"
    return ESTIMATORS.choose(method, default, setup.noise)


def _choose_identifier(
    method: str | Identifier, estimator: str | Estimator, setup: Setup
) -> tuple[NamedMethod, NamedMethod]:
    """The identifier, and the estimator that it may call."""
    if method == "strong":
        raise InputError(
            "The method 'strong' searches the arms in superposition, which separate oracles do not "
            "allow. If you can run yours under an index register, pass qlearn.StrongOracle(arms)."
        )
    # Only the methods built on estimates have a use for a chosen estimator.
    default = AUTO[setup.noise] if estimator == "auto" else "q-elim"
    if setup.rewards and method == estimator == "auto":
        default = "hybrid" if can_amplify(setup) else "paired"
    chosen = IDENTIFIERS.choose(method, default, setup.noise)
    inner = choose_estimator(estimator, setup)
    if inner.is_default and inner.name == "tapered" and setup.rewards:
        inner = inner if setup.rewards.is_encoded else choose_estimator("bands", setup)
    if chosen.noise_tolerance is None and not callable(method):
        chosen = NamedMethod(
            f"{chosen.name} ({inner.name})", chosen.function, inner.noise_tolerance
        )
    elif estimator != "auto" and not callable(method):
        raise InputError(
            f"The method {chosen.name!r} uses no estimator. Leave the estimator out, or choose "
            "'q-elim' or 'q-gape'."
        )
    return chosen, inner


def follow(
    standings: Iterator[Standing], history: History, session: Session, goal: Goal
) -> Standing:
    """The last standing. The ones before it go into `history`."""
    count, arms, shown = len(history.ranking.arm_set.names), session.handle, 0
    standing = Standing(np.full(count, 0.5), np.zeros(count), np.ones(count))
    if not isinstance(standings, Iterable):
        raise InputError(_NO_STANDING.format(standings))
    try:
        for standing in standings:
            if not isinstance(standing, Standing):
                raise InputError(_NO_STANDING.format(standing))
            session.progress.expect(partial(identification_queries, standing, goal, session.ledger))
            if arms.spent > shown:
                session.progress(shown := arms.spent)
            if standing.status:
                break
            history.add(standing, arms.spent, arms.cost)
        else:
            raise QlearnError("The method ended without a status. Yield a last Standing with one.")
    except OutOfBudgetError:
        pass
    return standing
