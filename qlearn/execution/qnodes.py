"""QNodes on the executor, which charges their circuits, the shifted ones of a gradient too.

A circuit is a measurement of one query a shot, so a budget counts shots here.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.backend import Backend, Dispatch, JobRules, PreparedJob, SentJob
from qlearn.backends.drivers.driver import Layout, Task, width_of
from qlearn.backends.drivers.target import Target, counts_of, resolve
from qlearn.base import checks
from qlearn.base.digests import rounded_bytes
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.base.measurements import Counts, Request, stored_form, tallied
from qlearn.base.tariff import amount
from qlearn.execution.allowance import Allowance, Funds
from qlearn.execution.billing import Billing
from qlearn.execution.executor import Executor
from qlearn.execution.journal import Line
from qlearn.execution.ledger import Ledger, Spending
from qlearn.execution.runs import JournalPath, OpenRun, open_run

# Costs that are held back and then spent one by one must not pass `max_cost` by rounding.
_ROUNDING = 1 + 1e-9


class QNodeRunner:
    """Runs the circuits of QNodes on one device, within the `funds` of all their calls together."""

    def __init__(self, device: Any, rng: np.random.Generator, funds: Funds) -> None:
        self.target = Target(*resolve(device))
        self.ledger = ShotLedger(arms=1, unit=None)
        #: Where every circuit goes. Without it, good wires are chosen once for each width.
        self.layout: Layout = ()
        self._layouts: dict[int, Layout] = {}
        self._rng = rng
        self._run: OpenRun | None = None
        self._executor: Executor | None = None
        self._repeats = 0
        self._funds = funds
        self._allow(funds)

    def set_funds(self, funds: Funds) -> None:
        """Change the limits or the prices. What was spent still counts."""
        if funds != self._funds:
            self._allow(funds)
            if funds.tariff != self._funds.tariff:
                self._executor = None
            self._funds = funds

    def qnode(
        self,
        circuit: Callable[..., Any],
        wires: int,
        shots: int | None = None,
        diff_method: str | None = None,
    ) -> qml.QNode:
        """`circuit` as a QNode whose draws are fresh on each call."""
        target, shots = self.target, None if shots is None else checks.count("shots", shots)
        if diff_method == "backprop" and target.analytic and shots is None:
            device = target.device(wires)

            def fitted(tape: QuantumScript) -> Any:
                return [target.driver.fitted(self._task(tape), device)], _only

            node = qml.transform(fitted)(qml.QNode(circuit, device, diff_method="backprop"))
        else:
            node = qml.QNode(circuit, _Relay(self, wires), diff_method=diff_method)
        return qml.set_shots(node, shots)

    def execute(self, tapes: Sequence[QuantumScript]) -> Sequence[Any]:
        """The results of one batch, as `qml.execute` would give them."""
        if all(tape.shots for tape in tapes):
            outcomes = iter(self.counts([(tape, n) for tape in tapes for n in tape.shots]))
            laws = [[_law(tape, next(outcomes)) for _ in tape.shots] for tape in tapes]
            return [tuple(each) if each[1:] else each[0] for each in laws]
        if not self.target.local or any(tape.shots for tape in tapes):
            raise InputError(
                f"A budget for {self.target.name} counts shots. Set a number of shots."
            )
        # A local simulator works the probabilities out. Nothing is sampled, so nothing is charged.
        compiled = self.target.compile(list(map(self._task, tapes)))
        return self.target.send(compiled, self._rng).results()

    def counts(self, circuits: Sequence[tuple[QuantumScript, int]]) -> list[Counts]:
        """The readings of one batch of tapes, each with its shots."""
        executor = self._connected()
        requests = [
            Request(0, _Shot(self.target, self._task(_read_out(tape)), place), shots)
            for place, (tape, shots) in enumerate(circuits)
        ]
        self._backend.latest = requests[0].measurement
        if self._repeats:
            batch, held = self._billing.batches(requests)[0], self.ledger.held_back
            self.ledger.held_back = Spending(
                max(held.queries, self._repeats * batch.spending.queries),
                max(held.cost, self._repeats * batch.ceiling * _ROUNDING),
            )
        return executor.measure(requests)

    @contextmanager
    def holding_back(self, repeats: int) -> Iterator[None]:
        """The ledger holds back enough to run this block's dearest batch `repeats` more times."""
        self._repeats = repeats
        try:
            yield
        finally:
            self._repeats = 0

    @contextmanager
    def run(
        self,
        call: str,
        journal: JournalPath,
        seed: checks.Seed,
        settings: Callable[[], Line],
        start: Any = None,
    ) -> Iterator[OpenRun]:
        """A run that asks for the same circuits again, given the same start and the same outcomes.

        Args:
            settings: Gives what a journal must share with the call that resumes it.
            start: What the caller has drawn at random. The run's header has the first call's.
        """
        self._connected()
        header = {"method": call, "is_default": False, "arms": ["circuit"], "start": start}

        def describe() -> tuple[Line, None]:
            return settings() | {"call": call}, None

        with open_run(journal, header, seed, [self.target], describe) as run:
            self._run = run
            self._open()
            # A provider's best qubits change with each calibration, and a run stays on its own.
            for paid in run.journal.steps[run.step].rounds if run.journal else ():
                form = stored_form(paid.requests[0].measurement)
                if qubits := form["qubits"]:
                    self._layouts[form["wires"]] = tuple(qubits)
            yield run

    def report(self) -> dict[str, Any]:
        """The fields of a result that say what was spent."""
        if self._executor:
            self._executor.pass_over_stored()
        ledger, journal = self.ledger, self._run and self._run.journal
        return {
            "shots_spent": ledger.shots,
            "jobs": ledger.jobs,
            "cost": None if ledger.unit is None else ledger.cost,
            "unit": ledger.unit or "",
            "journal": str(journal.path) if journal else None,
        }

    def _allow(self, funds: Funds) -> None:
        allowance = Allowance.checked(funds, [self.target], 1)
        if not self.target.local:
            allowance.require_limit(self.target.name, "budget= to the most shots that may be used")
        self._tariffs = allowance.tariffs
        self.ledger.allow(allowance)

    def _connected(self) -> Executor:
        """Asking for limits and prices may be a request to the provider, so it is done once."""
        if self._executor:
            return self._executor
        self.target.connect(None if self._funds.tariff is None else self._tariffs[0])
        self._allow(self._funds)
        return self._open()

    def _open(self) -> Executor:
        run = self._run
        self._backend = backend = _ShotBackend(self.target, run.device_rng() if run else self._rng)
        self._billing = Billing(backend, self._tariffs, backend.gate_counts, backend.duration)
        self._executor = Executor(
            backend,
            self.ledger,
            billing=self._billing,
            replay=run.replay(backend) if run else None,
            rng=run.executor_rng() if run else self._rng,
            tag=run.tag if run else "qlearn",
        )
        return self._executor

    def _task(self, tape: QuantumScript) -> Task:
        if (width := width_of(tape)) not in self._layouts:
            self._layouts[width] = self.layout or self.target.layout(Task(tape))
        return Task(tape, self._layouts[width])


class ShotLedger(Ledger):
    """A ledger that outlives a call: its limits and prices may change, and it can be saved."""

    _MONEY = "cost", "quoted", "_reserved", "_billed", "_billed_ceilings"

    def __init__(self, arms: int, unit: str | None) -> None:
        super().__init__(arms, unit=unit)
        #: What no batch may touch, until the caller sets this to nothing again.
        self.held_back = Spending()
        # Costs in different units do not add up, so each unit has its own account.
        self._accounts: dict[str, list[float]] = {}

    def allow(self, allowance: Allowance) -> None:
        limits, state = allowance.ledger(1), self.state()
        self.budget, self.max_cost, self.unit = limits.budget, limits.max_cost, limits.unit
        self.restore(state)

    def state(self) -> Line:
        money = [getattr(self, name) for name in self._MONEY]
        current = {} if self.unit is None else {self.unit: money}
        return {"shots": self.shots, "jobs": self.jobs, "accounts": self._accounts | current}

    def restore(self, state: Line) -> None:
        self.shots = self.spent = state["shots"]
        self.jobs, self._accounts = state["jobs"], dict(state["accounts"])
        money = state["accounts"].get(self.unit, [0.0] * len(self._MONEY))
        for name, value in zip(self._MONEY, money, strict=True):
            setattr(self, name, float(value))

    def can_pay(self, needed: Spending) -> bool:
        held = self.held_back
        return super().can_pay(Spending(needed.queries + held.queries, needed.cost + held.cost))

    def require(self, needed: Spending) -> None:
        if self.can_pay(needed):
            return
        held, unit = self.held_back, self.unit or ""
        if (shots := needed.queries + held.queries) > self.remaining:
            limit, shortfall = "the budget", f"need {shots:,} shots"
            left = f"{self.remaining:,}"
        else:
            limit, shortfall = "max_cost", f"may cost {amount(needed.cost + held.cost, unit)}"
            left = amount(self.remaining_cost, unit)
        circuits = "The next circuits" + ", with those held back for the end," * any(held)
        lost = f", after {self.lost:,} shots whose results were lost" * bool(self.lost)
        raise OutOfBudgetError(
            f"{circuits} {shortfall}, and {limit} leaves {left}{lost}. Raise {limit}, or use "
            "fewer shots."
        )


@dataclass(frozen=True, eq=False)
class _Shot:
    """One shot of a tape, as a `Measurement`. What is found out about it goes when it goes."""

    target: Target
    task: Task
    #: Its place in its batch, which tells equal circuits apart in a journal.
    place: int
    queries = 1
    extra_wires = 0

    def law(self, angle: Any) -> Any:
        raise TypeError("Only a device knows the law of a tape.")

    def stored(self) -> Line:
        return self._form

    @cached_property
    def gate_counts(self) -> tuple[int, int]:
        return self.target.gate_counts(self.task)

    @cached_property
    def duration(self) -> float | None:
        return self.target.duration(self.task)

    @cached_property
    def _form(self) -> Line:
        tape, layout = self.task[:2]
        read = tape.measurements[0].wires.labels
        digest = hashlib.sha256(repr((self.place, layout, read)).encode())
        for gate in tape.operations:
            digest.update(repr((gate.name, gate.wires.labels, gate.hyperparameters)).encode())
            for array in qml.math.unwrap(gate.data):
                digest.update(rounded_bytes(array))
        qubits = list(layout) if all(type(wire) is int for wire in layout) else []
        where = {"wires": int(width_of(tape)), "qubits": qubits}
        return {"kind": "Tape", "digest": digest.hexdigest()[:32], **where}


class _ShotBackend(Backend):
    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self._target, self._rng = target, rng
        # Spreading a circuit over its job would only make a local simulator slower.
        interleaves = target.local or target.interleaves
        self._rules = JobRules(
            target.limits, target.driver.equal_shots, not target.local, interleaves
        )
        #: Stands in for a journal's circuit, of which only the digest is known, to price it anew.
        self.latest: Any = None

    def terms(self, arm: int) -> JobRules:
        return self._rules

    def gate_counts(self, arm: int, shot: Any) -> tuple[int, int]:
        return (shot if isinstance(shot, _Shot) else self.latest).gate_counts

    def duration(self, arm: int, shot: Any) -> float | None:
        return (shot if isinstance(shot, _Shot) else self.latest).duration

    def refusal(self, arm: int, measurement: Any) -> str | None:
        most = self._target.limits.gates
        if most and (gates := sum(measurement.gate_counts)) > most:
            return (
                f"One circuit would have {gates:,} gates, and {self._target.name} takes {most:,}. "
                "Use a smaller circuit."
            )
        return None

    def run(self, circuits: Sequence[Request]) -> Sequence[Counts]:
        return self.prepare(circuits).send(Dispatch()).results()

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        target, compiled = self._target, self._compiled(circuits)
        return PreparedJob(
            lambda dispatch: _counted(target.send(compiled, self._rng, dispatch), circuits),
            lambda: target.quote(compiled),
        )

    def fetch(self, job_id: str, circuits: Sequence[Request]) -> SentJob[Counts]:
        return _counted(self._target.fetch(job_id, self._compiled(circuits)), circuits)

    def _compiled(self, circuits: Sequence[Any]) -> Any:
        tasks = []
        for _, shot, shots in circuits:
            tape = shot.task.tape
            # Probabilities are quicker, but only counts tell how many shots a provider returned.
            kind = qml.probs if self._target.local else qml.counts
            with qml.QueuingManager.stop_recording():
                readout = kind(wires=tape.measurements[0].wires)
            tasks.append(shot.task._replace(tape=tape.copy(measurements=[readout], shots=shots)))
        return self._target.compile(tasks)


class _Relay(qml.devices.Device):
    """Lets a QNode send its circuits through a runner."""

    def __init__(self, runner: QNodeRunner, wires: int) -> None:
        super().__init__(wires=wires)
        self._runner = runner

    @property
    def name(self) -> str:
        return self._runner.target.name

    def preprocess_transforms(self, execution_config: Any = None) -> Any:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(qml.devices.preprocess.validate_device_wires, self.wires)
        plugin = self._runner.target.profile.plugin
        pipeline.add_transform(_unbatched, plugin in ("default.qubit", "lightning.qubit"))
        return pipeline

    def execute(self, circuits: Any, execution_config: Any = None) -> Any:
        return tuple(self._runner.execute(circuits))


@qml.transform
def _unbatched(tape: QuantumScript, takes_batches: bool) -> Any:
    """One tape for each entry of a batch of parameters, since each is charged for its shots."""
    if takes_batches and not tape.shots:
        return [tape], _only
    return qml.transforms.broadcast_expand(tape)


def _read_out(tape: QuantumScript) -> QuantumScript:
    first, *others = tape.measurements
    if others or not isinstance(first, qml.measurements.ProbabilityMP) or first.obs is not None:
        raise InputError(
            "With shots, this QNode measures only one qml.probs(wires=...). For anything else, "
            "put its template in a QNode of your own."
        )
    return tape


def _counted(job: SentJob, circuits: Sequence[Request]) -> SentJob[Counts]:
    def counts(result: Any, shots: int) -> Counts:
        if isinstance(result, dict):
            return counts_of(result)
        return tallied(np.rint(np.asarray(result, dtype=float) * shots).astype(int))

    def results() -> list[Counts]:
        pairs = zip(job.results(), circuits, strict=True)
        return [counts(result, circuit.shots) for result, circuit in pairs]

    return job._replace(results=results)


def _law(tape: QuantumScript, counts: Counts) -> np.ndarray:
    law = np.zeros(2 ** len(tape.measurements[0].wires))
    law[list(counts)] = list(counts.values())
    return law / law.sum()


def _only(results: Sequence[Any]) -> Any:
    return results[0]
