"""The paired race's model of mixtures over one data set, whose arms run on the same points.

One point with one run of each arm is a *joint shot*. Joint shots are independent, so the arms are
like observables on one state. See "Shared points" in docs/theory/sampling.md.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qlearn.base.angles import Indices
from qlearn.base.errors import QlearnError
from qlearn.base.measurements import Counts, Request
from qlearn.base.rewards import AT_SHARED_POINTS, Rewards
from qlearn.methods.paired.bernstein import ValueJob
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.states import SharedState
from qlearn.methods.paired.stopping import PairedDecision
from qlearn.methods.paired.values import ValueModel

# Matching takes memory for each shot of a job.
_LEAST_SHOTS, _MOST_SHOTS = 5, 5_000_000


class _JointShots(SharedState):
    """Its one group's outcomes are the rows of `joined`. An arm may be missing from a job."""

    def __init__(self, rewards: Rewards) -> None:
        super().__init__(rewards)
        self._group: Any = self.groups[0]

    def joined(self, counts: Mapping[int, Counts], rng: np.random.Generator) -> Counts:
        """The joint shots of arms that ran on the same points, from each one's own counts."""
        levels, times = _joint_levels(list(counts.values()), len(self._group.tables), rng)
        # A missing arm is held at its estimate, and `add` claims nothing of it.
        rows = np.tile(self._term_means, (len(times), 1))
        rows[:, list(counts)] = self._group.tables[levels, list(counts)]
        self._is_followed = np.isin(np.arange(len(self.means)), list(counts))
        self.groups = [replace(self._group, tables=rows)]
        return dict(enumerate(times.tolist()))


class PointModel(ValueModel):
    """See `race.ShotModel`. Every arm of a job has the same shots."""

    def __init__(self, rewards: Rewards) -> None:
        rewards = replace(rewards, states=[0] * len(rewards.states))
        super().__init__(rewards)
        self._joint = _JointShots(rewards)
        self._states = [self._joint]
        # It only matches runs at one point, which are exchangeable. A journal needs it to repeat.
        self._rng = np.random.default_rng(0)

    @property
    def circuits(self) -> list[Request]:
        return [Request(arm, AT_SHARED_POINTS) for arm in range(self._count)]

    def reads(self, request: Request) -> bool:
        return request.measurement == AT_SHARED_POINTS

    def add(
        self, requests: Sequence[Request], counts: Sequence[Counts], is_open: NDArray[np.bool_]
    ) -> ValueJob:
        # Only arms with equal shots have the same points. The end of a budget may cut the others.
        shots = max(each.shots for each in requests)
        pairs = zip(requests, counts, strict=True)
        joined = self._joint.joined({r.arm: c for r, c in pairs if r.shots == shots}, self._rng)
        joint = Request(0, self._joint.groups[0].measurement, shots)
        return super().add([joint], [joined], is_open)

    def plan(self, decision: PairedDecision, prices: PriceList, spent: float) -> list[Request]:
        is_open = decision.deficits > 0
        arms = np.unique(
            np.append(np.flatnonzero(is_open), decision.partners[is_open]) % self._count
        )
        _, needs = self.to_finish(decision, prices)
        size = prices.job_size(arms, np.ones(len(arms)), needs, spent)
        shots = int(np.clip(size, _LEAST_SHOTS, _MOST_SHOTS))
        return [Request(arm, AT_SHARED_POINTS, shots) for arm in arms.tolist()]


def _joint_levels(
    counts: Sequence[Counts], size: int, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Rows with a level for each arm, and how often each came up.

    Each arm's runs at a point are matched at random to the rows so far at that point. That has the
    distribution of matching them in the order in which they ran.
    """
    first, *others = (np.array(sorted(each.items())) for each in counts)
    points, levels, times = first[:, 0] // size, first[:, :1] % size, first[:, 1]
    for own in others:
        rows, theirs = np.repeat(np.arange(len(times)), times), rng.permutation(np.repeat(*own.T))
        theirs = theirs[np.argsort(theirs // size, kind="stable")]
        if not np.array_equal(points[rows], theirs // size):
            raise QlearnError("The arms of a job did not run on the same points. Start a new run.")
        keys, times = np.unique(rows * size + theirs % size, return_counts=True)
        points, levels = points[keys // size], np.column_stack([levels[keys // size], keys % size])
    return levels, times
