"""Play a stochastic bandit for a number of rounds, and score the learner's regret."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from qlearn.arms.arm_set import as_arm_set
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError, OutOfBudgetError, QlearnError
from qlearn.base.measurements import Amplified, Counts, Request
from qlearn.base.progress import Progress
from qlearn.base.protocols import Arms
from qlearn.base.text import printable
from qlearn.base.views import ArmsView
from qlearn.methods.registry import REGRET
from qlearn.questions.options import ArmsLike, JournalPath, Options, TariffLike
from qlearn.questions.ranking import Rank, merit
from qlearn.questions.results import ROWS_SHOWN, RankedRun
from qlearn.questions.session import Setup
from qlearn.questions.simulated_run import for_prices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_HORIZON = 10**9

#: Spends all the queries of the handle, of which there are as many as the horizon.
RegretMinimiser = Callable[[Arms, int, np.random.Generator], None]


@dataclass(frozen=True, kw_only=True)
class Regret(RankedRun):
    """What `play` returns: the sum, over the rounds, of how far the arm played is from the best.

    Where the means on the device cannot be computed, as on hardware, the run is not scored:
    `total`, `regret` and `means` are None.

    Attributes:
        total: The regret after the last round.
        horizon: The rounds that were played. `max_cost` can end a run before its horizon.
        checkpoints: The rounds after which the run was scored, evenly spaced in the logarithm.
        regret: The regret at each checkpoint.
        means: By arm, its true mean on the device, which the method never saw.

    >>> result = qlearn.play([0.4, 0.5], 1000, device="exact", seed=1)
    >>> round(result.total / 0.1) == result.queries_per_arm[0]
    True
    """

    total: float | None
    horizon: int
    checkpoints: Indices = field(repr=False, compare=False)
    regret: Floats | None = field(repr=False, compare=False)
    means: dict[Hashable, float] | None = field(repr=False)

    def table(self) -> list[tuple[str, ...]]:
        rounds = self.queries_per_arm
        if self.means is None:
            shown = sorted(rounds, key=lambda name: -rounds[name])[:ROWS_SHOWN]
            return [("arm", "rounds"), *((printable(name), f"{rounds[name]:,}") for name in shown)]
        merits = {name: merit(self.rank, mean) for name, mean in self.means.items()}
        best = max(merits.values())
        rows: list[tuple[str, ...]] = [("arm", "mean", "rounds", "regret")]
        for name in sorted(merits, key=lambda name: -merits[name])[:ROWS_SHOWN]:
            mean, lost = self.means[name], rounds[name] * (best - merits[name])
            rows.append((printable(name), f"{mean:.6g}", f"{rounds[name]:,}", f"{lost:,.1f}"))
        return rows

    def verdict(self) -> str:
        played = f"{self.horizon:,} rounds in search of the {self.criterion}"
        if self.total is None:
            return f"Played {played}. The means on this device are unknown, and so is the regret."
        return f"Regret {self.total:,.1f} after {played}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Regret against rounds. Pass the axes of another run's plot to compare the two."""
        from qlearn.plots.regret_curve import plot_regret_curve

        return plot_regret_curve(self, ax)


def play(
    arms: ArmsLike,
    horizon: int | None = None,
    method: str | RegretMinimiser = "auto",
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    *,
    rank: Rank = "highest",
    checkpoints: int = 100,
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> Regret:
    """Play `horizon` rounds, one query each, and score them against the best arm.

    Args:
        arms: A list, or a dict by name, of oracles or of plain means.
        horizon: The number of rounds, which is also the budget of queries.
        max_cost: End the run once this much is spent. Without a `horizon`, that is the number of
            plain runs which this would buy if jobs were free.
        method: "q-ucb", "thompson", "kl-ucb", "ucb1", or your own `play(arms, horizon, rng)`.
            "auto" is "q-ucb" on an ideal device with no limit on depth, and else "thompson".
        checkpoints: The most rounds after which the regret is reported.
        progress: True for a progress bar, or a function that is told the rounds at each checkpoint.

    The other arguments, and the errors, are those of `top_arms`.

    Returns:
        The `Regret`, in all and at each checkpoint.

    >>> result = qlearn.play([0.5, 0.502], 10**6, device="exact", seed=1)
    >>> result.method, result.total < 100
    ('q-ucb', True)
    """
    options = Options.among(locals())
    arm_set = as_arm_set(arms)
    if horizon is None:
        horizon = _horizon_for_money(Setup(arm_set, options))
    horizon = checks.count("horizon", horizon, 1, MAX_HORIZON)
    setup = Setup(arm_set, replace(options, budget=horizon))
    arm_set, ranking = setup.arm_set, setup.ranking
    if ranking.is_signed:
        raise InputError(
            'Regret is not defined by "magnitude" for rewards of both signs. Rank by the "highest" '
            'or the "lowest".'
        )
    if len(arm_set.names) < 2:
        raise InputError("One arm leaves nothing to choose. Give at least two.")
    spaced = np.geomspace(horizon, 1, checks.count("checkpoints", checkpoints, 1, 10**6))
    marks = np.unique(spaced.round().astype(np.intp))
    is_ideal = setup.noise == "none" and setup.max_depth >= horizon
    chosen = REGRET.choose(method, "q-ucb" if is_ideal else "thompson", setup.noise)
    means = setup.true_means()

    settings = {"method": chosen.name, "is_default": chosen.is_default, "horizon": horizon}
    with setup.open(settings, "rounds") as session:
        record = _Record(marks, session.progress)
        watched = ArmsView(session.arms, watch=record.add)
        with suppress(OutOfBudgetError):
            chosen.function(watched, horizon, session.rng)
        plain = [Request(arm, Amplified()) for arm in range(len(arm_set.names))]
        if all(session.arms.affordable([request]) for request in plain):
            raise QlearnError(
                f"The method stopped after {session.arms.spent:,} of {horizon:,} rounds. "
                "Play until arms.remaining is 0, with no batch larger than that."
            )
        report = session.report(chosen)
    if (horizon := min(horizon, record.rounds)) == 0:
        raise InputError("The limits do not pay for one job. Raise max_cost or horizon.")
    marks = np.append(marks[marks < horizon], horizon)
    regret = None
    if means is not None:
        merits = merit(ranking.rank, means)
        regret = record.regret(merits.max() - merits, marks)
    return Regret(
        rank=ranking.rank,
        total=None if regret is None else float(regret[-1]),
        horizon=horizon,
        checkpoints=marks,
        regret=regret,
        means=None if means is None else dict(zip(arm_set.names, means.tolist(), strict=True)),
        queries_per_arm=session.queries_per_arm,
        **report,
    )


def _horizon_for_money(setup: Setup) -> int:
    if (money := setup.allowance.max_cost) is None:
        raise InputError("Say how long to play: a horizon of rounds, or max_cost with a tariff.")
    arms = for_prices(setup)
    least = min(each.shot + each.query for each in map(arms.prices, range(len(arms))))
    return int(np.clip(money / least, 1, MAX_HORIZON))


class _Record:
    """The order in which arms were played."""

    def __init__(self, marks: Indices, show: Callable[[int], object]) -> None:
        self._marks, self._show = marks.tolist(), show
        self._played, self._lengths = array("q"), array("q")
        self.rounds = self._passed = 0

    def add(self, requests: Sequence[Request], outcomes: list[Counts]) -> None:
        for request, counts in zip(requests, outcomes, strict=True):
            self._played.append(request.arm)
            self._lengths.append(request.measurement.queries * sum(counts.values()))
            self.rounds += self._lengths[-1]
        if (passed := bisect_right(self._marks, self.rounds)) > self._passed:
            self._passed = passed
            self._show(self.rounds)

    def regret(self, gaps: Floats, marks: Indices) -> Floats:
        rounds = np.array([0, *self._lengths])
        lost = rounds * gaps[[0, *self._played]]
        return np.interp(marks, rounds.cumsum(), lost.cumsum())
