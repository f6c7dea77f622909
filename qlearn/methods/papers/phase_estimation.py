"""Estimators that read θ from a register of extra qubits."""

import math
from collections.abc import Sequence

import numpy as np

from qlearn.base.errors import TooLargeError
from qlearn.base.measurements import Qpe, Request, Tapered
from qlearn.base.protocols import Arms, Interval
from qlearn.base.windows import MAX_WINDOW_SIZE, MIN_WINDOW_MISS, window_size
from qlearn.methods.sampling import all_shots, median, runs_for_median


def tapered_plan(epsilon: float, delta: float) -> tuple[int, int]:
    """The window's size, and the number of shots whose median is taken."""
    shots, miss = 1, delta
    while miss < MIN_WINDOW_MISS:
        shots += 2
        majority = shots // 2 + 1
        miss = (delta / math.comb(shots, majority)) ** (1 / majority)
    return window_size(epsilon, miss), shots


def tapered_price(arms: Arms, epsilon: float, delta: float) -> float:
    """What an estimate of arm 0 costs, or infinity if the device cannot run it."""
    size, shots = tapered_plan(epsilon, delta)
    shot = Tapered(size, epsilon)
    return arms.price([Request(0, shot)] * shots) if arms.allows(0, shot) else math.inf


def tapered(
    arms: Arms, which: Sequence[int], epsilon: float, delta: float, rng: np.random.Generator
) -> list[Interval]:
    """One shot of tapered two-way phase estimation: about 2.56/ε queries at δ = 0.05.

    With a random offset, the error in θ has the density of the window's power spectrum at every θ.
    So it passes ε with the window's miss probability, and the error in μ is never larger.
    """
    size, shots = tapered_plan(epsilon, delta)
    drawn = [(arm, Tapered.dithered(size, epsilon, rng)) for arm in which for _ in range(shots)]
    outcomes = arms.measure([Request(arm, shot) for arm, shot in drawn])
    angles = [shot.angle(next(iter(seen))) for (_, shot), seen in zip(drawn, outcomes, strict=True)]
    return [
        Interval.around_angle(median(angles[start : start + shots]), epsilon)
        for start in range(0, len(angles), shots)
    ]


def qpe(
    arms: Arms, which: Sequence[int], epsilon: float, delta: float, rng: np.random.Generator
) -> list[Interval]:
    """The best-arm paper's estimator: textbook phase estimation, and the median of several runs.

    A run with M points is within π/M of θ with probability at least 8/π² (Brassard et al. 2002).
    """
    # An error of x in θ is one of at most sin x in μ.
    run = Qpe(math.ceil(math.log2(math.pi / math.asin(epsilon))))
    if 2**run.bits > MAX_WINDOW_SIZE:
        raise TooLargeError(f"{run.bits} bits of phase are too many. Ask for less precision.")
    runs = runs_for_median(1 - 8 / math.pi**2, delta)
    return [
        Interval.around_angle(
            median(run.angle(np.array(list(counts.elements())))), math.pi / 2**run.bits
        )
        for counts in all_shots(arms, [Request(arm, run, runs) for arm in which])
    ]
