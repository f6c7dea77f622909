"""Rewards whose range is far wider than their standard deviation."""

from typing import NamedTuple

import numpy as np
import pennylane as qml

import qlearn


class Reward(NamedTuple):
    oracle: qlearn.Oracle
    mean: float
    deviation: float


def reward(values, weights, **options):
    """A circuit that gives each of 2ⁿ values a chance in proportion to its weight."""
    values, chances = np.asarray(values, dtype=float), np.divide(weights, np.sum(weights))
    state = qml.StatePrep(np.sqrt(chances), range(len(values).bit_length() - 1))
    table = values.reshape([2] * len(state.wires))
    mean = chances @ values
    oracle = qlearn.Oracle(state, reward=lambda bits: table[bits], **options)
    return Reward(oracle, mean, np.sqrt(chances @ (values - mean) ** 2))


def spikes(size, shift=0.0):
    """±`size`, each with the chance that gives a variance of 1, and else `shift`."""
    # Each shift has a state of its own, so that arms share no plain runs.
    rare, part = 0.5 / size**2, shift % 1
    usual = (1 - 2 * rare) * np.array([1 - part, part])
    return reward([shift, shift, size, -size], [*usual, rare, rare])


def normal(reach, mean=0.0):
    """A deviation of 1, in a range of ±`reach`."""
    values = np.linspace(-reach, reach, 512)
    return reward(values, np.exp(-((values - mean) ** 2) / 2))
