from functools import partial

import numpy as np
import pennylane as qml
import pytest

import qlearn
from qlearn.examples import EDGES, NODES, cut_size, qaoa

CUT = qml.sum(*(0.5 * (qml.I(a) - qml.Z(a) @ qml.Z(b)) for a, b in EDGES))
# Small enough that a seed cannot matter.
DELTA = 1e-5


def expected_cut(layers):
    @qml.qnode(qml.device("default.qubit"))
    def circuit():
        qaoa(layers, 0.8)
        return qml.expval(CUT)

    return circuit()


@pytest.mark.parametrize("device", ["exact", "lightning.qubit"])
@pytest.mark.parametrize("method", ["tapered", "classical", "shallow"])
def test_a_reward_is_estimated_in_its_own_units(method, device):
    # Rewards 0, 2, 4 and 10 with chances 0.3, 0.2, 0.4 and 0.1 have mean 3.
    state = qml.StatePrep(np.sqrt([0.3, 0.2, 0.4, 0.1]), [0, 1])
    oracle = qlearn.Oracle(state, reward=lambda bits: [[0, 2], [4, 10]][bits[0]][bits[1]])
    result = qlearn.estimate(oracle, 0.1, DELTA, method, device=device, seed=0)
    lower, upper = result.interval
    assert result.value - 0.1001 <= lower <= 3 <= upper <= result.value + 0.1001


@pytest.mark.parametrize("reward", [CUT, cut_size, qml.Hermitian(qml.matrix(CUT), CUT.wires)])
def test_the_expected_cut_matches_expval(reward):
    oracle = qlearn.Oracle(partial(qaoa, 2, 0.8), reward=reward, wires=range(NODES))
    assert oracle.reward_range == pytest.approx((0, 5))
    result = qlearn.estimate(oracle, 0.01, DELTA, seed=0)
    assert result.value == pytest.approx(expected_cut(2), abs=0.01)


def test_arms_with_different_ranges_share_one_scale():
    coin = partial(qml.Hadamard, 0)
    arms = {
        "narrow": qlearn.Oracle(coin, reward=lambda bits: 5 + bits[0]),
        "wide": qlearn.Oracle(coin, reward=lambda bits: -2 + 12 * bits[0]),
    }
    result = qlearn.best_arm(arms, DELTA, seed=0)
    assert result.arm == "narrow"
    assert result.intervals["narrow"][0] <= 5.5 <= result.intervals["narrow"][1]
    assert result.intervals["wide"][0] <= 4 <= result.intervals["wide"][1]


def test_a_tolerance_is_in_the_units_of_the_reward():
    arms = [qlearn.Oracle(qml.Hadamard(0), reward=100 * qml.Z(0)) for _ in range(2)]
    result = qlearn.best_arm(arms, DELTA, tolerance=4, device="exact", seed=0)
    assert (result.status, result.tolerance) == ("within-tolerance", pytest.approx(4))


def test_rewards_and_plain_means_do_not_mix():
    with pytest.raises(qlearn.InputError, match="Some arms have a reward"):
        qlearn.best_arm([qlearn.Oracle(qml.Hadamard(0), reward=qml.Z(0)), 0.5])
