"""The exact chances of a mitigated run's circuits on a noisy device, averaged over all twirls.

The state holds one density matrix for each Pauli frame, as Pauli coefficients. Each wire thus has
an axis of 16: its frame, and its Pauli. Nothing is assumed of what twirling does to the noise.
"""

from functools import reduce
from itertools import product

import numpy as np
from noisy_simulator import PAULI_MATRICES, chance_of_success, transfer
from scipy.optimize import least_squares, linprog, lsq_linear, minimize

from qlearn.base.angles import angle_of
from qlearn.base.measurements import Fringe
from qlearn.circuits.twirling import twirlable
from qlearn.methods.mitigated import model

# In the order of `twirling.PAULIS`.
_FRAMES = [("I", 0), ("X", 1), ("Z", 3), ("Y", 2)]


def average_chances(arm, deepest):
    """The chance at each depth up to `deepest`. A shifted shot's depth is negated."""
    first, *step = _pieces(arm, Fringe(3))
    shifted = _pieces(arm, Fringe(3, shift=1))[1:]
    wires = sorted({wire for piece in (first, *step, *shifted) for g in piece for wire in g.wires})
    average = _Average(arm, wires)
    first, there, back, shifted = (
        average.fused([gate for piece in pieces for gate in piece])
        for pieces in ([first], step[:2], step[2:], shifted)
    )
    readers = [average.reader(Fringe(depth)) for depth in (2, 1)]
    state = _run(first, reduce(np.multiply.outer, [np.eye(16)[0] + np.eye(16)[3]] * len(wires)))
    other, chances = _run(shifted, state), {}
    for depth in range(1, deepest + 1):
        chances[depth] = float(np.vdot(readers[depth % 2], state))
        state = _run(there if depth % 2 else back, state)
        if depth % 2 and depth > 1:
            chances[-depth] = float(np.vdot(readers[1], other))
            other = _run(there + back, other)
    return chances


def law_of(chances):
    """The arm with these chances, as if each shot had a twirl of its own."""
    return lambda shot: chances[-shot.queries if shot.shift else shot.queries]


def slack_used(chances, mean):
    """The least multiple of the slack within which the model holds `chances`, at their true mean.

    A search finds the decay and the anisotropy, so this may overstate it and never understates it.
    """
    depths, values = np.array(list(chances)), np.array(list(chances.values()))
    parities = [(depths % 2 == parity)[:, None] for parity in (0, 1)]
    lowest, highest = (each[:, 0].T.ravel() for each in (model.LOWEST_LEVELS, model.HIGHEST_LEVELS))

    def terms(point):
        at = model.Hypotheses(angle_of([mean]), np.exp(point[:1]), np.array(point[1:]))
        basis = model.basis(at, depths)[:, 0].T
        slack = model.slack(at, at, depths)[0]
        return np.hstack([basis * parity for parity in parities]) / slack[:, None], values / slack

    def residuals(point):
        matrix, wanted = terms(point)
        return matrix @ lsq_linear(matrix, wanted, (lowest, highest), "bvls").x - wanted

    def used(point):
        (matrix, wanted), ones = terms(point), np.ones(len(depths))
        rows = np.r_[np.c_[matrix, -ones], np.c_[-matrix, -ones]]
        limits = [*zip(lowest, highest, strict=True), (0, None)]
        return linprog(np.eye(9)[8], rows, np.r_[wanted, -wanted], bounds=limits).fun

    limits = [-9, -1], [np.log(model.FASTEST_DECAY), 1]
    fits = (least_squares(residuals, [-4, start], bounds=limits, xtol=1e-3) for start in (0, 0.9))
    best = min((fit.x for fit in fits), key=used)
    # Least squares only comes near the least of the largest residual.
    if (share := used(best)) < 0.8:
        return share
    bounds, options = np.transpose(limits), {"maxfev": 60}
    return minimize(used, best, method="Nelder-Mead", bounds=bounds, options=options).fun


def _pieces(arm, shot):
    pieces = [[]]
    for gate in arm.gates(shot):
        pieces.append([]) if gate.name == "barrier" else pieces[-1].append(gate)
    return pieces[:-1]


def _run(operations, state):
    for matrix, axes in operations:
        moved = np.moveaxis(state, axes, range(len(axes)))
        moved = (matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape)
        state = np.moveaxis(moved, range(len(axes)), axes)
    return state


class _Average:
    def __init__(self, arm, wires):
        self._arm, self._wires = arm, wires
        # For each wire, by the new frame and the old: the noisy Pauli gate between them.
        self._changes = {}
        for wire in wires:
            gates = [np.eye(4)] + [
                arm.pauli_error(name, wire) @ transfer(PAULI_MATRICES[at])
                for name, at in _FRAMES[1:]
            ]
            self._changes[wire] = np.block([[gates[a ^ b] for b in range(4)] for a in range(4)])

    def fused(self, gates):
        """Matrices and their axes. One-qubit gates are merged until a two-qubit gate follows."""
        waiting, operations = {wire: np.eye(16) for wire in self._wires}, []
        for gate in gates:
            matrix = self._framed(gate)
            if len(gate.wires) == 1:
                waiting[gate.wires[0]] = matrix @ waiting[gate.wires[0]]
                continue
            for wire in gate.wires:
                redrawn = self._changes[wire] / 4 @ waiting[wire]
                operations.append((redrawn, [self._wires.index(wire)]))
            operations.append((matrix, [self._wires.index(wire) for wire in gate.wires]))
            idle = np.kron(np.eye(4), self._arm.idle_error)
            waiting = {w: np.eye(16) if w in gate.wires else idle @ m for w, m in waiting.items()}
        return operations + [(waiting[wire], [axis]) for axis, wire in enumerate(self._wires)]

    def reader(self, shot):
        """What takes a state to the chance of success, with the frame removed."""
        measured = self._arm.measured(shot)
        rows = []
        for wire in self._wires:
            read = self._arm.reader(wire) if wire in measured else np.eye(4)[:1]
            rows.append(read @ self._changes[wire][:4])
        total = 0
        for bits in product((0, 1), repeat=len(measured)):
            outcome = np.eye(2 ** len(bits))[int("".join(map(str, bits)), 2)]
            given = dict(zip(measured, bits, strict=True))
            each = [row[given.get(wire, 0)] for wire, row in zip(self._wires, rows, strict=True)]
            success = chance_of_success(self._arm.ideal, shot, outcome)
            total = total + success * reduce(np.multiply.outer, each)
        return total

    def _framed(self, gate):
        count, error = len(gate.wires), self._arm.error(gate)
        passes = twirlable(gate.matrix, [gate.matrix.conj().T], gate.wires, gate.matrix).passes
        assert len(passes) == 4**count
        matrix = np.zeros((4,) * 4 * count)
        for before, ((applied,), after) in passes.items():
            place = (index for frame in (*after, *before) for index in (frame, slice(None)))
            matrix[tuple(place)] = (error @ transfer(applied)).reshape((4,) * 2 * count)
        return matrix.reshape(16**count, -1)
