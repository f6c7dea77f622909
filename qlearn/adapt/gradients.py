"""The gradient of an energy in a new gate's angle, as an observable of the state before it."""

from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence

from qlearn.adapt.generators import Action
from qlearn.base.errors import TooLargeError
from qlearn.circuits import observables
from qlearn.methods.paired.grouping import MOST_TERMS

#: The most products of a term of the Hamiltonian and a term of a generator, over the whole pool.
MAX_PRODUCTS = 2_000_000


@qml.QueuingManager.stop_recording()
def gradient_observables(hamiltonian: Any, pool: list[Operator]) -> list[PauliSentence]:
    """For each gate U = exp(iφG), the observable U† i[H, G] U, whose mean is dE/dφ."""
    energy = observables.hermitian_sentence(hamiltonian)
    actions = list(map(Action, pool))
    if (products := len(energy) * sum(len(each.generator) for each in actions)) > MAX_PRODUCTS:
        raise TooLargeError(
            f"The gradients take {products:,} products of Pauli terms, and the limit is "
            f"{MAX_PRODUCTS:,}. Give a smaller pool, or a smaller active space."
        )
    found, words = [], set()
    for action in actions:
        found.append(_real(action.before(gradient_after(energy, action)), energy))
        words.update(found[-1])
        if len(words) > MOST_TERMS:
            raise TooLargeError(
                f"The gradients have more than {MOST_TERMS:,} Pauli terms, which is the limit. "
                "Give a smaller pool, or a smaller active space."
            )
    return found


def gradient_after(energy: PauliSentence, action: Action) -> PauliSentence:
    """i[H, G], whose mean in the state after the gate is dE/dφ."""
    return _real(1j * energy.commutator(action.generator), energy)


def _real(gradient: PauliSentence, energy: PauliSentence) -> PauliSentence:
    # Terms that cancel must cancel wholly, or their rounding errors would get circuits.
    least = 1e-12 * max(map(abs, energy.values()), default=0.0)
    return PauliSentence({w: c.real for w, c in gradient.items() if abs(c.real) > least})
