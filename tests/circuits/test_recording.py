"""What is read of a QNode or of a function around one means what the function itself does."""

import itertools
import random
from collections import Counter
from functools import partial

import numpy as np
import pennylane as qml
import pytest
from drawn_qnodes import TRANSFORMS, Drawn, finishing, mean, verdict
from hypothesis import given, settings
from hypothesis import strategies as st

import qlearn
from qlearn import InputError, Oracle
from qlearn.arms.arm_set import as_arm_set

T = qml.transforms


def node(measurement, wires=None, device=None):
    def circuit(angle=0.8):
        qml.RY(angle, 0)
        qml.CNOT([0, 1])
        qml.RX(2.3, 1)
        return measurement()

    return qml.QNode(circuit, device or qml.device("default.qubit", wires=wires))


ENERGY = node(lambda: qml.expval(0.7 * qml.Z(0) - 3 * qml.X(0) @ qml.X(1) + 1.5))
PAIR = node(lambda: {"x": qml.expval(qml.X(0) @ qml.X(1)), "z": qml.expval(qml.Z(1))})
BITS = node(lambda: qml.probs(wires=[1, 0]))


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_drawn_qnode_is_read_as_its_own_value_or_refused(data):
    drawn = Drawn(lambda options: data.draw(st.sampled_from(options)))
    assert verdict(drawn) != "differs", drawn


def test_evenly_drawn_qnodes_never_differ_and_are_not_all_refused():
    """27 in 100 agree, so fewer than 12 have a chance of about 10⁻⁴."""
    verdicts = Counter(verdict(Drawn(random.Random(seed).choice)) for seed in range(100))
    assert verdicts["differs"] == 0
    assert verdicts["agrees"] >= 12


@pytest.mark.parametrize(
    "function",
    [
        T.split_non_commuting(ENERGY),
        T.split_to_single_terms(ENERGY),
        qml.compile(T.split_non_commuting(ENERGY)),
        T.split_non_commuting(TRANSFORMS["affine"](ENERGY)),
        lambda: 2 - ENERGY(0.3) / np.float32(4),
        lambda: np.dot([2, -1], list(PAIR().values())),
        lambda: PAIR()["z"] - PAIR()["x"],
        lambda: qml.QNode(qml.expval, qml.device("default.qubit"))(qml.X(0) + qml.Z(0)),
    ],
)
def test_a_linear_function_of_means_is_honoured(function):
    assert mean(Oracle(function)) == pytest.approx(function())


def test_a_transform_that_changes_nothing_leaves_the_same_oracle():
    plain = node(lambda: qml.expval(qml.Z(1)))
    arms = as_arm_set([plain, T.split_non_commuting(plain), lambda: plain(), lambda: 1 * plain()])
    assert len({arm.fingerprint() for arm in arms.arms}) == 1


def collapsing():
    qml.H("a")
    qml.CNOT(["a", "b"])
    qml.measure("b")
    return qml.expval(qml.Y("a") @ qml.Y("b"))


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (TRANSFORMS["mitigate_with_zne"](ENERGY), {}, "mitigate_with_zne turns .* 2 different"),
        (finishing(np.exp)(ENERGY), {}, "computes with the results"),
        (finishing(lambda law: law[::-1])(BITS), {"good": "01"}, "computes with the results"),
        (finishing(lambda value: 0.5)(ENERGY), {}, "computes with the results"),
        (TRANSFORMS["affine"](T.split_non_commuting(ENERGY)), {}, "each part of a split"),
        (T.diagonalize_measurements(ENERGY), {}, "diagonalize_measurements fails"),
        (lambda: ENERGY() ** 2, {}, "fails on the QNode's result"),
        (lambda: ENERGY() * ENERGY(), {}, "multiplied or divided by another"),
        (lambda: ENERGY() if ENERGY() else 0, {}, "a choice depends"),
        (lambda: 1 - BITS(), {"good": "01"}, "not the mean of an observable"),
        (lambda: ENERGY(0.1) - ENERGY(0.2), {}, "different circuits"),
        (lambda: [ENERGY(0.1), ENERGY(0.2)][1], {"flag": 0}, "all the gates in a row"),
        (lambda: [qml.X(0), ENERGY()][1], {}, "all the gates in a row"),
        (lambda: [ENERGY(), 0.5][1], {}, "besides its result"),
        (lambda: qml.RY(ENERGY(), 0), {"flag": 0}, "result"),
        (node(lambda: [ENERGY(), qml.probs(0)][1]), {"flag": 0}, "inside another"),
        (lambda: 0.25, {"reward": qml.Z(0)}, "compiled or cached"),
        (node(lambda: (qml.probs(), qml.expval(qml.X(0)))), {"flag": 0}, "more than one basis"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(function, options, message):
    with pytest.raises(InputError, match=message):
        Oracle(function, **options)


def test_a_qnode_within_adjoint_or_ctrl_adds_its_gates_there():
    def undone():
        BITS(0.4)
        qml.adjoint(lambda: BITS(0.4))()
        qml.ctrl(lambda: BITS(2.0), control=2)()

    assert mean(Oracle(undone, good="000")) == pytest.approx(1)


def test_a_strong_oracle_reads_bits_in_the_order_that_is_returned():
    @qml.qnode(qml.device("default.qubit"))
    def indexed():
        qml.CNOT([0, 1])
        return qml.probs(wires=[2, 1]), qml.expval(qml.Z(1))

    angles = qlearn.StrongOracle(indexed, index=[0], good="01").indexed.angles
    assert np.sin(angles) ** 2 == pytest.approx([0, 1])


def test_a_measurement_that_commutes_with_the_reward_is_dropped():
    assert mean(Oracle(collapsing, reward=qml.Z("a") @ qml.Z("b"))) == pytest.approx(1)


def test_any_other_collapses_the_state():
    assert mean(Oracle(collapsing)) == pytest.approx(0, abs=1e-12)


def test_the_reading_is_checked_against_the_functions_own_value():
    def sees_the_symbol():
        value = ENERGY()
        return 2 * value if np.isscalar(value) or isinstance(value, np.ndarray) else -value

    with pytest.raises(InputError, match="function's own value"):
        Oracle(sees_the_symbol)


def test_the_check_never_runs_the_users_device():
    device = qml.device("default.qubit")
    energy = T.split_non_commuting(node(lambda: qml.expval(qml.X(0) + qml.Z(0)), device=device))
    with qml.Tracker(device) as tracker:
        Oracle(lambda: -energy())
    assert not tracker.totals


def test_a_function_that_only_binds_arguments_is_called_once():
    angles = itertools.count()
    Oracle(lambda: qml.compile(ENERGY)(next(angles)))
    assert next(angles) == 1


@pytest.mark.parametrize(
    "function",
    [
        node(lambda: (qml.expval(qml.Z(0)), qml.probs(wires=[1, 0]))),
        node(lambda: (qml.probs(wires=0), qml.counts(wires=[1, 0]))),
        partial(node(qml.state, [1, 0])),
        partial(node(lambda: qml.density_matrix([1, 0]))),
    ],
)
def test_bits_come_in_the_order_that_the_function_returns(function):
    assert mean(Oracle(function, good="10")) == pytest.approx(BITS()[2])


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (node(lambda: (qml.probs(wires=[0, 1]), qml.probs(wires=[1, 0]))), {"good": "10"}),
        (partial(node(lambda: qml.expval(qml.Z(0)), [1, 0])), {"good": "10"}),
        (partial(node(lambda: qml.expval(qml.Z(0)), [1, 0])), {"reward": lambda bits: bits[0]}),
    ],
)
def test_two_orders_of_the_bits_are_refused_with_both(function, options):
    with pytest.raises(InputError, match=r"wires \[0, 1\] or the wires \[1, 0\]"):
        Oracle(function, **options)
    assert Oracle(function, wires=[1, 0], **options).plain.measured == (1, 0)


@pytest.mark.parametrize("options", [{"good": ["01", "10"]}, {"reward": sum}])
def test_an_order_that_does_not_matter_is_not_asked_for(options):
    oracle = Oracle(partial(node(lambda: qml.expval(qml.Z(0)), [1, 0, 7])), **options)
    assert oracle.plain.measured == (0, 1)
    assert Oracle(partial(node(qml.state, [1, 0])), **options).plain.measured == (0, 1)


def test_a_wire_that_routing_moves_is_named_only_by_the_qnode():
    @partial(T.transpile, coupling_map=[(0, 1), (1, 2)])
    @qml.qnode(qml.device("default.qubit"))
    def routed():
        qml.RY(1.0, 0)
        qml.RY(0.2, 1)
        qml.CNOT([0, 2])
        return qml.probs(wires=[2, 1])

    assert mean(Oracle(routed, good="10")) == pytest.approx(routed()[2])
    with pytest.raises(InputError, match="moves wire"):
        Oracle(routed, flag=1)


def test_a_reward_function_reads_the_same_wires_in_every_arm():
    def arms(reward, *sets, **options):
        flips = [qml.prod(*map(qml.X, wires)) for wires in sets]
        return as_arm_set([Oracle(each, reward=reward, **options) for each in flips])

    def first(bits):
        return bits[0]

    for reward, sets in (first, ([3, 4], [2, 3, 4])), (lambda bits: bits[-1], ([0, 1], [0, 1, 2])):
        with pytest.raises(InputError, match="touch different wires"):
            arms(reward, *sets)
    assert arms(first, [3, 4], [2, 3, 4], wires=[2, 3, 4]).scale == (0, 1)
    assert arms(first, [0, 1], [0, 1, 2], [5, 6]).scale == (0, 1)
    assert arms(sum, [3, 4], [2, 3, 4]).scale == (0, 3)


@pytest.mark.parametrize("wrap", [lambda gate: gate, qml.adjoint, partial(qml.ctrl, control=2)])
def test_an_evolution_by_a_trainable_time_is_that_by_a_plain_one(wrap):
    def circuit(time):
        qml.H(2)
        wrap(qml.evolve(0.4 * qml.Y(0) - qml.X(0) + qml.Z(0) @ qml.Y(1), time))

    def truth(time):
        return np.sum(np.abs(qml.matrix(circuit, wire_order=range(3))(time)[4:, 0]) ** 2)

    assert mean(Oracle(partial(circuit, qml.numpy.array(0.7)), flag=0)) == pytest.approx(truth(0.7))


@pytest.mark.parametrize("weight", [0.3 - 2e-8j, np.array([0.3]), np.complex64(0.3)])
def test_a_weight_is_any_one_real_number(weight):
    reward = weight * qml.Z(0) + weight * qml.X(0)
    assert mean(Oracle(qml.RY(1.0, 0), reward=weight * qml.Z(0))) == pytest.approx(0.3 * np.cos(1))
    assert mean(Oracle(qml.RY(np.pi / 2, 0), reward=reward)) == pytest.approx(0.3)


def test_a_batch_of_weights_is_refused():
    with pytest.raises(InputError, match="not one number"):
        Oracle(qml.H(0), reward=np.array([0.3, 0.4]) * qml.Z(0))


def test_an_operator_of_openfermion_is_a_reward():
    """A stand-in with the `terms` that OpenFermion documents."""
    terms = {(): 0.5, ((0, "X"), (2, "Z")): -2 + 0j}
    kind = type("QubitOperator", (), {"terms": terms, "__module__": "openfermion.ops"})
    result = qlearn.estimate(Oracle(qml.RY(1.0, 0), reward=kind()), 0.05, 1e-5, "auto", seed=0)
    assert result.value == pytest.approx(0.5 - 2 * np.sin(1), abs=0.05)
