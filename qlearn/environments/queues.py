"""Providers whose latency rises with the load that they are sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError, TooLargeError
from qlearn.environments.base import Environment, arm_count, numbers

_MOST_SLOTS = 20_000_000


@dataclass
class Queues(Environment):
    """Providers that serve a stream of tasks, first come, first served.

    A round is one task, and its loss is its latency over `timeout_ms`. `simulate` tells that loss
    when the task ends, so a policy has several tasks in flight. A task that times out leaves its
    queue or its slot, and has the loss 1.

    Attributes:
        means_ms: Each provider's mean time for a task that does not wait.
        slots: The tasks that a provider serves at once: one number for all, or one for each.
        load: The rate of the Poisson stream, as a share of what all providers can serve.
        sigma: The σ of the tasks' lognormal sizes.
        timeout_ms: The time after which a task is given up.
        outages: Triples (provider, start, stop). The provider, counted from 0, hangs on all tasks
            from the share `start` of the run to the share `stop`.
        workers: The number of separate policies. Each task goes through a random one.

    Raises:
        InputError: A setting is outside its range.

    >>> world = qlearn.environments.Queues(load=0.5, outages=[(0, 0.4, 0.6)])
    >>> qlearn.simulate("qaa", world, trials=2, rounds=200).percentile_99.shape
    (2,)
    """

    means_ms: Sequence[float] = (20.0, 30.0, 45.0, 80.0)
    slots: int | Sequence[int] = 8
    load: float = 0.8
    sigma: float = 0.8
    timeout_ms: float = 1000.0
    outages: Sequence[Sequence[float]] = ()
    workers: int = 1

    adaptive = True
    #: Each trial is a live policy of its own, which takes far longer than its part of a batch.
    default_trials = 10

    def __post_init__(self) -> None:
        self.means_ms = numbers("means_ms", self.means_ms, 1e-9, 1e12)
        self.arms = arm_count(len(self.means_ms))
        slots: Any = self.slots if np.iterable(self.slots) else [self.slots] * self.arms
        self.slots = tuple(checks.count("slots", each, 1, _MOST_SLOTS) for each in slots)
        if len(self.slots) != self.arms:
            raise InputError(f"Give one number of slots, or one for each of {self.arms} providers.")
        self.load = checks.number("load", self.load, 1e-9, 1000)
        self.sigma = checks.number("sigma", self.sigma, 0, 10)
        self.timeout_ms = checks.number("timeout_ms", self.timeout_ms, 1e-9, 1e15)
        self.workers = checks.count("workers", self.workers, 1, 1000)
        if np.asarray(self.outages, dtype=object).shape[1:] != (3,) and self.outages not in (
            (),
            [],
        ):
            raise InputError(
                f"outages must list triples (provider, start, stop): {self.outages!r}."
            )
        self.outages = tuple(self._checked_outage(*each) for each in self.outages)

    def _checked_outage(self, provider: Any, start: Any, stop: Any) -> tuple[int, float, float]:
        start = checks.number("An outage's start, as a share of the run,", start, 0, 1)
        stop = checks.number("An outage's stop, as a share of the run,", stop, start, 1)
        return checks.count("An outage's provider", provider, 0, self.arms - 1), start, stop

    def start(self, trials: int, rounds: int, rng: np.random.Generator) -> "Traffic":
        return Traffic(self, trials, rounds, rng)


class Traffic:
    """A run of `Queues`. A call gives the loss that the round's task would have at each provider.

    Attributes:
        time: When the round's task arrives in each trial, in ms.
        worker: The policy that routes it in each trial.
    """

    def __init__(self, queues: Queues, trials: int, rounds: int, rng: np.random.Generator) -> None:
        self._queues, self._rounds, self._rng = queues, rounds, rng
        self._means, slots = np.array(queues.means_ms), np.array(queues.slots)
        if trials * queues.arms * slots.max() > _MOST_SLOTS:
            raise TooLargeError(
                f"{trials:,} trials of {queues.arms:,} providers with up to {slots.max():,} slots "
                "are too many at once. Run fewer trials, and repeat with other seeds."
            )
        self._gap_ms = 1 / (queues.load * (slots / self._means).sum())
        # When each slot is next free. One that a provider lacks never is.
        free = np.where(np.arange(slots.max()) < slots[:, None], 0.0, np.inf)
        self._free, self._rows = np.tile(free, (trials, 1, 1)), np.arange(trials)
        self._first_free = np.zeros((trials, queues.arms))
        self._ends = self._first_free
        self.time = np.zeros(trials)
        self.worker = np.zeros(trials, dtype=np.intp)

    def __call__(self, now: int, law: Any, played: Indices | None) -> Floats:
        queues, rng, rows = self._queues, self._rng, self._rows
        if played is not None:
            slots = self._free[rows, played]
            slots[rows, slots.argmin(axis=1)] = self._ends[rows, played]
            self._free[rows, played], self._first_free[rows, played] = slots, slots.min(axis=1)
        self.time = self.time + rng.exponential(self._gap_ms, len(rows))
        if queues.workers > 1:
            self.worker = rng.integers(queues.workers, size=len(rows))
        sizes = rng.lognormal(-(queues.sigma**2) / 2, queues.sigma, (len(rows), 1))
        time = self.time[:, None]
        waits = np.maximum(self._first_free - time, 0.0)
        latencies = np.minimum(waits + sizes * self._means, queues.timeout_ms)
        self._ends = time + np.maximum(waits, latencies)
        for provider, start, stop in queues.outages:
            if start <= now / self._rounds < stop:
                # A provider that hangs does no work, so it comes back with no backlog.
                at = int(provider)
                latencies[:, at], self._ends[:, at] = queues.timeout_ms, self._first_free[:, at]
        return latencies / queues.timeout_ms
