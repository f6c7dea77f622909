"""The exact law of a long noisy circuit on a few wires, such as a deep shot of a mitigated run.

Such a circuit repeats a few dozen operations thousands of times. Each becomes one sparse matrix on
the density matrix, which is a hundred times quicker to apply than default.mixed's own way.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pennylane as qml
from cachetools import LRUCache, cached
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript
from scipy import sparse

from qlearn.base.angles import Floats

#: Past this, the matrices take more memory than they save time.
MOST_WIRES = 6
# Up to this many, a dense product takes less time than SciPy needs to start a sparse one.
_MOST_DENSE_WIRES = 3


def density_law(tape: QuantumScript) -> Floats:
    """The law of the measured wires, the first of them most significant."""
    distinct = {id(each): each for each in tape.operations if each.name != "Barrier"}
    read = tape.measurements[0].wires
    wires = tuple(qml.wires.Wires.all_wires([read, *(each.wires for each in distinct.values())]))
    matrices = {key: _superoperator(each, wires) for key, each in distinct.items()}
    state = np.eye(1, 4 ** len(wires), dtype=complex)[0]
    for operation in tape.operations:
        if id(operation) in matrices:
            state = matrices[id(operation)] @ state
    return state[:: 2 ** len(wires) + 1].real.reshape(2 ** len(read), -1).sum(axis=1)


@cached(LRUCache(1024), key=lambda operation, wires: (hash(operation), wires))
def _superoperator(operation: Operator, wires: tuple[Hashable, ...]) -> Any:
    is_channel = isinstance(operation, Channel)
    kraus = operation.kraus_matrices() if is_channel else [operation.matrix()]
    wide = [sparse.csr_array(qml.math.expand_matrix(k, operation.wires, wires)) for k in kraus]
    matrix: Any = sum(sparse.kron(each, each.conj(), "csr") for each in wide)
    return matrix.toarray() if len(wires) <= _MOST_DENSE_WIRES else matrix
