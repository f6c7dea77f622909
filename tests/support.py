"""Helpers that several test files share."""

import importlib.util
import os

import numpy as np
import pennylane as qml
import pytest
from scipy.stats import binom

import qlearn
from qlearn.arms.arm_set import as_arm_set
from qlearn.questions.options import Options
from qlearn.questions.session import Setup

# The chance that one statistical assertion fails although the code is right.
FALSE_ALARM = 1e-4


def most_failures(runs, rate):
    """More failures than this have probability below FALSE_ALARM, if each run fails at `rate`."""
    return int(binom.isf(FALSE_ALARM, runs, rate))


def needs(module):
    """Skips without an optional package, except in CI, where all of them must be there."""
    missing = importlib.util.find_spec(module) is None and not os.environ.get("CI")
    return pytest.mark.skipif(missing, reason=f"{module} is not installed")


def setup_of(arms, device, noise="auto", seed=0, **options):
    """With `.open({})`, this gives the handle that an algorithm would get."""
    return Setup(as_arm_set(arms), Options(device=device, noise=noise, seed=seed, **options))


def entangled():
    """Three qubits with complex amplitudes, on awkward labels. RY(0.7) marks each use of it."""
    qml.RY(0.7, "a")
    qml.Hadamard(5)
    qml.CNOT([5, "b"])
    qml.RX(1.1, "b")
    qml.T("a")
    qml.CRY(1.9, ["a", 5])
    qml.IsingXX(0.4, ["a", "b"])


ENTANGLED_WIRES = ["a", 5, "b"]
ENTANGLED_GOOD = ["011", "100", "110"]


def entangled_oracle(**options):
    return qlearn.Oracle(entangled, good=ENTANGLED_GOOD, wires=ENTANGLED_WIRES, **options)


def entangled_mean():
    state = qml.matrix(entangled, wire_order=ENTANGLED_WIRES)()[:, 0]
    return sum(abs(state[int(bits, 2)]) ** 2 for bits in ENTANGLED_GOOD)


def shuffled(means, seed):
    return np.random.default_rng([seed, 99]).permutation(means).tolist()


def fits(counts, law):
    """Whether each outcome's count is within its binomial range, at FALSE_ALARM in all."""
    shots = sum(counts.values())
    low, high = binom.interval(1 - FALSE_ALARM / len(law), shots, np.clip(law, 0, 1))
    seen = np.array([counts.get(outcome, 0) for outcome in range(len(law))])
    return seen.sum() == shots and bool(np.all((low <= seen) & (seen <= high)))
