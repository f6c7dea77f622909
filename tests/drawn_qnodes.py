"""Random QNodes with transforms and wrappers, and how qlearn's reading of each compares."""

import warnings
from functools import partial

import numpy as np
import pennylane as qml

import qlearn
from qlearn.arms.arm_set import as_arm_set

T = qml.transforms


def finishing(function):
    """A user's transform that applies `function` to the result."""
    return qml.transform(lambda tape: ([tape], lambda results: function(results[0])))


@qml.transform
def twice_and_averaged(tape):
    return [tape, tape.copy()], lambda results: (results[0] + results[1]) / 2


@qml.transform
def with_a_flip(tape):
    return [tape.copy(operations=[*tape.operations, qml.X(tape.wires[0])])], lambda each: each[0]


TRANSFORMS = {
    "split_non_commuting": T.split_non_commuting,
    "split_to_single_terms": T.split_to_single_terms,
    "diagonalize_measurements": T.diagonalize_measurements,
    "compile": qml.compile,
    "cancel_inverses": T.cancel_inverses,
    "merge_rotations": T.merge_rotations,
    "single_qubit_fusion": T.single_qubit_fusion,
    "undo_swaps": T.undo_swaps,
    "decompose": partial(T.decompose, gate_set={"RX", "RY", "RZ", "CNOT", "GlobalPhase"}),
    "simplify": qml.simplify,
    "defer_measurements": qml.defer_measurements,
    "broadcast_expand": T.broadcast_expand,
    "map_wires": partial(qml.map_wires, wire_map={0: 1, 1: 0}),
    "transpile": partial(T.transpile, coupling_map=[(0, 1), (1, 2), (1, "a")]),
    "insert": partial(qml.noise.insert, op=qml.RX, op_args=0.1),
    "add_noise": partial(
        qml.add_noise,
        noise_model=qml.NoiseModel({qml.noise.op_eq(qml.RY): qml.noise.partial_wires(qml.RX, 0.3)}),
    ),
    "mitigate_with_zne": partial(
        qml.noise.mitigate_with_zne,
        scale_factors=[1, 3],
        folding=qml.noise.fold_global,
        extrapolate=qml.noise.richardson_extrapolate,
    ),
    "affine": finishing(lambda value: 1 - 3 * value),
    "tanh": finishing(np.tanh),
    "averaged": twice_and_averaged,
    "flip": with_a_flip,
}


def second_of_two(node, angle):
    node(angle + 1)
    return node(angle)


def after_a_gate(node, angle):
    qml.X(0)
    return node(angle)


WRAPPERS = {
    "negative": lambda node, angle: -node(angle),
    "affine": lambda node, angle: (np.float64(2) * node(angle) + 1) / 4,
    "first": lambda node, angle: node(angle)[0],
    "last": lambda node, angle: node(angle)[-1],
    "sum": lambda node, angle: sum(node(angle)),
    "same twice": lambda node, angle: node(angle) - 3 * node(angle),
    "difference": lambda node, angle: node(angle) - node(-angle),
    "square": lambda node, angle: node(angle) ** 2,
    "abs": lambda node, angle: abs(node(angle)),
    "clipped": lambda node, angle: max(node(angle), 0.0),
    "float": lambda node, angle: float(node(angle)),
    "second of two": second_of_two,
    "after a gate": after_a_gate,
}


_OF_SEVERAL = {"first", "last", "sum"}


class Drawn:
    """`pick` chooses one entry of a list."""

    def __init__(self, pick):
        self.wires = pick([[0, 1, 2], [2, 0, 1], [1, "a", 0]])
        order = partial(self._some_wires, pick)
        kinds = ["RY", "RY", "RX", "Hadamard", "CNOT", "CNOT", "SWAP", "CRY"]
        self.gates = [(pick(kinds), order(), pick([0.4, 1.3, -2.1])) for _ in range(5)]
        self.measure = pick([None] * 12 + ["plain"] * 4 + ["reset", "cond", "postselect"])
        self.measure_at = pick(range(6)), pick(self.wires)
        kinds = ["expval"] * 5 + ["probs", "probs", "probs of all", "probs op", "state", "var"]
        self.finals = [
            (pick(kinds), order(), [pick("XYZZ") for _ in range(3)], pick(range(4)))
            for _ in range(pick([1, 1, 1, 2, 3]))
        ]
        self.device_wires = pick([None, order()])
        self.transforms = [pick(list(TRANSFORMS)) for _ in range(pick([0, 1, 1, 2]))]
        fitting = _OF_SEVERAL if len(self.finals) > 1 else WRAPPERS.keys() - _OF_SEVERAL
        self.wrapper = pick(["none", "lambda", *[pick(sorted(fitting))] * 2])

    def __repr__(self):
        return repr(vars(self))

    def _some_wires(self, pick):
        left = list(self.wires)
        return [left.pop(pick(range(len(left)))) for _ in self.wires]

    def _circuit(self, angle=0.9):
        for place, wire in enumerate(self.wires):
            qml.RY(angle + place / 2, wire)
        for place in range(len(self.gates) + 1):
            if self.measure and place == self.measure_at[0]:
                options = {"reset": {"reset": True}, "postselect": {"postselect": 1}}
                bit = qml.measure(self.measure_at[1], **options.get(self.measure, {}))
                if self.measure == "cond":
                    qml.cond(bit, qml.X)(self.wires[0])
            for name, wires, turn in self.gates[place : place + 1]:
                gate = getattr(qml, name)
                gate(*[turn] * gate.num_params, wires=wires[: gate.num_wires])
        finals = tuple(_final(*each) for each in self.finals)
        return finals if len(finals) > 1 else finals[0]

    def function(self):
        wires = None if self.measure else self.device_wires
        node = qml.QNode(self._circuit, qml.device("default.qubit", wires=wires))
        for name in self.transforms:
            node = TRANSFORMS[name](node)
        if self.wrapper == "none":
            return node
        return partial(WRAPPERS.get(self.wrapper, lambda node, angle: node(angle)), node, 0.9)


def _final(kind, wires, letters, form):
    if kind in ("probs", "probs of all", "state"):
        named = {"wires": wires[: 1 + form % 3]} if kind == "probs" else {}
        return qml.state() if kind == "state" else qml.probs(**named)

    def pauli(place, on=None):
        return getattr(qml, letters[place])(wires[place if on is None else on])

    if kind == "probs op":
        return qml.probs(op=pauli(0) @ pauli(1))
    observable = [
        lambda: pauli(0) @ pauli(1),
        lambda: -2 * pauli(0),
        lambda: 0.5 * pauli(0) @ pauli(1) - pauli(2, on=0) + 1.5 * qml.I(wires[0]),
        lambda: qml.Hamiltonian([0.3, -0.7], [pauli(0), pauli(1) @ pauli(2)]),
    ][form]()
    return getattr(qml, kind)(observable)


def mean(oracle):
    low, high = oracle.reward_range or (0, 1)
    return low + (high - low) * np.sin(as_arm_set([oracle]).arms[0].angle()) ** 2


def verdict(drawn):
    """Whether qlearn "agrees", "differs" or has "refused", unless the function "has no value"."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        function = drawn.function()
        try:
            value = function()
        except Exception:
            value = None
        values = list(value) if isinstance(value, tuple) else [value]
        laws = [each for each in values if np.ndim(each) == 1 and len(each) > 1]
        laws = [np.abs(each) ** 2 if np.iscomplexobj(each) else each for each in laws]
        # The second outcome is the one that any other order of the wires would change.
        good = f"{1:0{len(laws[0]).bit_length() - 1}b}" if laws else None
        try:
            oracle = qlearn.Oracle(function, good=good)
        except qlearn.InputError:
            return "has no value" if value is None else "refused"
        if value is None:
            return "has no value"
        (expected,) = [laws[0][1]] if laws else values
        return "agrees" if abs(mean(oracle) - expected) < 1e-7 else "differs"
