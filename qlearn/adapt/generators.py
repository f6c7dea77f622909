"""What a gate with one angle does to Pauli words, found from its parts and not from its matrix."""

import math
from collections.abc import Hashable, Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence, PauliWord

from qlearn.adapt.pool import FERMIONIC, at_angle, commute, gate_angle, has_one_angle, short_form
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.circuits import observables
from qlearn.circuits.gates import PORTABLE, portable

_IDENTITY = PauliWord({})
_ONE = PauliSentence({_IDENTITY: 1.0})
_ROUNDING = 1e-12
# Evenly spaced angles at which no decomposition is likely to take a special form.
_PROBES = (0.37, 0.71, 1.05)
# The step of the difference that stands in for a missing generator, and that difference's error.
_STEP, _STEP_ERROR = 1e-5, 1e-8
# A curve with more harmonics is fitted piece by piece, and so is one whose eigenvalues would take
# more products of words in one step.
_MOST_HARMONICS, _MOST_PRODUCTS = 8, 20_000


class Factor(NamedTuple):
    """A factor V of a gate, with dV/dφ = i·generator·V. `unitary` is None if V is the identity."""

    generator: PauliSentence
    unitary: PauliSentence | None


class Action:
    """A gate U(φ) at its own angle."""

    @qml.QueuingManager.stop_recording()
    def __init__(self, gate: Operator) -> None:
        #: Whether it is a product of fixed gates, and of rotations whose angles are linear in φ.
        self.is_linear = True
        try:
            self._factors = _factors(gate)
        except _NotRotationsError:
            self._factors, self.is_linear = [_from_matrix(gate)], False
        #: The G with dU/dφ = iGU, without its constant, which only turns the global phase.
        self.generator = PauliSentence()
        for generator, unitary in self._factors:
            self.generator = _conjugated(self.generator, _adjoint(unitary)) + generator
        self.generator = _pruned(self.generator)
        self.generator.pop(_IDENTITY, None)

    def before(self, observable: PauliSentence) -> PauliSentence:
        """U† O U: what O after the gate is in the state before it."""
        for factor in reversed(self._factors):
            observable = _conjugated(observable, factor.unitary)
        return observable

    @property
    def direction(self) -> Hashable:
        """Equal for gates whose generators are multiples of each other."""
        words = sorted(self.generator, key=lambda word: sorted(map(repr, word.items())))
        first = self.generator[words[0]] if words else 1.0
        return frozenset((word, round((self.generator[word] / first).real, 6)) for word in words)

    @property
    def is_identity(self) -> bool:
        """Up to a global phase."""
        unitaries = [each.unitary for each in self._factors if each.unitary]
        whole = reduce(lambda done, then: _pruned(then @ done), unitaries, _ONE)
        return set(whole) == {_IDENTITY}

    def varying_part(self, observable: PauliSentence) -> PauliSentence:
        """The terms whose means after the gate may depend on its angle."""
        if not self.is_linear or any(each.unitary for each in self._factors):
            return observable
        return PauliSentence(
            {
                word: size
                for word, size in observable.items()
                if not all(map(word.commutes_with, self._words))
            }
        )

    def frequencies(self) -> tuple[float, int | None]:
        """The highest frequency of a mean as a function of φ, and which harmonic that is.

        The frequencies are the differences of G's eigenvalues, which add over factors that do not
        commute. The second figure is None unless all are among the first few multiples of one.
        """
        parts = [self.generator] if commute(self._words) else [each[0] for each in self._factors]
        levels = np.zeros(1)
        for part in parts:
            if (own := _eigenvalues(part)) is None or len(levels) > _MOST_PRODUCTS:
                return 2 * float(sum(abs(size) for each in parts for size in each.values())), None
            levels = np.unique(np.add.outer(levels, own - own[0]))
        highest, counts = float(levels[-1]), range(1, _MOST_HARMONICS + 1) if self.is_linear else ()
        steps = (count * levels / (highest or 1) for count in counts)
        whole = (each for each in steps if np.allclose(each, each.round(), rtol=0, atol=1e-6))
        return highest, next((round(each[-1]) for each in whole), None)

    @property
    def _words(self) -> list[PauliWord]:
        return list({word: None for each in self._factors for word in each.generator})


def _eigenvalues(generator: PauliSentence) -> Floats | None:
    """The distinct ones in rising order, or None if there are many.

    Lanczos's iteration on 1, G, G², …, under the inner product tr(A†B), ends after that many steps.
    """
    basis, matrix = [_ONE], np.zeros((_MOST_HARMONICS + 1,) * 2)
    for step in range(len(matrix)):
        if len(generator) * len(basis[-1]) > _MOST_PRODUCTS:
            break
        image = generator @ basis[-1]
        for row, each in enumerate(basis):
            matrix[row, step] = _inner(each, image)
            image = image - matrix[row, step] * each
        if (rest := _inner(image, image)) <= _ROUNDING * _inner(generator, generator):
            return np.asarray(np.linalg.eigvalsh(matrix[: step + 1, : step + 1], "U"))
        basis.append(_pruned(image) / math.sqrt(rest))
    return None


def _inner(first: PauliSentence, second: PauliSentence) -> float:
    return float(np.real(sum(np.conj(size) * second.get(word, 0) for word, size in first.items())))


def _factors(gate: Operator) -> list[Factor]:
    """In the order of time. A fixed gate moves to the end, where it may meet its inverse."""
    parts = list(_parts([at_angle(gate, each) for each in _PROBES], gate_angle(gate)))
    factors: list[Factor] = []
    fixed: list[tuple[frozenset[Hashable], PauliSentence]] = []
    for part, rate, angle in parts:
        if rate:
            generator = _generator(part)
            for _, unitary in reversed(fixed):
                generator = _conjugated(generator, unitary)
            factors += _rotation(generator, rate, angle)
            continue
        for each in portable([part], PORTABLE | {"CZ"}):
            wires = frozenset(each.wires)
            unitary = _sentence(each.name, *map(float, each.data)).map_wires(
                dict(enumerate(each.wires))
            )
            last = next((at for at in reversed(range(len(fixed))) if fixed[at][0] & wires), None)
            if last is not None and set(_pruned(unitary @ fixed[last][1])) == {_IDENTITY}:
                del fixed[last]
            else:
                fixed.append((wires, unitary))
    return factors + [Factor(PauliSentence(), unitary) for _, unitary in fixed]


class _NotRotationsError(Exception):
    """The gate is no product of fixed gates and of rotations whose angles are linear in its own."""


def _parts(probes: list[Operator], angle: float) -> Iterator[tuple[Operator, float, float]]:
    """Each part of a gate that is given at the `_PROBES`, its angle's rate in φ, and its angle."""
    first = probes[0]
    if any((each.name, each.wires) != (first.name, first.wires) for each in probes):
        raise _NotRotationsError
    if all(all(map(np.array_equal, first.data, each.data)) for each in probes[1:]):
        yield first, 0.0, 0.0
    elif first.has_generator and has_one_angle(first):
        low, middle, high = (float(np.real(gate_angle(each))) for each in probes)
        if not math.isclose(high - middle, middle - low, rel_tol=1e-9):
            raise _NotRotationsError
        rate = (high - low) / (_PROBES[-1] - _PROBES[0])
        yield first, rate, low + rate * (angle - _PROBES[0])
    elif first.has_decomposition:
        is_fermionic = isinstance(first, FERMIONIC)
        decompositions = [short_form(x) if is_fermionic else x.decomposition() for x in probes]
        if len(set(map(len, decompositions))) > 1:
            raise _NotRotationsError
        for alike in zip(*decompositions, strict=True):
            yield from _parts(list(alike), angle)
    else:
        raise _NotRotationsError


def _generator(gate: Operator) -> PauliSentence:
    # PennyLane warns of a Hermitian sum whose weights have a complex type, as Jordan–Wigner's do.
    if isinstance(gate, qml.ops.Evolution):
        return -1 * observables.hermitian_sentence(gate.base)
    return observables.hermitian_sentence(gate.generator())


def _rotation(generator: PauliSentence, rate: float, angle: float) -> list[Factor]:
    """exp(iθG), where θ is `angle` and grows with φ at `rate`."""
    if abs(angle) <= _ROUNDING * abs(rate):
        return [Factor(rate * generator, None)]
    if not commute(list(generator)):
        gate = qml.ops.Evolution(generator.operation(), -angle)
        return [Factor(rate * generator, observables.sentence_of(gate))]
    return [
        Factor(
            rate * weight * word,
            math.cos(angle * weight.real) + 1j * math.sin(angle * weight.real) * word,
        )
        for word, weight in generator.items()
    ]


def _from_matrix(gate: Operator) -> Factor:
    before, here, after = (
        observables.matrix_of(at_angle(gate, gate_angle(gate) + step))
        for step in (-_STEP, 0, _STEP)
    )
    matrix = -1j * (after - before) @ here.conj().T / (2 * _STEP)
    if np.abs(matrix - matrix.conj().T).max() > 100 * _STEP_ERROR:
        raise InputError(f"{gate.name} is not unitary at all angles. Take it out of the pool.")
    generator = observables.sentence_of(qml.Hermitian(matrix, gate.wires), _STEP_ERROR)
    return Factor(generator, observables.sentence_of(gate, _STEP_ERROR))


@lru_cache(maxsize=256)
def _sentence(name: str, *angles: float) -> PauliSentence:
    kind = getattr(qml, name)
    return observables.sentence_of(kind(*angles, wires=range(kind.num_wires)))


def _conjugated(observable: PauliSentence, unitary: PauliSentence | None) -> PauliSentence:
    """V† O V."""
    if unitary is None:
        return observable
    return _pruned(observables.product(_adjoint(unitary), observables.product(observable, unitary)))


def _adjoint(unitary: PauliSentence | None) -> PauliSentence | None:
    return unitary and PauliSentence({word: np.conj(value) for word, value in unitary.items()})


def _pruned(sentence: PauliSentence) -> PauliSentence:
    least = _ROUNDING * max(map(abs, sentence.values()), default=0.0)
    return PauliSentence({word: value for word, value in sentence.items() if abs(value) > least})
