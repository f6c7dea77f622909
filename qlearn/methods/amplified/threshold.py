"""A threshold by Grover steps: the race's e-processes, aimed at a known angle."""

import numpy as np

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Cutoff, Job
from qlearn.methods.amplified.allocation import NO_DEFICIT, Allocator
from qlearn.methods.amplified.e_process import EProcess
from qlearn.methods.amplified.e_values import cohorts
from qlearn.methods.amplified.ideal import IdealModel
from qlearn.methods.pricing import Pricing
from qlearn.methods.threshold import Aims, ThresholdTest


class ShallowTest(ThresholdTest):
    """`shallow`: its queries grow as 1/gap."""

    def __init__(self, arms: Arms, cutoff: Cutoff, rng: np.random.Generator) -> None:
        super().__init__(arms, cutoff)
        marks = angle_of([cutoff.threshold, cutoff.low, cutoff.high])
        self._process = EProcess(len(arms), marks=marks)
        self._model = IdealModel(arms, rng, process=self._process, cut=lambda _: marks[0])
        self._pricing = Pricing(arms)
        self._allocator = Allocator(len(arms), self._pricing)
        self._angle_bounds = angle_of(self.bounds)
        self._has_run = np.zeros(len(arms), dtype=bool)
        self._asked: list[Request] = []

    def estimates(self) -> tuple[Floats, Floats]:
        means = mean_of(self._process.angles)
        # dμ/dθ = 2√(μ(1 − μ)).
        variances = 4 * means * (1 - means) / self._process.information
        return means, np.where(self._has_run, variances, np.inf)

    def plan(self, aims: Aims) -> list[Request]:
        self._asked = []
        if self._pricing.has_room():
            log_e, targets = self._model.log_e_values, angle_of(aims.targets)
            chosen, rows = cohorts(log_e.rows(aims.arms), *np.nan_to_num(targets, nan=-1))
            (floors, ceilings), some = targets[:, chosen, None], aims.arms[chosen]
            held = log_e.at_edges(log_e.two_sided(some), log_e.slope[log_e.rows(some)])
            matters = (log_e.edges <= floors) | (log_e.edges >= ceilings)
            deficits = np.where(matters, np.maximum(self._nats - held, NO_DEFICIT), NO_DEFICIT)
            gaps = np.nanmin(np.abs(angle_of(aims.means) - targets), axis=0)
            allocation = self._allocator.allocate_apart(aims.arms, gaps, deficits, rows)
            self._asked = self._arms.affordable(self._model.plan(allocation))
        return self._asked

    def reads(self, request: Request) -> bool:
        return self._model.reads(request)

    def tell(self, job: Job) -> None:
        self._allocator.record(job.requests, job.counts)
        self._model.update(job.requests, job.counts, job.requests == self._asked)
        ran = np.unique([request.arm for request in job.requests])
        self._has_run[ran] = True
        self._model.log_e_values.narrow(ran, self._angle_bounds, self._nats)
        self.bounds = mean_of(self._angle_bounds)
