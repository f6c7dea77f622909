"""Play a stochastic bandit for a number of rounds, and score the learner's regret."""

from array import array
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.base import checks
from qlearn.base.amplification import Indices
from qlearn.base.angles import Floats, mean_of
from qlearn.base.errors import InputError, OutOfBudgetError, QlearnError
from qlearn.base.measurements import Counts, Request
from qlearn.base.protocols import Arms
from qlearn.base.text import printable
from qlearn.lineup import line_up
from qlearn.methods import choose
from qlearn.results import Run
from qlearn.session import JournalPath, Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEARNERS = "qlearn.regret"
MAX_HORIZON = 10**9
_ROWS_SHOWN = 20

#: Spends all the queries of the handle, of which there are as many as the horizon.
Player = Callable[[Arms, int, np.random.Generator], None]


@dataclass(frozen=True, kw_only=True)
class Regret(Run):
    """Regret is the sum, over rounds, of the best mean less the mean of the arm played."""

    #: The regret after the last round.
    total: float
    horizon: int
    #: The rounds after which the run was scored, evenly spaced in the logarithm.
    checkpoints: Indices = field(repr=False, compare=False)
    #: The regret at each checkpoint.
    regret: Floats = field(repr=False, compare=False)
    #: The true means, which the learner never saw.
    means: dict[Hashable, float] = field(repr=False)
    queries_per_arm: dict[Hashable, int] = field(repr=False)

    def __str__(self) -> str:
        best = max(self.means.values())
        rows = [("arm", "mean", "rounds", "regret")]
        for name in sorted(self.means, key=lambda name: -self.means[name])[:_ROWS_SHOWN]:
            mean, rounds = self.means[name], self.queries_per_arm[name]
            lost = rounds * (best - mean)
            rows.append((printable(name), f"{mean:.6g}", f"{rounds:,}", f"{lost:,.1f}"))
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
        ]
        if hidden := len(self.means) - (len(rows) - 1):
            lines.append(f"... and {hidden:,} more arms")
        verdict = f"Regret {self.total:,.1f} after {self.horizon:,} rounds."
        return "\n".join([*lines, "", verdict, *self.footer()])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Regret against rounds. Pass the axes of another run's plot to compare the two."""
        from qlearn.plots.regret_curve import plot_regret_curve

        return plot_regret_curve(self, ax)


def play(
    arms: Any,
    horizon: int,
    method: str | Player = "auto",
    device: Any = "lightning.qubit",
    noise: str = "auto",
    seed: checks.Seed = None,
    *,
    checkpoints: int = 100,
    max_depth: int | None = None,
    journal: JournalPath = None,
    progress: Callable[[int], None] | None = None,
) -> Regret:
    """Play `horizon` rounds, one query each, and score them against the best arm.

    Args:
        arms: A list, or a dict by name, of oracles or of plain means.
        horizon: The number of rounds, which is also the budget of queries.
        method: "q-ucb", "thompson", "kl-ucb", "ucb1", or your own `play(arms, horizon, rng)`.
            "auto" is "q-ucb" on an ideal device with no limit on depth, and else "thompson".
        checkpoints: The most rounds after which the regret is reported.
        progress: Called with the rounds played, as checkpoints are passed.

    `device`, `noise`, `max_depth` and `journal` are as for `best_arm`.

    >>> result = qlearn.play([0.5, 0.502], 10**6, device="exact", seed=1)
    >>> result.method, result.total < 100
    ('q-ucb', True)
    """
    setup = Setup(line_up(arms), device, noise, max_depth)
    lineup = setup.lineup
    if len(lineup.names) < 2:
        raise InputError("One arm leaves nothing to choose. Give at least two.")
    horizon = checks.count("horizon", horizon, 1, MAX_HORIZON)
    spaced = np.geomspace(horizon, 1, checks.count("checkpoints", checkpoints, 1, 10**6))
    marks = np.unique(spaced.round().astype(np.intp))
    is_ideal = setup.noise == "none" and setup.max_depth >= horizon
    chosen = choose(LEARNERS, "method", "play", method, "q-ucb" if is_ideal else "thompson", setup)
    means = lineup.in_units(mean_of([source.angle() for source in lineup.sources]))

    with setup.open({"method": chosen.name, "horizon": horizon}, horizon, seed, journal) as session:
        recorded = _Recorded(session.arms, progress, marks)
        with suppress(OutOfBudgetError):
            chosen.function(recorded, horizon, session.rng)
        if session.arms.remaining > 0:
            raise QlearnError(
                f"The method stopped after {session.arms.spent:,} of {horizon:,} rounds. "
                "Play until arms.remaining is 0, with no batch larger than that."
            )
        report = session.report(chosen.name, chosen.bears)
    if setup.noise != "none":
        report["notes"] += ("Regret is scored by the means of the circuits without noise.",)
    regret = recorded.regret(means.max() - means)
    return Regret(
        total=float(regret[-1]),
        horizon=horizon,
        checkpoints=marks,
        regret=regret,
        means=dict(zip(lineup.names, means.tolist(), strict=True)),
        queries_per_arm=dict(zip(lineup.names, session.ledger.per_arm, strict=True)),
        **report,
    )


class _Recorded:
    """The handle, with a note of the order in which arms were played. It holds no mean."""

    def __init__(self, arms: Arms, progress: Callable[[int], None] | None, marks: Indices) -> None:
        self._arms, self._progress, self._marks = arms, progress, marks
        self.allows, self.readout_group = arms.allows, arms.readout_group
        self.max_depth = arms.max_depth
        self._played, self._rounds = array("q"), array("q")
        self._passed = 0

    def __len__(self) -> int:
        return len(self._arms)

    @property
    def spent(self) -> int:
        return self._arms.spent

    @property
    def remaining(self) -> float:
        return self._arms.remaining

    def measure(self, requests: Sequence[Request]) -> list[Counts]:
        outcomes = self._arms.measure(requests)
        for request, counts in zip(requests, outcomes, strict=True):
            self._played.append(request.arm)
            self._rounds.append(request.measurement.queries * sum(counts.values()))
        if (
            self._progress
            and (passed := self._marks.searchsorted(self.spent, "right")) > self._passed
        ):
            self._passed = int(passed)
            self._progress(self.spent)
        return outcomes

    def regret(self, gaps: Floats) -> Floats:
        rounds = np.array([0, *self._rounds])
        lost = rounds * gaps[[0, *self._played]]
        return np.interp(self._marks, rounds.cumsum(), lost.cumsum())
