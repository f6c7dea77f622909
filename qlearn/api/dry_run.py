"""What a run would send to a device, and what that would cost, found without running a circuit."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from qlearn.arms.arm_set import as_arm_set
from qlearn.arms.oracle import Oracle
from qlearn.backends.drivers import DeviceLike
from qlearn.backends.placed_arms import MAX_GATES
from qlearn.base import checks, html
from qlearn.base.errors import InputError, TooLargeError
from qlearn.base.protocols import Estimator, Identifier
from qlearn.base.results import Result
from qlearn.base.tariff import amount
from qlearn.base.text import printable, table
from qlearn.circuits.gates import portable
from qlearn.execution.executor import MAX_SHOTS
from qlearn.questions.estimate import estimation
from qlearn.questions.fixed_job import POWER
from qlearn.questions.mitigation import MitigatedSelection
from qlearn.questions.options import ArmsLike, Options, TariffLike
from qlearn.questions.price_notes import price_notes
from qlearn.questions.question import Question
from qlearn.questions.ranking import Rank
from qlearn.questions.selection import Selection
from qlearn.questions.session import Setup
from qlearn.questions.simulated_run import SimulatedRun, simulate_run
from qlearn.questions.threshold import Thresholding

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RUNS = 5
_EVEN_READINGS = (
    "all readings are equally likely: each qubit is a fair coin, and a sampler's values are spread "
    "evenly over its range"
)
_COUNTS = ("qubits", "depth", "two_qubit_gates", "jobs", "circuits", "shots", "queries")


@dataclass(frozen=True)
class Cost:
    """What some jobs hold, and their price.

    Attributes:
        qubits: The width of the widest circuit.
        depth, two_qubit_gates: Of the largest circuit, in one-qubit gates and CNOT, before routing.
        jobs, circuits, shots, queries: Totals.
        cost: The price of the jobs. None without a tariff.
    """

    qubits: int
    depth: int
    two_qubit_gates: int
    jobs: int
    circuits: int
    shots: int
    queries: int
    cost: float | None


@dataclass(frozen=True)
class DryRun(Result):
    """What a run would send to its device, and what that would cost.

    Each `Cost` has `qubits`, `depth`, `two_qubit_gates`, `jobs`, `circuits`, `shots`, `queries`
    and `cost`. The first three are of the largest circuit, and `cost` is None without a tariff.

    Attributes:
        method, device, noise: As in the result of the real run.
        first_round: The `Cost` of the first round, which depends on no outcome.
        whole_run: The `Cost` of the median of five simulated runs. None for arms without a `gap`.
        gap: The gap that was simulated.
        threshold: The threshold, if that was the question.
        is_simulated: Whether the oracles were simulated: for an estimate's mean, and for the
            variance of rewards.
        other_end: Where the cost follows these, the `Cost` at the far end of its range: at a mean
            of ½ or on fair coins if they were simulated, and else at 0 or with no variance.
        fixed_job: The `Cost` of answering with one batch of plain runs, sized in advance. None
            without a `whole_run`, or if it would take more than a billion shots.
        unit: The unit of the costs.
        cut_short: The share of the simulated runs that `budget` or `max_cost` ended early.
        has_rewards: Whether the figures rest on the variance of rewards.
        decay: With `mitigate`, the rate at which the noisiest arm's signal was taken to fade.
        no_claim: With `mitigate`, the share of the simulated runs that this decay left without a
            claim.
        notes: What to know before trusting the costs.

    >>> options = {"device": "noisy.mixed", "tariff": "ibm.hardware", "seed": 1}
    >>> plan = qlearn.dry_run([0.5, 0.5], gap=0.02, **options)
    >>> plan.first_round.jobs, plan.unit
    (1, 'USD')
    """

    method: str
    device: str
    noise: str
    first_round: Cost
    whole_run: Cost | None
    gap: float | None
    fixed_job: Cost | None
    unit: str
    cut_short: float
    has_rewards: bool
    decay: float | None = None
    no_claim: float = 0.0
    threshold: float | None = None
    notes: tuple[str, ...] = ()
    is_simulated: bool = False
    other_end: Cost | None = None

    def columns(self) -> dict[str, Cost]:
        """Each `Cost` that is known, by its title in the table."""
        whole = "whole run" if self.gap is None else f"at gap {self.gap:g}"
        columns = {"first round": self.first_round, whole: self.whole_run}
        ends = ("no variance", "fair coins") if self.has_rewards else ("at mean 0", "at mean ½")
        columns[ends[self.is_simulated]] = self.other_end
        columns["one fixed job"] = self.fixed_job
        return {title: cost for title, cost in columns.items() if cost}

    def __str__(self) -> str:
        header, *rows = self._table()
        return "\n".join([self._title(), table(header, rows), *self._notes()])

    def _repr_html_(self) -> str:
        return html.report(self._table(), self._title(), self._notes())

    def _title(self) -> str:
        return printable(
            f"Dry run: nothing was sent. Method: {self.method}. Device: {self.device}. "
            f"Noise allowed for: {self.noise}."
        )

    def _table(self) -> list[list[str]]:
        columns = self.columns()
        rows = [["", *columns]] + [
            [
                name.replace("two_", "two-").replace("_", " "),
                *(f"{getattr(cost, name):,}" for cost in columns.values()),
            ]
            for name in _COUNTS
        ]
        if self.first_round.cost is not None:
            rows.append(["cost", *(amount(each.cost or 0, self.unit) for each in columns.values())])
        return rows

    def _notes(self) -> list[str]:
        notes = []
        if self.whole_run is None:
            sides = (
                "the best arm and the rest"
                if self.threshold is None
                else "a mean and the threshold"
            )
            notes.append(f"Give a gap between {sides}, to cost the whole run.")
        elif self.gap is not None and self.threshold is None and not self.has_rewards:
            notes.append("The means are taken to lie near ½. Near 0 or 1, this gap costs less.")
        if self.fixed_job and self.gap is not None:
            notes.append(
                "The fixed job is what you would send without qlearn: enough shots to settle this "
                f"gap {POWER:.0%} of the time, if you know the gap in advance."
            )
        if self.is_simulated:
            own = (
                "circuit's own mean and variance" if self.gap is None else "circuits' own variances"
            )
            notes.append(f"The whole run is for the {own}, without noise.")
        elif self.other_end or (self.whole_run and self.has_rewards):
            guess = _EVEN_READINGS if self.has_rewards else "the mean is ½"
            notes.append(f"No circuit was simulated, so the whole run takes it that {guess}.")
        if self.fixed_job and self.has_rewards:
            notes.append(
                "The fixed job is sized as if the variance were known and the errors normal, so "
                "it carries no guarantee."
            )
        if self.decay is not None:
            notes.append(
                f"A query is taken to lose {-np.expm1(-self.decay):.1%} of the signal, from its "
                "gates before routing and two_qubit_error. Shots grow as the square of that."
            )
        if self.no_claim:
            notes.append(
                f"At that decay, {self.no_claim:.0%} of the simulated runs ended without a claim. "
                "Ask for less precision, or use a shorter circuit."
            )
        if self.cut_short:
            notes.append(
                f"The limit on spending ended {self.cut_short:.0%} of the simulated runs before "
                "they had an answer."
            )
        return [*notes, *self.notes]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The counts of the first round, the whole run and the fixed job, with their prices."""
        from qlearn.plots.devices import plot_dry_run

        return plot_dry_run(self, ax)


def dry_run(
    arms: "ArmsLike | Oracle | float",
    *,
    gap: float | None = None,
    m: int = 1,
    rank: Rank = "highest",
    epsilon: float | None = None,
    relative: float | None = None,
    threshold: float | None = None,
    delta: float = 0.05,
    method: str | Identifier | Estimator = "auto",
    estimator: str | Estimator = "auto",
    tolerance: float | None = None,
    budget: int | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    mitigate: bool = False,
    shots: int | None = None,
    twirl: bool = True,
    two_qubit_error: float | None = None,
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
) -> DryRun:
    """The cost of `top_arms` or `threshold` on these arms, or of `estimate` on a single oracle.

    No device is opened. The method is simulated under the device's limits and prices. An estimate
    gets the oracle's own mean, and rewards their own variance, if quick to simulate. Otherwise
    the mean is ½, each qubit reads as a fair coin, and a sampler spreads evenly over its range.

    Args:
        arms: As for `top_arms`, or one oracle.
        gap: Simulate a whole run in which all other arms trail the top `m` by this much. Without
            it, only the first round of an identification is known.
        epsilon, relative: For one oracle, the largest error, as for `estimate`.
        threshold: Cost the call `threshold`, for one oracle or many. `gap` is then each mean's
            distance from it, on the side towards ½, which is the dearer.
        two_qubit_error: With `mitigate`, the error to assume for a two-qubit gate, by default
            0.003. A one-qubit gate has a tenth of it.

    The other arguments are those of `top_arms`.

    Returns:
        A `DryRun`, with the jobs, the shots and the cost, beside those of one fixed job.

    Raises:
        InputError: An argument cannot be used, or the limits do not pay for the first round.
        TooLargeError: A circuit would be too large for the device.

    >>> qlearn.dry_run(qlearn.Oracle.bernoulli(0.3), epsilon=0.01).whole_run.qubits
    10
    """
    is_single = isinstance(arms, Oracle | float | int) or callable(arms)
    options = Options.among(locals())
    setup = Setup(as_arm_set([arms] if is_single else arms), options)
    if not setup.targets and tariff is None:
        raise InputError(
            "Samplers and the device 'exact' run no circuits, so they have no cost of their own. "
            "Give a tariff, or name a device for circuits."
        )
    question: Question[Any]
    if threshold is not None:
        if (epsilon, relative, estimator) != (None, None, "auto"):
            raise InputError(
                "A threshold makes no estimate. Leave out epsilon, relative and estimator."
            )
        question = Thresholding(setup, threshold, delta, tolerance, cast(str, method), m)
    elif is_single:
        if (rank, gap, m, tolerance, estimator) != ("highest", None, 1, None, "auto"):
            raise InputError(
                "A single oracle is estimated, not ranked. Leave out rank, gap, m, tolerance and "
                "estimator."
            )
        question = estimation(setup, epsilon, relative, delta, method)
    elif (epsilon, relative) != (None, None):
        raise InputError(
            "epsilon and relative are for a single oracle. For several, give gap or tolerance."
        )
    else:
        kind = MitigatedSelection if options.mitigate else Selection
        question = kind(setup, m, delta, cast(Identifier, method), estimator, tolerance)

    decays, case = question.guessed_decays(two_qubit_error), question.rehearsal(gap)
    rng = checks.generator(seed)
    simulate = partial(
        simulate_run, setup, question.run, rng=rng, real_readings=case.is_simulated, decays=decays
    )
    first = simulate(case.means, most_rounds=1)
    if not first.jobs:
        limit = "The budget" if max_cost is None else "max_cost" if budget is None else "A limit"
        refusal = f"{limit} does not pay for the first round. Raise it, or leave it out."
        raise InputError(" ".join([refusal, *price_notes(setup, [])]))
    runs = [simulate(rng.permutation(case.means)) for _ in range(_RUNS * case.is_whole)]
    typical = sorted(runs, key=lambda run: run.cost)[_RUNS // 2] if runs else first
    name, other_end, fixed = question.answered_by.name, None, None
    if case.far_means is not None:
        with suppress(TooLargeError):
            run = simulate(case.far_means, real_readings=False, one_reading=not case.is_simulated)
            other_end = _cost(run, setup) if run.cost != typical.cost else None
    if 0 < sum(each.shots for each in case.fixed_job) <= MAX_SHOTS:
        run = simulate_run(
            setup, lambda arms, _: arms.measure(case.fixed_job), case.means, rng, is_limited=False
        )
        fixed = _cost(run, setup)
    return DryRun(
        method=name,
        device=setup.conditions()["device"],
        noise=setup.noise,
        first_round=_cost(first, setup),
        whole_run=_cost(typical, setup) if runs else None,
        gap=gap,
        threshold=threshold,
        fixed_job=fixed,
        unit=setup.allowance.unit or "",
        cut_short=sum(not run.is_finished for run in runs) / _RUNS,
        has_rewards=setup.rewards is not None,
        decay=max(decays, default=None),
        no_claim=question.without_claim / _RUNS,
        is_simulated=case.is_simulated,
        other_end=other_end,
        notes=price_notes(setup, (circuit for job in typical.jobs for circuit in job)),
    )


def _cost(run: SimulatedRun, setup: Setup) -> Cost:
    requests, arms = [request for job in run.jobs for request in job], setup.arms
    circuits = dict.fromkeys((each.arm, each.measurement) for each in requests)
    sizes = {(arm, shot): arms[arm].gate_count(shot, False) for arm, shot in circuits}
    arm, shot = max(sizes, key=sizes.__getitem__)
    if sizes[arm, shot] > MAX_GATES:
        raise TooLargeError(
            f"As gates, one circuit would have about {sizes[arm, shot]:,}, too many for any "
            "hardware. Ask for less precision, or set max_depth."
        )
    gates = portable(arms[arm].tape(shot, 1, False).operations)
    # A deep circuit repeats a few gates many times, and PennyLane's wires are slow to read.
    labels = {key: gate.wires.labels for key, gate in {id(each): each for each in gates}.items()}
    steps = [labels[id(gate)] for gate in gates]
    layers: Counter[int] = Counter()
    for wires in steps:
        layers[wires[0]] = layers[wires[-1]] = 1 + max(layers[wires[0]], layers[wires[-1]])
    return Cost(
        qubits=max(arms[arm].width(shot) for arm, shot in circuits),
        depth=max(layers.values(), default=0),
        two_qubit_gates=sum(len(wires) == 2 for wires in steps),
        jobs=len(run.jobs),
        circuits=len(requests),
        shots=sum(each.shots for each in requests),
        queries=sum(each.queries for each in requests),
        cost=None if setup.allowance.unit is None else run.cost,
    )
