"""How requests become jobs within one device's limits.

Where a device may drift during a job, half of each request is packed in half a job, and the other
half is its mirror image. See "Drift within a job" in docs/theory/paired.md.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from qlearn.backends.backend import JobRules
from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError
from qlearn.base.measurements import AtPoint, Request

#: Requests, each with its place in the batch.
Placed = list[tuple[int, Request]]

# To fit requests of unequal shots in one job, each may be run as about this many more circuits.
_SPARE_CIRCUITS = 4
_SPARE_CIRCUITS_IN_ALL = 16
# Where circuits are free, an arm runs as up to this many in each half of a mirrored job, which
# evens out a drift that is not linear. A circuit of few shots is too noisy to show such a drift.
_SLICES, _LEAST_SLICED_SHOTS = 4, 100


class Piece(NamedTuple):
    """One circuit of a job."""

    #: The place in the batch of the request that it serves.
    place: int
    circuit: Request
    #: How many of its shots were asked for. A device's limits may call for more.
    asked: int


class Load(NamedTuple):
    """What a job holds, or the most that it may."""

    circuits: float = 0
    shots: float = 0
    gates: float = 0

    def plus(self, other: "Load") -> "Load":
        return Load(*(own + more for own, more in zip(self, other, strict=True)))

    def holds(self, load: "Load") -> bool:
        return all(each <= most for each, most in zip(load, self, strict=True))


def job_room(rules: JobRules, copies: int = 1) -> Load:
    """The limits of a job, or of each half of one that has two `copies` of every circuit."""
    limits = rules.limits
    given = (limits.circuits, limits.job_shots, limits.job_gates) if limits else (None,) * 3
    return Load(*(each // copies if each else math.inf for each in given))


def most_copies(rules: JobRules) -> int:
    """2 where jobs are mirrored, as in A B B A, which takes room for four circuits."""
    has_room = job_room(rules).holds(Load(4, 4 * _least_shots(rules)))
    return 2 if has_room and not rules.interleaves else 1


def _least_shots(rules: JobRules) -> int:
    return rules.limits.least_shots if rules.limits else 1


@dataclass(frozen=True)
class Packer:
    rules: JobRules
    #: The gates of one shot. Counting may compile it, so it is done only where gates are limited.
    gates: Callable[[Request], int]
    #: 2 for mirrored jobs, or else 1.
    copies: int
    #: Whether further circuits cost nothing, so that a mirrored job may be sliced.
    has_free_circuits: bool

    def jobs(self, placed: Placed, common_shots: int | None = None) -> list[list[Piece]]:
        """With `common_shots`, every circuit has that many."""
        least, most = (common_shots,) * 2 if common_shots else self._circuit_shots(placed)
        groups: dict[int, list[Piece]] = defaultdict(list)
        for place, request in placed:
            shots = -(-request.shots // self.copies)
            step = int(min(most, shots))
            for start in range(0, shots, step):
                asked = min(step, shots - start)
                size = int(min(self._rounded(max(asked, least)), most))
                piece = Piece(place, request._replace(shots=size), asked)
                groups[size * self.rules.equal_shots].append(piece)
        jobs = [job for pieces in groups.values() for job in self._within_limits(pieces)]
        if self.copies == 1:
            return jobs
        odd = {place for place, request in placed if request.shots % 2}
        return [job for half in jobs for job in self._mirrored(half, odd)]

    def jobs_of_the_same_shots(self, placed: Placed) -> list[list[Piece]]:
        """Mirroring adds no shot to these. The few that cannot be halved or sliced run apart."""
        if self.copies == 1 or not self.rules.equal_shots:
            return self.jobs(placed)
        even, rest = [], []
        for place, request in placed:
            left = request.shots % (2 * _SLICES if request.shots >= 2 * _LEAST_SLICED_SHOTS else 2)
            if left < request.shots:
                even.append((place, request._replace(shots=request.shots - left)))
            if left:
                rest.append((place, request._replace(shots=left)))
        parts = (self, even), (replace(self, copies=1), rest)
        return [job for packer, part in parts if part for job in packer.jobs(part)]

    def common_sizes(self, placed: Placed) -> tuple[Floats, Floats, Floats]:
        """Falling choices of `common_shots`, with the circuits of each request and the jobs."""
        least, most = self._circuit_shots(placed)
        shots = -(-np.array([request.shots for _, request in placed]) // self.copies)
        wholes = np.array([[np.gcd.reduce(shots)], [shots.min()], [shots.max()]])
        parts = np.ceil(wholes / most).clip(1) + np.arange(_SPARE_CIRCUITS_IN_ALL + _SPARE_CIRCUITS)
        sizes = np.ceil(np.append(wholes / parts, np.geomspace(1, shots.max(), 40))).clip(least)
        sizes = np.unique(self._rounded(sizes).clip(least, most))[::-1]
        repeats = np.ceil(shots / sizes[:, None])
        circuits, room = repeats.sum(axis=1), job_room(self.rules, self.copies)
        gates = repeats @ [self._limited_gates(request) for _, request in placed]
        fills = circuits / room.circuits, circuits * sizes / room.shots, gates / room.gates
        jobs = np.ceil(np.max(fills, axis=0)).clip(1)
        # A mixture's points are many already.
        spare = sum(
            1 if type(each.measurement) is AtPoint else _SPARE_CIRCUITS for _, each in placed
        )
        kept = circuits <= circuits[0] + spare + _SPARE_CIRCUITS_IN_ALL
        return sizes[kept], self.copies * repeats[kept], jobs[kept]

    def _circuit_shots(self, placed: Placed) -> tuple[int, float]:
        """The limits of one circuit, such that each job has room for a circuit of each request."""
        if not (limits := self.rules.limits):
            return 1, math.inf
        most, room = float(limits.shots), job_room(self.rules, self.copies)
        if limits.gate_shots:
            gates = max(self.gates(request) for _, request in placed)
            most = min(most, limits.gate_shots // max(gates, 1))
        if limits.job_shots:
            most = min(most, room.shots // min(len(placed), room.circuits))
        if self.copies > 1 and most >= _LEAST_SLICED_SHOTS:
            most -= most % _SLICES
        return limits.least_shots, max(most, limits.least_shots)

    def _rounded(self, shots: Any) -> Any:
        """A circuit's shots, rounded up so that they can be cut in equal slices."""
        if self.copies == 1 or not (self.rules.equal_shots and self.has_free_circuits):
            return shots
        return shots + (shots >= _LEAST_SLICED_SHOTS) * (-shots % _SLICES)

    def _limited_gates(self, circuit: Request) -> int:
        return self.gates(circuit) if self.rules.limits and self.rules.limits.job_gates else 0

    def _load(self, pieces: Sequence[Piece]) -> Load:
        circuits = [piece.circuit for piece in pieces]
        shots = sum(circuit.shots for circuit in circuits)
        return Load(len(circuits), shots, sum(map(self._limited_gates, circuits)))

    def _within_limits(self, pieces: list[Piece]) -> Iterator[list[Piece]]:
        """The pieces as jobs. Each job has as many of one request as of another, so that a drift
        between jobs moves all arms alike."""
        room, most_gates = job_room(self.rules, self.copies), job_room(self.rules).gates
        if room.holds(self._load(pieces)):
            yield pieces
            return
        layers: dict[int, list[Piece]] = defaultdict(list)
        seen: Counter[int] = Counter()
        for piece in pieces:
            if (gates := self._limited_gates(piece.circuit)) > most_gates:
                raise TooLargeError(
                    f"One circuit would have {gates:,} gates, and a job takes {most_gates:,} "
                    "gates. Use a smaller circuit, or a lower max_depth."
                )
            layers[seen[piece.place]].append(piece)
            seen[piece.place] += 1
        job: list[Piece] = []
        held = Load()
        for layer in layers.values():
            for part in [layer] if room.holds(self._load(layer)) else [[each] for each in layer]:
                load = self._load(part)
                if job and not room.holds(held.plus(load)):
                    yield job
                    job, held = [], Load()
                job += part
                held = held.plus(load)
        yield job

    def _mirrored(self, half: list[Piece], odd: set[int]) -> list[list[Piece]]:
        """The half and its mirror image. Each request in `odd` has one shot fewer in that."""
        if self.has_free_circuits:
            half = self._sliced(half)
        mirror = []
        for piece in reversed(half):
            if piece.place in odd and piece.asked:
                odd.remove(piece.place)
                piece = self._asking(piece, piece.asked - 1, piece.circuit.shots)
            if piece.circuit.shots:
                mirror.append(piece)
        # A circuit may be too large to be in one job twice.
        fits = job_room(self.rules).holds(self._load(half + mirror))
        return [half + mirror] if fits else [half, mirror]

    def _sliced(self, half: list[Piece]) -> list[Piece]:
        """The same shots in more circuits, as far as the job has room for them."""
        fewest = min(Counter(piece.circuit[:2] for piece in half).values())
        load, room = self._load(half), job_room(self.rules, self.copies)
        for count in range(-(-_SLICES // fewest), 1, -1):
            sliced = [self._slices(piece, count) for piece in half]
            fits = room.holds(Load(count * load.circuits, 0, count * load.gates))
            if fits and any(slices[1:] for slices in sliced):
                return [piece for layer in zip_longest(*sliced) for piece in layer if piece]
        return half

    def _slices(self, piece: Piece, count: int) -> list[Piece]:
        shots = piece.circuit.shots
        is_small = shots < max(count * _least_shots(self.rules), _LEAST_SLICED_SHOTS)
        if is_small or (self.rules.equal_shots and shots % count):
            return [piece]
        return [
            self._asking(piece, (piece.asked + at) // count, shots // count) for at in range(count)
        ]

    def _asking(self, piece: Piece, asked: int, equal_shots: int) -> Piece:
        """The piece for fewer shots. With none asked, it keeps any that the device would add."""
        least = _least_shots(self.rules)
        padded = max(asked, least) if least > 1 else asked
        shots = equal_shots if self.rules.equal_shots else padded
        return Piece(piece.place, piece.circuit._replace(shots=shots), asked)
