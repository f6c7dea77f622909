"""Which qubits `good`, `flag` and `wires` mean in a circuit with classical bits or a layout."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pennylane.pauli import PauliSentence

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.circuits.outcomes import bit_strings

#: The qubits that are read, in order, and the good outcomes as bit strings over them.
Readout = tuple[list[int], list[str] | None]


class Reading(NamedTuple):
    """One way to number things: the qubit at each place, or None for a bit never written."""

    name: str
    qubits: Sequence[int | None]

    def __str__(self) -> str:
        shown = [
            "never written" if at is None else f"qubit {at}" if at >= 0 else "measured earlier"
            for at in self.qubits
        ]
        return f"{self.name} ({', '.join(shown[:8])}{', …' * (len(shown) > 8)})"


@dataclass(frozen=True)
class Numbering:
    width: int
    #: For each classical bit, the qubit that is last measured into it. If that measurement is not
    #: final, the bit's own label.
    bits: tuple[int | None, ...]
    #: The same without the registers that are never written.
    bits_in_use: tuple[int | None, ...]
    #: The qubits that a gate or a measurement acts on.
    active: frozenset[int]
    #: The qubits that gates act on after a measurement, so that they have two values.
    disturbed: frozenset[int]
    #: Where each virtual qubit of a transpiled circuit ends.
    virtual: tuple[int, ...] | None
    #: Whether the qubits are written `$n`, and not declared.
    is_physical: bool
    #: Whether a qubit may differ from the bit that it was measured into. Bits then come first.
    is_dynamic: bool = False

    def on_all_bits(self, reward: Callable[..., Any], read: Sequence[int]) -> Callable[..., Any]:
        """A function of all classical bits, as one of those that are written. The rest read 0."""

        def of_written(values: Sequence[int]) -> Any:
            known: dict[Any, int] = dict(zip(read, values, strict=True))
            return reward(tuple(known.get(label, 0) for label in self.bits))

        return of_written

    def readout(self, flag: Any, good: Any, wires: Any) -> Readout:
        outcomes = None if good is None else bit_strings(good)
        if flag is not None:
            flag, outcomes = checks.count("flag", flag, low=0), ["1"]
        if wires is not None:
            readings = self._of_wires(wires, flag)
        elif flag is not None:
            readings = self._of_flag(flag)
        elif outcomes is not None:
            readings = self._of_string(len(outcomes[0]))
        else:
            readings = self._of_reward()
        if outcomes and len(outcomes[0]) != len(readings[0].qubits):
            raise _wrong_length(len(outcomes[0]), readings)

        first, *others = readings
        asked = "wires" if wires is not None else "flag" if flag is not None else "good"
        for other in others:
            if self._event(first, outcomes) != self._event(other, outcomes):
                raise InputError(
                    f"{asked if outcomes or wires is not None else 'reward'} could mean {first} or "
                    f"{other}. {self._remedy()}"
                )
        if outcomes is None:
            return [qubit for qubit in first.qubits if qubit is not None], None
        return _over_qubits(first, outcomes)

    def check_one_layout(self, terms: PauliSentence, size: int, wires: list[Any] | None) -> None:
        """On a device with no spare qubit, `apply_layout` leaves no trace in an observable."""
        virtual = self.virtual or ()
        if size != len(virtual) or size != self.width or wires == list(range(size)):
            return
        if terms.map_wires(dict(enumerate(virtual))) != terms:
            named = sorted(terms.wires)
            raise InputError(
                "The circuit is transpiled, so the observable could be on "
                f"{Reading('the physical qubits', named)} or on "
                f"{Reading('the virtual qubits', [virtual[at] for at in named])}. Give it as it "
                f"is after apply_layout(circuit.layout), and say so with wires=range({size})."
            )

    def of_observable(self, wires: Sequence[Any], size: int | None) -> list[int]:
        """The qubits that an observable's wires mean. `size` is a `SparsePauliOp`'s qubits."""
        places = [checks.count("A wire", wire, 0, self.width - 1) for wire in wires]
        virtual = self.virtual or ()
        if size is None:
            could_be_virtual = places and max(places) < len(virtual)
            if could_be_virtual and places != [virtual[place] for place in places]:
                raise InputError(
                    "The circuit is transpiled, so the observable's wires could mean its virtual "
                    "or its physical qubits. Give a SparsePauliOp, whose size tells, or the "
                    "circuit as it was before."
                )
        # As for Qiskit's Estimator, one that is as wide as the circuit is on the physical qubits.
        elif size == len(virtual) < self.width:
            places = [virtual[place] for place in places]
        elif size != self.width:
            fits = f"{self.width}, or its {len(virtual)} virtual ones" if virtual else self.width
            raise InputError(f"The observable has {size} qubits. Give it the circuit's {fits}.")
        self._undisturbed([Reading("the qubits", places)])
        return places

    def _of_wires(self, wires: Any, flag: int | None) -> list[Reading]:
        listed = checks.one_or_more(wires)
        places = [checks.count("A wire", wire, 0, self.width - 1) for wire in listed]
        checks.distinct_wires(places)
        if flag is not None and flag not in places:
            raise InputError(f"The flag {flag} is not among the wires {places}. Leave wires out.")
        places = places if flag is None else [flag]
        readings = [Reading("the physical qubits" if self.virtual else "the qubits", places)]
        if self.virtual and not self.bits_in_use and max(places) < len(self.virtual):
            readings.append(Reading("the virtual qubits", [self.virtual[at] for at in places]))
        return self._undisturbed(readings)

    def _of_flag(self, flag: int) -> list[Reading]:
        def at_flag(readings: Iterable[Reading]) -> list[Reading]:
            return [
                Reading(f"number {flag} of {name}", [qubits[flag]])
                for name, qubits in readings
                if flag < len(qubits)
            ]

        bits = at_flag(self._bit_readings(self.bits_in_use))
        if bits and bits[0].qubits != [None]:
            return bits
        qubits = at_flag(self._qubit_readings())
        if self.is_physical and qubits:
            # The numbers of `$n` are plain, unless they name a qubit that the file does not.
            if flag in self.active:
                qubits = qubits[:1]
            elif len(qubits) == 1 and not bits:
                raise InputError(
                    f"flag could mean the qubit ${flag}, which the program never uses, or number "
                    f"{flag} of its {len(self.active)} qubits, counted from 0. {self._remedy()}"
                )
        if not bits and not qubits:
            raise InputError(
                f"The flag {flag} is past the circuit's {len(self.bits)} classical bits and "
                f"{self.width} qubits. Both are counted from 0."
            )
        return bits + qubits if bits else self._undisturbed(qubits)

    def _of_string(self, length: int) -> list[Reading]:
        bit_readings, qubit_readings = self._bit_readings(self._written()), self._qubit_readings()
        bits = [reading for reading in bit_readings if len(reading.qubits) == length]
        qubits = [reading for reading in qubit_readings if len(reading.qubits) == length]
        if (length == len(self.bits) and self._is_one_to_one()) or (bits and self.is_dynamic):
            return bits[:1]
        if not bits and not qubits:
            raise _wrong_length(length, bit_readings + qubit_readings)
        return bits + qubits if bits else self._undisturbed(qubits)

    def _of_reward(self) -> list[Reading]:
        if self._is_one_to_one() or (self.is_dynamic and self.bits_in_use):
            return self._bit_readings(self.bits)[:1]
        qubits = self._qubit_readings()
        if self.virtual and len(self.virtual) < self.width:
            qubits = qubits[1:]
        return self._bit_readings(self._written())[1:] + qubits

    def _bit_readings(self, written: Sequence[int | None]) -> list[Reading]:
        if not self.bits_in_use:
            return []
        return [Reading("the classical bits", self.bits), Reading("the bits in use", written)]

    def _qubit_readings(self) -> list[Reading]:
        if self.virtual:
            other = Reading("the virtual qubits", self.virtual)
        elif self.is_physical:
            other = Reading("the qubits in use", sorted(self.active))
        else:
            return [Reading("the qubits", range(self.width))]
        return [Reading("the physical qubits", range(self.width)), other]

    def _written(self) -> list[int]:
        return [qubit for qubit in self.bits if qubit is not None]

    def _is_one_to_one(self) -> bool:
        return 0 < len(self.bits) == len(set(self._written()))

    def _undisturbed(self, readings: list[Reading]) -> list[Reading]:
        if late := sorted(self.disturbed.intersection(readings[0].qubits)):
            raise InputError(
                f"Gates act on qubit {late[0]} after a measurement, so it could mean its value "
                "before them or after them. Read the classical bits, or remove those gates."
            )
        return readings

    def _event(self, reading: Reading, outcomes: list[str] | None) -> object:
        """Equal for two readings under which the same runs succeed."""
        if outcomes is None:
            return list(reading.qubits)
        return {
            frozenset(
                (qubit if qubit in self.active else None, bit)
                for qubit, bit in zip(reading.qubits, outcome, strict=True)
                if qubit in self.active or bit == "1"
            )
            for outcome in outcomes
        }

    def _remedy(self) -> str:
        measure = "easure just the qubits that count, each into a bit of its own"
        if self.virtual and not self.bits_in_use:
            return f"M{measure}, before you transpile."
        return f"Name the qubits with wires=, or m{measure}, and declare no other bits."


def _over_qubits(reading: Reading, outcomes: list[str]) -> Readout:
    """The outcomes without the bits that are never written, or that repeat a qubit."""
    qubits = [qubit for qubit in dict.fromkeys(reading.qubits) if qubit is not None]
    strings = []
    for outcome in outcomes:
        values = dict(zip(reading.qubits, outcome, strict=True)) | {None: "0"}
        if "".join(values[qubit] for qubit in reading.qubits) != outcome:
            raise InputError(
                f"The outcome '{outcome}' cannot occur on {reading}: a bit that is never written "
                "reads 0, and two bits of one qubit read alike. Leave it out."
            )
        strings.append("".join(values[qubit] for qubit in qubits))
    return qubits, strings


def _wrong_length(length: int, readings: list[Reading]) -> InputError:
    sizes = {len(reading.qubits): reading.name for reading in reversed(readings)}
    fits = " or ".join(f"{size} for {name}" for size, name in reversed(sizes.items()))
    return InputError(f"An outcome has {length} bits. Give {fits}, number 0 leftmost.")
