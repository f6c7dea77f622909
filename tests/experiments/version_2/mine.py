import pennylane as qml

from qlearn import Amplified, Interval, Oracle, Request, StrongOracle, Tariff, best_arm, estimate

TURNED = [Oracle(qml.RY(angle, 0), flag=0) for angle in (0.5, 2.5)]
NAMED = Oracle, StrongOracle, Tariff, best_arm, estimate


def rough(arms, which, epsilon, delta, rng):
    """It refers to some of qlearn's names, which a study's digest of it then holds."""
    assert NAMED
    outcomes = arms.measure([Request(arm, Amplified(), 200) for arm in which])
    means = [counts.get(1, 0) / 200 for counts in outcomes]
    return [Interval(mean, mean - epsilon, mean + epsilon) for mean in means]
