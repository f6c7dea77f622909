"""The fog-offloading model of Cho, Xiao, Hui and Dong (2023), section V."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.environments.base import Environment, Step, arm_count, numbers


@dataclass
class Fog(Environment):
    """A client sends each task to one provider, and loses min(seconds / `deadline_s`, 1).

    The seconds are the upload over a Rayleigh channel, the execution, and the download. Distances
    are fixed in a trial, and fading is fresh each round. The QAA paper does not give `phases`,
    `deadline_s` or `result_bits`, and the first two decide its result.

    Attributes:
        arms: The number of providers.
        frequencies_ghz: Each provider's CPU frequency. The list is repeated for more arms.
        shares: The least and the greatest share of its CPU that a provider gives.
        phases: Shares are redrawn in this many equal parts of a run, or with None each round.
        range_m: Distances are uniform up to this, and at least 1 m.
        power_dbm: The client's transmit power.
        bandwidth_hz: The channel's bandwidth.
        noise_dbm_per_hz: The density of the channel's noise.
        path_loss_db_at_1km: The path loss at 1 km.
        path_loss_db_per_decade: Its rise when the distance grows tenfold.
        task_bits: The size of the upload.
        result_bits: The size of the download.
        cycles_per_bit: The CPU cycles for each bit of a task.
        deadline_s: The time at which the loss reaches 1.

    Raises:
        InputError: A setting is outside its range.

    >>> world = qlearn.environments.Fog(arms=10, phases=None)
    >>> qlearn.simulate("qaa", world, trials=2, rounds=20).plays.shape
    (2, 10)
    """

    arms: int = 5
    frequencies_ghz: Sequence[float] = (6.0, 6.0, 5.0, 4.0, 3.5)
    shares: Sequence[float] = (0.2, 0.5)
    phases: int | None = 10
    range_m: float = 400.0
    power_dbm: float = 24.0
    bandwidth_hz: float = 10e6
    noise_dbm_per_hz: float = -174.0
    path_loss_db_at_1km: float = 128.1
    path_loss_db_per_decade: float = 37.6
    task_bits: float = 1e6
    result_bits: float = 0.0
    cycles_per_bit: float = 1e3
    deadline_s: float = 1.5

    def __post_init__(self) -> None:
        self.arms = arm_count(self.arms)
        self.frequencies_ghz = numbers(
            "frequencies_ghz", self.frequencies_ghz, 0, math.inf, strict=True
        )
        self.shares = numbers("shares", self.shares, 0, 1)
        if len(self.shares) != 2 or not 0 < self.shares[0] <= self.shares[1]:
            raise InputError(f"shares must be (least, most), both above 0, not {self.shares}.")
        if self.phases is not None:
            self.phases = checks.count("phases", self.phases)
        for name in ("range_m", "bandwidth_hz", "task_bits", "deadline_s"):
            checks.number(name, getattr(self, name), 0, strict=True)
        for name in ("result_bits", "cycles_per_bit"):
            checks.number(name, getattr(self, name), 0)
        decibels = "power_dbm", "noise_dbm_per_hz", "path_loss_db_at_1km", "path_loss_db_per_decade"
        for name in decibels:
            checks.number(name, getattr(self, name), -300, 300)

    def signal_to_noise(self, distance_m: Any) -> Any:
        """The mean ratio of powers at a distance, which counts as at least 1 m."""
        decades = np.log10(np.maximum(distance_m, 1.0) / 1000)
        path_loss = self.path_loss_db_at_1km + self.path_loss_db_per_decade * decades
        noise = self.noise_dbm_per_hz + 10 * math.log10(self.bandwidth_hz)
        return 10 ** ((self.power_dbm - path_loss - noise) / 10)

    def start(self, trials: int, rounds: int, rng: np.random.Generator) -> Step:
        # Transposed, so that the losses lie in memory as the learners' state does.
        shape = self.arms, trials
        signal = self.signal_to_noise(rng.uniform(0, self.range_m, shape))
        hertz = np.resize(self.frequencies_ghz, self.arms)[:, None] * 1e9
        fastest = self.task_bits * self.cycles_per_bit / hertz
        # Both times are in deadlines.
        fastest /= self.deadline_s
        transfer = (self.task_bits + self.result_bits) / self.bandwidth_hz / self.deadline_s
        least, most = self.shares
        phase, execution = -1, fastest

        def step(now: int, law: Floats, played: Any) -> Floats:
            nonlocal phase, execution
            if (current := now * (self.phases or rounds) // rounds) != phase:
                phase, execution = current, fastest / rng.uniform(least, most, shape)
            bits_per_hertz = np.log2(1.0 + signal * rng.standard_exponential(shape))
            return np.minimum(transfer / (bits_per_hertz + 1e-30) + execution, 1.0).T

        return step
