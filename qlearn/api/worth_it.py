"""Is quantum worth it? The expected cost of the quantum and the classical default."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from qlearn.arms.arm_set import FINEST_PRECISION, ArmSet, as_arm_set
from qlearn.arms.oracle_arms import MeanArm
from qlearn.base import checks, html
from qlearn.base.angles import Floats, mean_of
from qlearn.base.errors import InputError
from qlearn.base.measurements import Request
from qlearn.base.progress import Progress, reporting
from qlearn.base.results import Result
from qlearn.base.tariff import amount
from qlearn.base.text import table
from qlearn.questions.fixed_job import POWER, FixedJob
from qlearn.questions.options import ArmsLike, Options, TariffLike
from qlearn.questions.price_notes import price_notes
from qlearn.questions.ranking import Rank
from qlearn.questions.selection import Selection
from qlearn.questions.session import Setup
from qlearn.questions.simulated_run import for_prices, simulate_run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAPS = 9
_WIDEST_GAP, _NARROW_GAP = 0.9, 0.004
# By default a figure has from the fewest to the most runs, and no more once these have taken so
# many rounds. The time goes by the rounds, and this keeps it near a second and a half.
_OWN_EFFORT, _CURVE_EFFORT = (3, 20, 280), (1, 5, 20)
# Fewer runs than this say little of their own spread.
_FEW_RUNS = 3
# The width of the window that smooths the savings, in steps between the curve's gaps.
_SMOOTHING = 0.8
# A smaller share is no saving, even if every run shows it, as under a least price for a job.
_LEAST_SAVING = 0.005


@dataclass(frozen=True)
class Comparison:
    """Mean costs at one gap. They are in queries where there is no tariff.

    Attributes:
        gap: Between the m-th mean and the next.
        quantum, classical: The mean cost of each default.
        quantum_error, classical_error: The standard errors of those means.
        fixed_job: The cost of one batch of plain runs that is sized for this gap in advance.
    """

    gap: float
    quantum: float
    quantum_error: float
    classical: float
    classical_error: float
    fixed_job: float

    @property
    def saving(self) -> float:
        """How many times less the quantum default costs than the classical one."""
        return self.classical / self.quantum


@dataclass(frozen=True)
class Worth(Comparison, Result):
    """The expected costs for the given means, and for the same arms at other gaps.

    Attributes:
        crossing_gap: Below this gap the quantum default is clearly the cheaper. It is None if there
            is no such gap, and the widest gap of the curve if quantum is the cheaper there too.
        unit: The unit of the costs. None without a tariff, when they are queries.
        within_max_cost: For the quantum and the classical default, the share of the runs that cost
            no more than `max_cost`. None without that.
        runs: The simulated runs of each default at your gap.
        curve: A `Comparison` for each of nine gaps, with the first six fields of this result.
        notes: What to know before trusting the quantum cost.
        max_depth, max_cost, overhead, delta: As given.

    >>> worth = qlearn.worth_it([0.5, 0.48], tariff="ibm.hardware", runs=2, seed=1)
    >>> worth.quantum < worth.fixed_job, worth.unit
    (True, 'USD')
    """

    crossing_gap: float | None
    max_depth: int | None
    overhead: float
    delta: float
    runs: int
    unit: str | None
    max_cost: float | None
    within_max_cost: tuple[float, float] | None
    curve: tuple[Comparison, ...] = field(repr=False)
    notes: tuple[str, ...] = ()

    derived = ("saving",)

    def __str__(self) -> str:
        (header, *rows), (setting, *findings) = self._table(), self._sentences()
        return "\n".join([setting, table(header, rows), *findings])

    def _repr_html_(self) -> str:
        setting, saving, *notes = self._sentences()
        return html.report(self._table(), f"{setting} {saving}", notes)

    def _table(self) -> list[list[str]]:
        header = ["", f"expected {'queries' if self.unit is None else 'cost'}", "standard error"]
        rows = [
            ["quantum", *self._with_error(self.quantum, self.quantum_error)],
            ["classical", *self._with_error(self.classical, self.classical_error)],
            ["one fixed job", self._shown(self.fixed_job), ""],
        ]
        if self.within_max_cost and self.max_cost is not None:
            header.append(f"runs within {self._shown(self.max_cost)}")
            shares = *self.within_max_cost, self.fixed_job <= self.max_cost
            rows = [[*row, f"{share:.0%}"] for row, share in zip(rows, shares, strict=True)]
        return [header, *rows]

    def _sentences(self) -> list[str]:
        limit = "no depth limit" if self.max_depth is None else f"max_depth {self.max_depth:,}"
        return [
            f"At your gap of {self.gap:.3g} (delta {self.delta:g}, {limit}):",
            self._saving_in_words(),
            self._crossing_in_words(),
            f"The means are of {self.runs:,} simulated runs on a device without noise. The fixed "
            f"job has the plain runs that settle your gap {POWER:.0%} of the time.",
            *self.notes,
        ]

    def _shown(self, cost: float) -> str:
        return f"{cost:,.0f}" if self.unit is None else amount(cost, self.unit)

    def _with_error(self, cost: float, error: float) -> tuple[str, str]:
        return self._shown(cost), self._shown(round(error, 2) if cost >= 0.1 else error)

    def _saving_in_words(self) -> str:
        dear, cheap = ("Classical", "quantum") if self.saving > 1 else ("Quantum", "classical")
        times = f"{max(self.saving, 1 / self.saving):,.1f} times"
        if times == "1.0 times":
            words = "The two cost about the same."
        elif self.unit is None:
            words = f"{dear} needs {times} the queries of {cheap}."
        else:
            words = f"{dear} costs {times} as much as {cheap}."
        if self.fixed_job < 0.95 * min(self.quantum, self.classical):
            words += " One fixed job is cheaper than either, if you can guess the gap."
        return words

    def _crossing_in_words(self) -> str:
        if self.crossing_gap is None:
            crossing = f"quantum is not clearly cheaper, even at a gap of {self.curve[0].gap:.2g}"
        elif self.crossing_gap == self.curve[-1].gap:
            crossing = f"quantum is cheaper up to the widest gap tried, {self.crossing_gap:.2g}"
        else:
            crossing = f"quantum is clearly cheaper at gaps below {self.crossing_gap:.2g}"
        if self.overhead == 1:
            return f"{crossing.capitalize()}."
        return f"At {self.overhead:g} plain runs a query, {crossing}."

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The three costs against the gap."""
        from qlearn.plots.worth import plot_worth

        return plot_worth(self, ax)


def worth_it(
    means: ArmsLike,
    max_depth: int | None = None,
    *,
    m: int = 1,
    rank: Rank = "highest",
    delta: float = 0.05,
    tolerance: float | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    overhead: float = 1.0,
    runs: int | None = None,
    seed: checks.Seed = None,
    progress: Progress = None,
) -> Worth:
    """Simulate `top_arms` by its quantum and its classical default, on rough guesses of the means.

    Args:
        means: A list, or a dict by name. Give oracles if the tariff prices gates.
        max_depth: The most queries that one shot may use.
        tariff: The prices to compare by: a `Tariff`, or a profile that has one. Without it, the
            answer is in queries.
        max_cost: Also tell how often each default ends within this cost.
        overhead: Without a tariff, what one query of the quantum method costs you, in plain runs.
            It moves the crossing, and not the counts.
        runs: Simulated runs for each figure. By default, as many as take about two seconds in all:
            3 to 20 at your gap, and fewer at the others.
        progress: True for a progress bar, or a function that is called with the share that is done.

    The other arguments are those of `top_arms`.

    Returns:
        A `Worth`, with both costs at your gap and at others, beside that of one fixed job.

    Raises:
        InputError: An argument cannot be used.

    >>> qlearn.worth_it([0.5, 0.49], runs=2, seed=1).saving > 3
    True
    """
    arm_set = _as_means(as_arm_set(means))
    options = Options(
        device="exact", max_depth=max_depth, rank=rank, tariff=tariff, max_cost=max_cost
    )
    setups = [Setup(arm_set, replace(options, noise=noise)) for noise in ("none", "any")]
    tasks = [Selection(setup, m, delta, "auto", "auto", tolerance) for setup in setups]
    setup, goal, limit = setups[0], tasks[0].goal, setups[0].allowance.max_cost
    overhead = checks.number("overhead", overhead, 0, strict=True)
    if tariff is not None and overhead != 1:
        raise InputError(
            "overhead stands in for a tariff. Leave it out, and give the tariff a price by query."
        )
    efforts = _OWN_EFFORT, _CURVE_EFFORT
    if runs is not None:
        runs = checks.count("runs", runs, 2, 10_000)
        efforts = (runs, runs, 0), (runs, runs, 0)
    rng = checks.generator(seed)
    # The jobs of one quantum run at the user's own gap.
    first_run: list[list[Request]] = []

    def simulated(means: Floats, fewest: int, most: int, rounds: int) -> Floats:
        """A row for each run, with the quantum and the classical cost."""
        costs: list[list[float]] = []
        while len(costs) < (most if rounds > 0 else fewest):
            # Arms with rewards keep their places, and so their own variances.
            placed = means[places] if setup.rewards else rng.permutation(means)
            pair = [
                simulate_run(each, task.run, placed, rng, is_limited=False, real_readings=True)
                for each, task in zip(setups, tasks, strict=True)
            ]
            first_run[:] = first_run or pair[0].jobs
            costs.append([run.cost for run in pair])
            rounds -= sum(run.rounds for run in pair)
        return np.array(costs)

    remedy = "For the cost of plain runs, use dry_run."
    setup.arm_set.require_inverses("Grover steps run an arm", remedy)
    truth = mean_of([arm.angle() for arm in setup.arms])
    # The simulations run on the means that an algorithm would see.
    merits = 1 - truth if setup.ranking.mirrored else truth
    # Magnitudes are all put on one side of zero, where they have half of the range.
    room = 0.5 if setup.ranking.is_signed else 1.0
    merits = setup.ranking.scores(merits) / room
    ranked, places = np.sort(merits)[::-1], np.argsort(np.argsort(-merits))
    gap = round(float(ranked[goal.m - 1] - ranked[goal.m]), 12)
    narrowest = max(min(gap / 3, _NARROW_GAP), FINEST_PRECISION) if gap else _NARROW_GAP
    gaps = [gap, *np.geomspace(narrowest, _WIDEST_GAP, _GAPS).tolist()]
    samples, fixed_jobs, prices = [], [], for_prices(setups[1], real_readings=True)
    fixed_job = FixedJob(prices)
    with reporting(progress, "curves", 1) as show:
        for place, each in enumerate(gaps):
            moved = 1 - room + room * _with_gap(ranked, goal.m, each)
            samples.append(simulated(moved, *efforts[place > 0]))
            fixed_jobs.append(prices.price(fixed_job.to_certify(moved, goal)))
            show(len(samples) / len(gaps))
    rows = np.column_stack([_summaries(samples), fixed_jobs]).tolist()
    yours, *curve = (
        Comparison(each * room * setup.arm_set.span, *figures)
        for each, figures in zip(gaps, rows, strict=True)
    )
    # Where quantum loses at your own gap, no claim about narrower gaps may reach past it.
    claimed = [each for each in curve if yours.saving >= overhead or each.gap < yours.gap]
    return Worth(
        **asdict(yours),
        crossing_gap=_crossing(claimed, overhead),
        max_depth=None if max_depth is None else int(setup.max_depth),
        overhead=overhead,
        delta=goal.delta,
        runs=len(samples[0]),
        unit=setup.allowance.unit,
        max_cost=limit,
        within_max_cost=None if limit is None else tuple((samples[0] <= limit).mean(0).tolist()),
        curve=tuple(curve),
        notes=price_notes(setup, (circuit for job in first_run for circuit in job)),
    )


def _as_means(arm_set: ArmSet) -> ArmSet:
    """An oracle with a device of its own counts with its mean there."""
    if all(arm.device is None for arm in arm_set.arms):
        return arm_set
    means = Setup(arm_set, Options()).true_means()
    if means is None:
        raise InputError("The means on these oracles' devices are unknown. Give rough guesses.")
    shares = np.clip((means - arm_set.scale[0]) / arm_set.span, 0, 1)
    return replace(arm_set, arms=[MeanArm(share) for share in shares.tolist()])


def _with_gap(ranked: Floats, m: int, gap: float) -> Floats:
    """The same arms with the others moved together, or the top m too if the others reach 0."""
    level = max(ranked[m - 1], gap)
    top, others = ranked[:m] - ranked[m - 1], ranked[m:] - ranked[m]
    return np.clip(np.concatenate([level + top, level - gap + others]), 0, 1)


def _summaries(samples: list[Floats]) -> Floats:
    """For each gap: the quantum mean, its standard error, and the same for the classical one.

    A gap with few runs is given the widest relative spread of any other gap, if that is more.
    """
    means = np.array([each.mean(axis=0) for each in samples])
    spreads = np.array([each.std(axis=0, ddof=len(each) > 1) for each in samples]) / means
    runs = np.array([[len(each)] for each in samples])
    # Equal costs leave a spread of rounding errors.
    spreads = spreads.round(9)
    widest = spreads.max(axis=0, where=runs >= _FEW_RUNS, initial=0)
    errors = means * np.where(runs < _FEW_RUNS, np.maximum(spreads, widest), spreads) / runs**0.5
    return np.stack([means, errors], axis=-1).reshape(len(samples), 4)


def _crossing(curve: list[Comparison], overhead: float) -> float | None:
    """The widest gap at which the saving beats `overhead` by two standard errors.

    It is narrower than any gap at which the saving falls as clearly short. Each saving is read from
    a line through its neighbours, on logarithmic axes.
    """
    savings = np.log([each.saving / overhead for each in curve])
    errors = [np.hypot(c.quantum_error / c.quantum, c.classical_error / c.classical) for c in curve]
    smooth, doubled_errors = np.empty((2, len(curve)))
    for place in range(len(curve)):
        steps = np.arange(len(curve)) - place
        window = np.exp(-((steps / _SMOOTHING) ** 2) / 4)
        weights = np.linalg.pinv(np.stack([window, window * steps], axis=1))[0] * window
        smooth[place] = weights @ savings
        doubled_errors[place] = 2 * np.linalg.norm(weights * errors) + _LEAST_SAVING
    # A neighbour's saving must not lift a gap that shows none.
    margins = np.minimum(smooth - doubled_errors, savings - _LEAST_SAVING)
    has_lost = np.logical_or.accumulate(smooth + doubled_errors < 0)
    margins[has_lost] = np.minimum(margins[has_lost], 0)
    if margins.max(initial=0) <= 0:
        return None
    last = np.flatnonzero(margins > 0)[-1]
    if last == len(curve) - 1:
        return curve[-1].gap
    share = margins[last] / (margins[last] - margins[last + 1])
    return float(curve[last].gap ** (1 - share) * curve[last + 1].gap ** share)
