"""A user's circuit, and what counts as success."""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, cast

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, ProbabilityMP
from pennylane.pauli import PauliSentence

from qlearn.arms.sources import Mixture, Sampler
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.bands import table_of
from qlearn.base.errors import InputError
from qlearn.base.foreign import is_a
from qlearn.base.gradients import is_traced
from qlearn.base.io.tables import read_text
from qlearn.base.rewards import PauliSum, RewardTable
from qlearn.circuits import dynamic, observables, outcomes
from qlearn.circuits.block_encoding import added_wires, hadamard_test
from qlearn.circuits.circuit import Circuit
from qlearn.circuits.observables import Eigenbasis
from qlearn.circuits.original import Original
from qlearn.circuits.program import Program, program_of
from qlearn.circuits.qasm import read_qasm
from qlearn.circuits.recording import Recording, record
from qlearn.circuits.tensors import real
from qlearn.circuits.unitary import no_inverse
from qlearn.execution.allowance import Funds, TariffLike

if TYPE_CHECKING:
    from qlearn.execution.qnodes import QNodeRunner

_IDLE = ("barrier", "delay", "id")
# With more, looking a shot up in the table is quicker than adding up its terms.
_MOST_DIAGONAL_TERMS = 2000


class Oracle:
    """A circuit A that starts from |0…0⟩, with a notion of success.

    It may have resets, mid-circuit measurements, feed-forward and channels. It then has no inverse,
    and takes only plain runs.

    Args:
        circuit: A quantum function of no arguments, an Operator, a tape, a QNode or a Qiskit
            `QuantumCircuit`. Bits are read in the basis of its final measurement. A QNode on a
            device that is not ideal runs on that device.
        flag: Success is that this wire reads 1. For a `QuantumCircuit` that measures, it is a
            classical bit. Here and in `wires`, "m0", "m1", … name the bits of `qml.measure`.
        good: Success is one of these outcomes, first wire or classical bit leftmost.
        reward: In place of success, the mean is that of a Hermitian observable, or of a function
            of the tuple of measured bits. By default, the observable of a final `qml.expval`.
        wires: The wires that `good` or `reward` reads, in order. By default those that the circuit
            measures; otherwise all, numbers in rising order and other labels as first used.
        reward_range: The lowest and highest reward. By default, those over all outcomes; for an
            observable that is not diagonal or is wide, its constant ± its coefficients' magnitudes.
        device: Where this oracle runs, in place of the call's device or the QNode's.

    Raises:
        InputError: The circuit cannot be read, or what counts as success is missing or
            does not fit its wires.

    >>> def bell():
    ...     qml.Hadamard("a")
    ...     qml.CNOT(["a", "b"])
    >>> oracle = qlearn.Oracle(bell, good=["11"])
    >>> oracle.qnode("default.qubit")().round(3).tolist()
    [0.5, 0.0, 0.0, 0.5]
    """

    #: What it is, if not one circuit.
    source: Sampler | Mixture | None = None

    def __init__(
        self,
        circuit: Any,
        flag: Any = None,
        good: Any = None,
        wires: Any = None,
        *,
        reward: Any = None,
        reward_range: tuple[float, float] | None = None,
        device: Any = None,
    ) -> None:
        program = as_program(circuit)
        recording = record(program.tape if program else circuit)
        is_own_reward = flag is None and good is None and reward is None
        if is_own_reward:
            reward = _expected_observable(recording)
        if sum(option is not None for option in (flag, good, reward)) != 1:
            raise InputError(
                "Say what counts as success, with one of flag=, good= and reward= in "
                "qlearn.Oracle. A circuit that returns one qml.expval needs none of them."
            )
        if reward is None and reward_range is not None:
            raise InputError("reward_range goes with reward=. Leave it out.")
        if isinstance(reward, qml.operation.Operator):
            # Inside a QNode, it is not also a gate of the circuit.
            qml.QueuingManager.remove(reward)
        terms, named = observables.read_observable(reward) or (None, [])
        stated = None if wires is None else checks.distinct_wires(wires)
        if names := recording.named_bits:
            flag = names.get(flag, flag) if isinstance(flag, str) else flag
            stated = stated and checks.distinct_wires([names.get(wire, wire) for wire in stated])
            named = [names.get(wire, wire) for wire in named]
            terms = terms and _on_named_bits(terms, names)
        is_classical = dynamic.is_bit if recording.is_dynamic else lambda _: False
        if any(map(is_classical, named)):
            stated = stated or named
            reward, terms = _as_function(terms, stated), None
        wires = stated or named or None
        observables.check_wires(named, wires or ())
        if not is_own_reward:
            recording.check_not_moved([flag, *(wires or ())])
        if isinstance(terms, Eigenbasis):
            wires = terms.wires
        if program and terms is not None and wires:
            size = getattr(reward, "num_qubits", None)
            if size and isinstance(terms, PauliSentence):
                program.numbering.check_one_layout(terms, size, stated)
            qubits = program.numbering.of_observable(wires, size)
            terms, wires = terms.map_wires(dict(zip(wires, qubits, strict=True))), qubits
        elif program:
            reads_bits = (
                program.numbering.is_dynamic and program.numbering.bits_in_use and not wires
            )
            (wires, good), flag = program.readout(flag, good, wires), None
            if reads_bits and terms is None and callable(reward):
                reward = program.numbering.on_all_bits(reward, wires)
        read, orders = list(wires or recording.orders.default), recording.orders
        is_unstated = not wires and flag is None and terms is None
        if is_unstated:
            if not read:
                raise InputError(
                    "The circuit measures and returns no bits, so its outcomes could be those of "
                    "its wires or of its measurements. Say which with wires=, where 'm0' is the "
                    "first qml.measure."
                )
            good = None if good is None else outcomes.bit_strings(good)
            read = orders.of(good, reward)
        is_guessed = is_unstated and not recording.measured and read not in orders.returned
        # In one order whatever the reward, so that arms on one state can share their shots.
        idle = sorted(read, key=str) if _is_encoded(terms, read) else read
        bits = [label for label in [flag, *read] if is_classical(label)]
        if not {*bits} <= {
            each.bit for each in dynamic.nested(recording.gates) if hasattr(each, "bit")
        }:
            raise InputError("The circuit has no negative wires. Name a measurement as 'm0'.")
        labels = list(dict.fromkeys(recording.wires + [wire for wire in idle if wire not in bits]))
        if not labels:
            raise InputError("The circuit has no gates and no wires. Apply gates in the function.")
        #: The wires that are read, if nothing but the order of the gates decided their order.
        self.guessed_order = tuple(read) if is_guessed else ()
        if flag is not None:
            if wires and flag not in wires:
                raise InputError(f"The flag {flag!r} is not among wires={wires}. Leave wires out.")
            if flag not in labels + bits:
                raise InputError(f"The flag {flag!r} is not a wire of the circuit: {labels}.")
            read, good = [flag], ["1"]
        basis = recording.basis(read) if terms is None else _basis(terms, recording, read)
        gates = [*recording.gates, *basis]
        # A wire that is neither touched nor read would only double the state.
        used = {*read, *(wire for gate in gates for wire in gate.wires)}
        if program:
            used |= {qubit for gate, on in program.steps if gate.name not in _IDLE for qubit in on}
        labels = [label for label in labels if label in used]

        places = {label: place for place, label in enumerate(labels)} | {bit: bit for bit in bits}
        with qml.QueuingManager.stop_recording():
            #: The gates and measured wires, before any reward is turned into a flag.
            self.plain = Circuit(
                tuple(gate.map_wires(places) for gate in gates),
                len(labels),
                tuple(places[label] for label in read),
                () if good is None else outcomes.good_outcomes(good, read),
            )
            self.original = Original(
                tuple(labels),
                tuple(recording.as_written(used)),
                tuple(basis),
                None if program else recording.measurement_within(used),
                program,
            )
        #: Why it cannot run backwards, or None if it can.
        self.why_irreversible = f"it has {self.plain.needs[0]}" if self.plain.needs else None
        #: What a shot is worth, for the methods that keep each shot's value.
        self.observable: PauliSum | RewardTable | None = None
        #: The reward of each outcome, unless it is an observable that needs a block encoding.
        self.rewards: Floats | None = None
        self.reward_range: tuple[float, float] | None = None
        if reward is not None:
            self.observable, self.rewards = _values(reward, terms, self.plain, labels)
            self.reward_range = outcomes.range_of(self._extremes, reward_range)
        added = added_wires(self.encoded) if self.encoded else int(reward is not None)
        #: Every wire, with those that turn a reward into a flag.
        self.wires = _with_added(labels, added)
        #: A QNode's device that is not ideal. No call may move the oracle off it.
        self.qnode_device = _noisy_device(recording.devices) if device is None else None
        self.device = self.qnode_device if device is None else device

    @classmethod
    def bernoulli(cls, mean: float, device: Any = None) -> "Oracle":
        """The one-qubit oracle |0⟩ → √(1 − μ) |0⟩ + √μ |1⟩, on whichever qubit suits the device."""
        if is_traced(mean) or qml.math.get_interface(mean) == "torch":
            turn = 2 * qml.math.arcsin(qml.math.sqrt(real("A mean", mean, 0, 1)))
        else:
            mean = checks.number("A mean", mean, 0, 1)
            turn = 2 * math.atan2(math.sqrt(mean), math.sqrt(1 - mean))
        return cls(qml.RY(turn, 0), flag=0, device=device).unlabelled()

    @classmethod
    def from_qasm(
        cls,
        text: str | PathLike[str],
        good: Any = None,
        flag: int | None = None,
        *,
        wires: Any = None,
        reward: Any = None,
        reward_range: tuple[float, float] | None = None,
        device: Any = None,
    ) -> "Oracle":
        """An oracle from OpenQASM 2 or 3, as text or as a `Path` with its includes beside it.

        If the program measures, `good` and `flag` are its classical bits, bit 0 first. Otherwise
        they are its qubits. The other arguments are those of `Oracle`.
        """
        folder = None
        if isinstance(text, PathLike):
            text, folder = read_text(text), Path(text).parent
        program = read_qasm(text, folder)
        return cls(
            program, flag, good, wires, reward=reward, reward_range=reward_range, device=device
        )

    @staticmethod
    def from_sampler(
        function: Callable[[int, np.random.Generator], Any],
        reward_range: tuple[float, float] = (0, 1),
        *,
        name: str | None = None,
    ) -> "Oracle":
        """An oracle whose mean is that of the values which a function returns.

        Args:
            function: `function(shots, rng)` returns that many independent values, or booleans.
            reward_range: The lowest and the highest value that it can ever return.
            name: What a journal knows it by. By default, its code and all that the code refers to.

        >>> noisy = qlearn.Oracle.from_sampler(lambda shots, rng: rng.beta(30, 70, shots))
        >>> round(qlearn.estimate(noisy, epsilon=0.01, seed=1).value, 1)
        0.3
        """
        return _DrawnOracle(Sampler(function, reward_range, name))

    @staticmethod
    def mixture(oracles: Iterable[Any], weights: Any = None) -> "Oracle":
        """An oracle that runs one of `oracles` in each shot, so that its mean is their average.

        Mixtures with the same weights are raced on the same draws, so list a data set's points in
        one order for all.

        Args:
            oracles: Oracles, circuits that return `qml.expval`, or means.
            weights: In proportion to the chance of each. By default, they are equal.

        >>> qlearn.Oracle.mixture([0.9, 0.5, 0.7], weights=[2, 1, 1])
        <Oracle of a mixture of 3 circuits>
        """
        if isinstance(oracles, Mapping | str | set) or not isinstance(oracles, Iterable):
            raise InputError(f"A mixture takes a list of oracles, not a {type(oracles).__name__}.")
        members = [Oracle(each) if callable(each) else each for each in oracles]
        return _DrawnOracle(Mixture(members, weights))

    def with_success_as_reward(self) -> "Oracle":
        """The same oracle, with a reward of 1 for a success and 0 for a failure."""
        other, measured, good = copy.copy(self), self.plain.measured, set(self.plain.good)
        other.rewards = outcomes.reward_table(
            lambda bits: int("".join(map(str, bits)), 2) in good, measured
        )
        other.observable, other.reward_range = RewardTable(measured, other.rewards), (0.0, 1.0)
        other.wires = _with_added(list(self.original.labels), 1)
        return other

    def unlabelled(self) -> "Oracle":
        """The same oracle, free to run on any of a device's wires."""
        free = copy.copy(self)
        vars(free).pop("state", None)
        free.original = replace(self.original, is_unlabelled=True)
        return free

    def with_observable(self, terms: PauliSum, reward_range: tuple[float, float]) -> "Oracle":
        """The same state, with a reward whose words have a letter for each wire of `plain`."""
        other = copy.copy(self)
        vars(other)["state"] = self.state
        other.observable, other.rewards, other.reward_range = terms, None, reward_range
        other.wires = _with_added(list(self.original.labels), added_wires(terms))
        return other

    def device_for(self, named: Any) -> Any:
        """Where it runs in a call that names this device, or None."""
        if self.qnode_device is not None and named is not None and named is not self.qnode_device:
            raise InputError(
                f"The QNode runs on {self.qnode_device.name}, which is not ideal, and the call "
                "names another device. Leave out device=; or, to run its gates elsewhere, make the "
                "oracle from qnode.func."
            )
        return named if self.device is None else self.device

    @property
    def encoded(self) -> PauliSum | None:
        """The observable, if it takes a block encoding to turn it into a chance of success."""
        is_encoded = isinstance(self.observable, PauliSum) and self.rewards is None
        return cast(PauliSum, self.observable) if is_encoded else None

    @property
    def _extremes(self) -> Floats:
        if terms := self.encoded:
            return terms.constant + np.array([-terms.norm, terms.norm])
        return cast(Floats, self.rewards)

    @cached_property
    def state(self) -> Hashable:
        """Equal for oracles that prepare one state in one way, whatever they read of it."""
        original = self.original
        gates = replace(self.plain, measured=(), good=()).fingerprint
        return gates, original.labels, original.is_unlabelled, repr(original.outline)

    def chances(self, scale: tuple[float, float] | None = None) -> Floats | None:
        """Each outcome's reward as a share of `scale`: its chance to count as a success."""
        if self.rewards is None or self.reward_range is None:
            return None
        low, high = scale or self.reward_range
        return np.clip((self.rewards - low) / (high - low), 0, 1)

    def standard(self, scale: tuple[float, float] | None = None) -> Circuit:
        """`flagged`, for whatever will run it backwards too."""
        if self.why_irreversible:
            raise no_inverse(self.why_irreversible)
        return self.flagged(scale)

    @qml.QueuingManager.stop_recording()
    def flagged(self, scale: tuple[float, float] | None = None) -> Circuit:
        """The oracle as a circuit with good outcomes. A reward turns an extra flag qubit."""
        plain, chances = self.plain, self.chances(scale)
        if self.encoded and self.reward_range:
            return hadamard_test(plain, self.encoded, scale or self.reward_range)
        if chances is None:
            return plain
        turns = 2 * np.arcsin(np.sqrt(chances))
        marking = qml.SelectPauliRot(turns, plain.measured, plain.width, rot_axis="Y")
        gates = (*plain.gates, *record(marking).gates)
        return replace(
            plain, gates=gates, width=plain.width + 1, measured=(plain.width,), good=(1,)
        )

    def qnode(
        self,
        device: Any = None,
        steps: int = 0,
        shots: int | None = None,
        *,
        budget: int | None = None,
        tariff: TariffLike = None,
        max_cost: float | None = None,
    ) -> qml.QNode:
        """The oracle and `steps` Grover steps, as a QNode that gives the measured wires' law.

        `device` is by default the oracle's own, or else default.qubit. Over all its calls, `budget`
        is the most shots, and `max_cost` the most to pay by `tariff` or the device's own prices. A
        device not known to be local needs one of the two.
        """
        from qlearn.templates.grover import GroverIterate

        steps = checks.count("steps", steps, low=0)
        circuit = self.standard()

        def amplified() -> Any:
            for gate in circuit.gates:
                qml.apply(gate)
            for _ in range(steps):
                GroverIterate(circuit)
            return qml.probs(wires=circuit.measured)

        runner = self.placed_on(device, np.random.default_rng(), Funds(budget, tariff, max_cost))
        return runner.qnode(amplified, circuit.width, shots, "parameter-shift")

    def placed_on(self, device: Any, rng: np.random.Generator, funds: Funds) -> "QNodeRunner":
        """What runs this oracle's QNodes, on the device's wires that suit it."""
        from qlearn.backends.drivers.driver import Task
        from qlearn.execution.qnodes import QNodeRunner

        own = self.device_for(device)
        device = next(each for each in (device, own, "default.qubit") if each is not None)
        runner = QNodeRunner(device, rng, funds)
        with qml.QueuingManager.stop_recording():
            readout = qml.counts(wires=self.plain.measured)
        plain = qml.tape.QuantumScript(self.plain.gates, [readout], shots=1)
        runner.layout = runner.target.layout(Task(plain, (), self.original))
        return runner

    def __repr__(self) -> str:
        return f"<Oracle of {len(self.plain.gates)} gates on wires {list(self.wires)}>"


class _DrawnOracle(Oracle):
    """Has a reward for each level of its source's grid, and no gates."""

    def __init__(self, source: Sampler | Mixture) -> None:
        self.source, self.why_irreversible = source, source.why_irreversible
        low, high = self.reward_range = source.reward_range
        self.rewards = np.linspace(low, high, 2**source.bits)
        self.observable = RewardTable(tuple(range(source.bits)), self.rewards)
        self.guessed_order, self.qnode_device, self.device = (), None, None

    def __getattr__(self, name: str) -> NoReturn:
        if name in ("plain", "wires"):
            raise no_inverse(str(self.why_irreversible))
        raise AttributeError(name)

    def __repr__(self) -> str:
        return f"<Oracle of {self.source}>"


def as_program(circuit: Any) -> Program | None:
    """None unless it comes from Qiskit, which is not imported to find that out."""
    if is_a(circuit, "QuantumCircuit"):
        return program_of(circuit)
    return circuit if isinstance(circuit, Program) else None


def _expected_observable(recording: Recording) -> Any:
    finals = recording.measurements
    return finals[0].obs if len(finals) == 1 and isinstance(finals[0], ExpectationMP) else None


def _is_encoded(terms: Any, read: list[Any]) -> bool:
    """Whether the reward is an observable whose values cannot be listed by the bits."""
    if not isinstance(terms, PauliSentence):
        return False
    is_diagonal = all(letter == "Z" for word in terms for letter in word.values())
    return not is_diagonal or len(read) > outcomes.MAX_REWARD_WIRES


def _values(
    reward: Any, terms: Any, plain: Circuit, labels: list[Any]
) -> tuple[PauliSum | RewardTable, Floats | None]:
    """What a shot is worth, and the reward of each outcome if those can be listed."""
    read = [wire if wire < 0 else labels[wire] for wire in plain.measured]
    if not isinstance(terms, PauliSentence):
        table = outcomes.reward_table(reward, read) if terms is None else terms.values
        return RewardTable(plain.measured, table), table
    total = observables.pauli_sum(terms, labels)
    if _is_encoded(terms, read):
        return total, None
    table = table_of(total, plain.measured).values
    is_long = len(total.words) > _MOST_DIAGONAL_TERMS
    return RewardTable(plain.measured, table) if is_long else total, table


def _basis(terms: Any, recording: Recording, read: list[Any]) -> list[Any]:
    """An observable is read from the state, in place of any that the circuit returns."""
    reads_bits = any(isinstance(each, ProbabilityMP) for each in recording.measurements)
    if reads_bits and recording.basis(read):
        raise InputError(
            "The circuit ends with a change of basis, so the reward may be an observable of the "
            "state before it or of the bits after it. Remove op= from qml.probs, or give the "
            "reward as a function of the bits."
        )
    if isinstance(terms, Eigenbasis):
        return [*recording.collapses(terms.wires), *terms.gates]
    return recording.collapses(wire for word in terms for wire in word if word[wire] != "Z")


def _on_named_bits(terms: Any, names: dict[str, Any]) -> Any:
    if names.keys().isdisjoint(terms.wires):
        return terms
    _check_diagonal(terms)
    labels = {wire: names.get(wire, wire) for wire in terms.wires}
    checks.distinct_wires(labels.values())
    return terms.map_wires(labels)


def _as_function(terms: Any, read: list[Any]) -> Callable[[Any], float]:
    """An observable on classical bits, as a function of the tuple of those in `read`."""
    _check_diagonal(terms)
    observables.check_wires(list(terms.wires), read)
    table = table_of(observables.pauli_sum(terms, read), tuple(range(len(read)))).values
    return lambda bits: table[int("".join(map(str, bits)), 2)]


def _check_diagonal(terms: Any) -> None:
    if not isinstance(terms, PauliSentence) or _is_encoded(terms, list(terms.wires)):
        raise InputError(
            "An observable that reads a measured bit can only have Z terms, on up to "
            f"{outcomes.MAX_REWARD_WIRES} wires and bits. Rotate the wires in the circuit."
        )


def _noisy_device(devices: list[Any]) -> Any:
    from qlearn.backends.drivers.ready import is_ideal

    noisy = [each for each in {id(each): each for each in devices}.values() if not is_ideal(each)]
    if len(noisy) > 1:
        raise InputError(
            "The circuit calls QNodes on several devices that are not ideal. Say where it runs, "
            "with device=."
        )
    return noisy[0] if noisy else None


def _with_added(labels: list[Any], added: int) -> qml.wires.Wires:
    spare = ("reward" + "'" * primes for primes in count())
    return qml.wires.Wires(
        [*labels, *islice((each for each in spare if each not in labels), added)]
    )
