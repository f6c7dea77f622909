"""The circuits of a `Race` as its user knows them: their keys, their tapes and their counts."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from qlearn.arms.arm_set import ArmSet, as_arm_set
from qlearn.arms.oracle_arms import MeanArm
from qlearn.backends.backend import Backend, JobRules
from qlearn.backends.drawing import DrawnArm
from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.io.logs import to_json
from qlearn.base.measurements import Amplified, Counts, Measurement, Request, stored_form
from qlearn.base.text import counted, listed
from qlearn.questions.session import Setup

if TYPE_CHECKING:
    from pennylane.tape import QuantumScript

    from qlearn.arms.oracle import Oracle

#: In a larger job, rounding would begin to show in the e-values.
MOST_SHOTS = 10**11

#: The circuits of one job, each with the shots that came back, and their outcomes.
Told = list[tuple[Request, Counts]]
#: Whose convention the readings follow, if the user says so.
BitOrder = Literal["pennylane", "qiskit"] | None


class UsersJobs(Backend):
    """Stands for wherever the user runs the circuits. It lets a handle give prices."""

    def __init__(self, setup: Setup) -> None:
        terms = {target: JobRules() for target in setup.distinct}
        self._terms = [terms[target] for target in setup.targets]

    def terms(self, arm: int) -> JobRules:
        return self._terms[arm] if self._terms else super().terms(arm)

    def run(self, circuits: Sequence[Request]) -> Sequence[Counts]:
        raise TypeError("A race runs nothing itself.")


def names_or_oracles(arms: Any, reward_range: Any = None) -> tuple[Any, ArmSet]:
    """The arms as a list or a dict, and their set. A name gets an arm that is never run."""
    if isinstance(arms, str | bytes | set) or not isinstance(arms, Iterable):
        raise InputError(
            f'arms must be a list of names, such as ["a", "b"], or a dict of oracles, not {arms!r}.'
        )
    arms = dict(arms) if isinstance(arms, Mapping) else list(arms)
    given = arms.values() if isinstance(arms, dict) else arms
    if isinstance(arms, list) and arms and all(map(_is_name, given)):
        if len(set(arms)) < len(arms):
            raise InputError("Two arms have the same name. Give each its own.")
        names = [plain_name(name) for name in arms]
        if reward_range is None:
            return arms, ArmSet(names, [MeanArm(0.5)] * len(arms))
        from qlearn.arms.oracle import Oracle

        return arms, as_arm_set(
            dict.fromkeys(names, Oracle.from_sampler(lambda *_: (), reward_range))
        )
    if reward_range is not None:
        raise InputError("reward_range goes with a list of names. An oracle has its own.")
    if any(_is_name(arm) or isinstance(arm, list) for arm in given):
        raise InputError(
            "A race takes either names or oracles, and no means or counts. Give a list of names, "
            "and then the counts to tell()."
        )
    arm_set = as_arm_set(arms)
    if any(isinstance(arm, DrawnArm) or arm.weights is not None for arm in arm_set.arms):
        raise InputError(
            "A sampler or a mixture has no one circuit to hand out. Give names and reward_range=, "
            "and tell the values; or let best_arm run them."
        )
    if unfit := [name for name in arm_set.names if not _is_name(name)]:
        raise InputError(f"The name {unfit[0]!r} could not be saved. Use text, numbers or tuples.")
    return arms, arm_set


def has_circuits(arm_set: ArmSet) -> bool:
    return not any(isinstance(arm, MeanArm | DrawnArm) for arm in arm_set.arms)


def plain_name(name: Any) -> Any:
    """In Python's own types, also after JSON has turned a tuple into a list."""
    if isinstance(name, tuple | list):
        return tuple(map(plain_name, name))
    return name.item() if isinstance(name, np.generic) else name


class Circuits:
    """A plain run is known by its arm's name, and any other circuit by that name and a number."""

    def __init__(self, setup: Setup, requests: Sequence[Request]) -> None:
        self._setup, self._names = setup, setup.arm_set.names
        self.has_oracles = has_circuits(setup.arm_set)
        each_arm, seen = Counter(request.arm for request in requests), Counter[int]()
        numbered: dict[Hashable, Request] = {}
        plain: dict[Hashable, Request] = {}
        for request in requests:
            key = self._names[request.arm], seen[request.arm]
            numbered[key] = plain[key if each_arm[request.arm] > 1 else key[0]] = request
            seen[request.arm] += 1
        # The arm ("a", 0) would have the key of the arm "a"'s first circuit.
        self._requests = plain if len(plain) == len(numbered) else numbered
        self._keys = {request[:2]: key for key, request in self._requests.items()}

    def shots(self, requests: Sequence[Request]) -> dict[Hashable, int]:
        totals = Counter[Hashable]()
        for request in requests:
            totals[self._keys[request[:2]]] += request.shots
        return dict(totals)

    def requests(self, shots: Mapping[Hashable, int]) -> list[Request]:
        return [self._requests[key]._replace(shots=count) for key, count in shots.items()]

    def tape(self, key: Hashable, shots: int) -> "QuantumScript":
        """The circuit on its author's wires, and as the author wrote it."""
        from qlearn.backends.drivers.driver import on_wires
        from qlearn.circuits.dynamic import in_pennylane

        arm, measurement, _ = self._requests[key]
        raced = self._setup.arms[arm]
        original = raced.original
        assert original
        plain = len(raced.tape(raced.plain_run, 1, matrices=False).operations)
        tape = on_wires(raced.tape(measurement, shots, False), dict(enumerate(original.labels)))
        gates = [*original.gates, *original.basis, *tape.operations[plain:]]
        return in_pennylane(tape.copy(operations=gates))

    def read(self, counts: Any, order: BitOrder, rng: np.random.Generator) -> Told:
        """One job as the user told it, without the circuits that had no shots."""
        if not hasattr(counts, "items"):
            raise InputError(
                "Tell one job as a dict, such as {'a': (412, 500), 'b': (388, 500)}, not a "
                f"{type(counts).__name__}."
            )
        stated = order and checks.choice("bit_order", order, ("pennylane", "qiskit"))
        job = []
        for key, told in counts.items():
            if key not in self._requests:
                known = listed([repr(each) for each in self._requests])
                raise InputError(f"The race has no circuit {key!r}. It has {known}.")
            request = self._requests[key]
            arm = self._setup.arms[request.arm]
            if isinstance(arm, DrawnArm):
                outcomes = _levels(arm, key, told, rng)
            elif isinstance(told, Mapping) and self.has_oracles:
                readings = self._readings(key, told, stated or _evident_order(told))
                outcomes = arm.outcomes(request.measurement, readings, rng) if readings else {}
            else:
                outcomes = self._successes(key, told)
            if shots := checks.count(
                f"The shots of {key!r}", sum(outcomes.values()), 0, MOST_SHOTS
            ):
                job.append((request._replace(shots=shots), outcomes))
        if not job:
            raise InputError("The job has no shots. Tell the counts of at least one circuit.")
        return sorted(job, key=lambda each: each[0].arm)

    def stored(self, job: Told) -> list[Any]:
        return [
            [arm, stored_form(measurement), [[int(a), int(b)] for a, b in outcomes.items()]]
            for (arm, measurement, _), outcomes in job
        ]

    def restored(self, jobs: Iterable[list[Any]]) -> Iterable[Told]:
        known = {(each[0], to_json(stored_form(each[1]))): each for each in self._keys}
        for stored in jobs:
            job = []
            for arm, measurement, pairs in stored:
                if (circuit := known.get((arm, to_json(measurement)))) is None:
                    raise InputError(
                        "The saved race measured its arms in other circuits than this one would. "
                        "Load it with the release of qlearn that saved it."
                    )
                job.append((Request(*circuit, sum(count for _, count in pairs)), dict(pairs)))
            yield job

    def _successes(self, key: Hashable, told: Any) -> Counts:
        arm, measurement, _ = self._requests[key]
        if measurement != Amplified() or self._setup.arms[arm].scale:
            raise InputError(
                f"{key!r} has a reward, so each reading counts. Tell what qml.counts gives, such "
                "as {'00': 260, '11': 240}."
            )
        is_listed = isinstance(told, tuple | list) or (isinstance(told, np.ndarray) and told.ndim)
        if not is_listed or len(told) != 2:
            raise InputError(
                f"The counts of {key!r} must be (successes, shots), such as (412, 500), not "
                f"{told!r:.60}."
            )
        shots = checks.count(f"The shots of {key!r}", told[1], 0, MOST_SHOTS)
        successes = checks.count(
            f"The successes of {key!r}, in {shots:,} shots,", told[0], 0, shots
        )
        return {0: shots - successes, 1: successes}

    def _readings(self, key: Hashable, told: Mapping[Any, Any], order: str | None) -> Counts:
        """The counts by reading, whose bits are the tape's wires, the first most significant."""
        arm, measurement, _ = self._requests[key]
        wires = self._setup.arms[arm].tape(measurement, 1, False).measurements[0].wires
        oracle = self._setup.arms[arm].oracle  # type: ignore[attr-defined]
        layouts = {
            "pennylane": _Layout(len(wires), tuple(range(len(wires)))),
            "qiskit": _qiskit_layout(oracle, measurement, wires),
        }
        if not order and oracle.original.program and told:
            _check_one_meaning(key, str(next(iter(told))), oracle, *layouts.values())
        width, places = layouts[order or "pennylane"]
        if None in places:
            raise InputError(
                f"{key!r} reads a qubit that its circuit does not measure, so Qiskit's counts do "
                "not show it. Run the tape of race.circuits(), or tell (successes, shots)."
            )
        readings = Counter[int]()
        for reading, count in told.items():
            # Qiskit puts a space between registers.
            bits = reading.replace(" ", "") if isinstance(reading, str) else ""
            if len(bits) != width or set(bits) - {"0", "1"}:
                unit = "classical bit" if order == "qiskit" else "wire"
                raise InputError(
                    f"{key!r} is read on {counted(width, unit)}, so a reading looks "
                    f"like {'0' * width!r}, not {reading!r}. Tell the counts of its circuit as "
                    "they come."
                )
            if count := checks.count(f"The count of {reading!r} for {key!r}", count, 0, MOST_SHOTS):
                readings[int("".join(bits[place] for place in places), 2)] += count
        return dict(readings)


def _levels(arm: Any, key: Hashable, told: Any, rng: np.random.Generator) -> Counts:
    if isinstance(told, tuple) and len(told) == 2:
        raise InputError(
            f"The pair of {key!r} could be (successes, shots), and this race takes the value of "
            "each shot. Give those as a list or an array."
        )
    return arm.source.levels(told, f"The values of {key!r}", rng)


class _Layout(NamedTuple):
    """The length of a reading, and where it has each of the tape's wires, if anywhere."""

    width: int
    places: tuple[Any, ...]


def _evident_order(told: Mapping[Any, Any]) -> str | None:
    """`Result.get_counts` gives a class of Qiskit's, and `qml.counts` gives NumPy's strings."""
    if type(told).__module__.startswith("qiskit."):
        return "qiskit"
    return "pennylane" if all(isinstance(bits, np.str_) for bits in told) else None


def _qiskit_layout(oracle: "Oracle", measurement: Measurement, wires: Sequence[int]) -> _Layout:
    """Qiskit writes every classical bit of the circuit that it ran, with bit 0 rightmost."""
    program = oracle.original.program
    read = written = [wire if wire < 0 else oracle.original.labels[wire] for wire in wires]
    # With a change of basis, it can only have run the tape, and not the author's circuit.
    if program and not (oracle.original.basis or getattr(measurement, "gates", ())):
        numbering = program.numbering
        written = list(numbering.bits if numbering.bits_in_use else range(program.width))
    places = {qubit: place for place, qubit in enumerate(reversed(written))}
    return _Layout(len(written), tuple(places.get(qubit) for qubit in read))


def _check_one_meaning(
    key: Hashable, example: str, oracle: "Oracle", pennylane: _Layout, qiskit: _Layout
) -> None:
    """Refuse readings in an unknown order, unless each likely order has the same successes."""
    width = len(example.replace(" ", ""))
    orders = [qiskit.places] if width == qiskit.width and None not in qiskit.places else []
    if width == pennylane.width:
        # The user may also have measured just these qubits with Qiskit.
        orders.append(pennylane.places[::-1])
    good = {f"{outcome:0{pennylane.width}b}" for outcome in oracle.plain.good}

    def is_harmless(places: tuple[int, ...]) -> bool:
        if width != pennylane.width or oracle.reward_range:
            return width == 1
        return good == {"".join(bits[place] for place in places) for bits in good}

    if not all(map(is_harmless, orders)):
        raise InputError(
            f"{key!r} comes from Qiskit or OpenQASM, so its reading {example!r} could have bit 0 "
            "rightmost, as Qiskit's get_counts() writes it, or the first measured wire leftmost, "
            "as qml.counts does. Say which, with bit_order='qiskit' or bit_order='pennylane'."
        )


def _is_name(name: Any) -> bool:
    if isinstance(name, tuple):
        return all(map(_is_name, name))
    name = name.item() if isinstance(name, np.generic) else name
    return isinstance(name, str | int) or (isinstance(name, float) and math.isfinite(name))
