"""With many arms and little money, a second job goes to the few that lead."""

import numpy as np
import pennylane as qml
import pytest

import qlearn


@pytest.mark.parametrize("has_rewards", [False, True])
def test_many_arms_get_a_second_job_for_their_leaders(has_rewards):
    angles = np.random.default_rng(0).permutation(np.linspace(1.0, 1.6, 25))
    arms = np.sin(angles / 2) ** 2
    if has_rewards:
        arms = [qlearn.Oracle(lambda a=a: qml.RY(a, 0), reward=-qml.Z(0)) for a in angles]
    options = {"device": "exact", "noise": "any", "tariff": "ibm.hardware", "seed": 0}
    result = qlearn.likeliest_best(arms, max_cost=16, **options)
    shots = np.array(list(result.queries_per_arm.values()))
    assert (result.jobs, result.cost <= 16) == (2, True)
    assert 2 <= (shots > 1.2 * shots.min()).sum() <= 7
    assert angles[result.arm] > 1.45
