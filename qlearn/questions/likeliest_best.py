"""Name the likeliest best arm for a fixed number of queries, or a fixed sum of money."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.arm_set import as_arm_set
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.progress import Progress
from qlearn.base.protocols import Arms
from qlearn.base.tariff import amount
from qlearn.base.text import arm_label, printable
from qlearn.methods import loop, magnitude
from qlearn.methods.registry import FIXED_BUDGET
from qlearn.questions.options import ArmsLike, JournalPath, Options, TariffLike
from qlearn.questions.question import Question, can_amplify, needs_both_signs
from qlearn.questions.ranking import Rank, merit
from qlearn.questions.results import ROWS_SHOWN, RankedRun
from qlearn.questions.session import Session, Setup
from qlearn.questions.simulated_run import for_prices, plain_runs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With more arms, top-two spends a small budget on ruling each out, and halving chooses better.
_FEW_ARMS = 8

#: Spends within the limits of the handle, and gives an arm and an estimate of each mean.
Chooser = Callable[[Arms, np.random.Generator], tuple[int, Floats]]


@dataclass(frozen=True, kw_only=True)
class BestGuess(RankedRun):
    """The likeliest best arm. It comes with no guarantee.

    Attributes:
        arm: The chosen arm: its key in a dict of arms, or its place in a list.
        budget, max_cost: The limits that the run was planned for. One of them may be None.
        estimates: By arm, an estimate of its mean.

    >>> qlearn.likeliest_best([0.2, 0.6], 200, device="exact", seed=1).arm
    1
    """

    arm: Hashable
    budget: int | None
    max_cost: float | None
    estimates: dict[Hashable, float] = field(repr=False)

    def ranking(self) -> list[Hashable]:
        """The chosen arm, then the others by estimate."""
        return sorted(
            self.estimates,
            key=lambda name: (name != self.arm, -merit(self.rank, self.estimates[name])),
        )

    def table(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [("arm", "estimate", "queries")]
        return rows + [
            (printable(name), f"{self.estimates[name]:.5f}", f"{self.queries_per_arm[name]:,}")
            for name in self.ranking()[:ROWS_SHOWN]
        ]

    def verdict(self) -> str:
        return (
            f"The likeliest to have the {self.criterion} is {arm_label(self.arm)}. "
            "A fixed budget gives no guarantee."
        )

    def footer(self) -> list[str]:
        cost, _, *notes = super().footer()
        return [cost, f"The choice rests on {self.assumes}.", *notes]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each arm's estimate against the queries spent on it."""
        from qlearn.plots.budget import plot_best_guess

        return plot_best_guess(self, ax)


def likeliest_best(
    arms: ArmsLike,
    budget: int | None = None,
    method: str | Chooser = "auto",
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    *,
    rank: Rank = "highest",
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> BestGuess:
    """Spend at most `budget` queries or `max_cost`, and name the likeliest best arm.

    Args:
        budget: The queries to spend: at least one for each arm.
        max_cost: The money to spend, in place of `budget` or beside it. It needs a tariff.
        method: "shallow", "top-two", "sequential-halving", "successive-rejects", or your own
            `choose(arms, rng)`, which returns an arm's place and an estimate of each mean. "auto"
            is the first where there is no noise. Elsewhere it is the second, or the third if jobs
            have a price or there are over eight arms. Arms with rewards get "hybrid" without noise,
            and else "top-two".

    The other arguments, and the errors, are those of `top_arms`.

    Returns:
        A `BestGuess`, which has no guarantee.

    >>> qlearn.likeliest_best({"a": 0.45, "b": 0.5, "c": 0.4}, 2000, device="exact", seed=1).arm
    'b'
    """
    options = Options.among(locals())
    return FixedBudget(Setup(as_arm_set(arms), options), method).answer()


class FixedBudget(Question[BestGuess]):
    """The likeliest best arm of a setup, for what its limits pay."""

    def __init__(self, setup: Setup, method: str | Chooser) -> None:
        if len(setup.arm_set.names) < 2:
            raise InputError(
                "One arm leaves nothing to decide. Give at least two, or use estimate."
            )
        self.setup, self._limits = setup, _checked_limits(setup)
        if setup.rewards:
            default = "hybrid" if can_amplify(setup) else "top-two"
        elif setup.noise == "none" and setup.max_depth > 1:
            default = "shallow"
        else:
            # In few jobs, halving is right as often as top-two, and a drift moves its arms alike.
            is_halved = setup.allowance.tariffs or len(setup.arms) > _FEW_ARMS
            default = "sequential-halving" if is_halved else "top-two"
        self.method = FIXED_BUDGET.choose(method, default, setup.noise)

    @property
    def settings(self) -> dict[str, Any]:
        return self._limits

    def run(self, arms: Arms, rng: np.random.Generator) -> tuple[int, Floats]:
        def choose(arms: Arms, rng: np.random.Generator) -> tuple[int, Floats]:
            return _checked(loop.choice(self.method.function, arms, rng, resumes=True), len(arms))

        if needs_both_signs(self.method, self.setup):
            return magnitude.likeliest(choose, arms, rng)
        return choose(arms, rng)

    def result(self, session: Session) -> BestGuess:
        setup, names = self.setup, self.setup.arm_set.names
        arm, values = self.run(session.arms_with_progress, session.rng)
        return BestGuess(
            arm=names[arm],
            rank=setup.ranking.rank,
            budget=setup.allowance.budget,
            max_cost=setup.allowance.max_cost,
            estimates=dict(zip(names, setup.ranking.in_units(values).tolist(), strict=True)),
            queries_per_arm=session.queries_per_arm,
            **session.report(self.method),
        )


def _checked_limits(setup: Setup) -> dict[str, float]:
    """Those that were given, by their names in a journal."""
    allowance, count = setup.allowance, len(setup.arm_set.names)
    limits: dict[str, float] = {}
    if allowance.budget is not None:
        # Past this, a count of shots is no longer exact as a float.
        limits["fixed_budget"] = budget = checks.count("budget", allowance.budget, high=1e15)
        if budget < count:
            raise InputError(
                f"A budget of {budget:,} cannot try each of {count:,} arms once. Raise it."
            )
    if allowance.max_cost is not None:
        limits["max_cost"] = allowance.max_cost
        if (least := for_prices(setup).price(plain_runs(count, 1))) > allowance.max_cost:
            raise InputError(
                f"Trying each of {count:,} arms once costs {amount(least, allowance.unit or '')}. "
                "Raise max_cost."
            )
    if not limits:
        raise InputError("Say how much to spend: a budget of queries, or max_cost with a tariff.")
    return limits


def _checked(choice: tuple[int, Floats], arms: int) -> tuple[int, Floats]:
    try:
        arm, values = choice
        return checks.count("arm", arm, 0, arms - 1), np.asarray(values, dtype=float).reshape(arms)
    except (TypeError, ValueError):
        raise InputError(
            f"The method must return an arm below {arms} and an estimate of each mean, "
            f"not {choice!r}."
        ) from None
