"""Coins whose chances move together from job to job, behind the real handle."""

import numpy as np

from qlearn.backends.backend import Backend, JobRules
from qlearn.backends.drivers.profiles import Limits
from qlearn.base.errors import OutOfBudgetError
from qlearn.base.protocols import Goal, Tolerance
from qlearn.execution.billing import Billing
from qlearn.execution.executor import Executor
from qlearn.execution.ledger import Ledger
from qlearn.methods.loop import standings
from qlearn.methods.registry import IDENTIFIERS


def steady(rng):
    while True:
        yield 0.0


def wandering(rng):
    """An autoregression with the coefficient 0.9 and the deviation 0.02."""
    level = rng.normal(0, 0.02)
    while True:
        yield level
        level = 0.9 * level + rng.normal(0, 0.02 * np.sqrt(1 - 0.9**2))


def declining(rng):
    level = 0.0
    while True:
        yield level
        level = max(level - 0.004, -0.4)


def jumping(rng, jobs=(1, 10)):
    """Up or down by 0.15, after a number of jobs in this range."""
    yield from [0.0] * rng.integers(*jobs, endpoint=True)
    yield from map(rng.choice([-0.15, 0.15]).__add__, steady(rng))


class Drifting(Backend):
    """`within` gives the share of the signal that is left at each time, from 0 to 1, of a job."""

    def __init__(self, means, drift, rng, within=None, interleaves=True, **limits):
        self.means, self.levels, self.rng = np.asarray(means), drift(rng), rng
        self.shared = JobRules(Limits(**limits), equal_shots=bool(limits), interleaves=interleaves)
        self.jobs, self.within = [], within

    def terms(self, arm):
        return self.shared

    def run(self, circuits):
        arms, shots = np.array([(each.arm, each.shots) for each in circuits]).T
        self.jobs.append(circuits)
        chances = self.means[arms] + next(self.levels)
        if self.within:
            # Each circuit's average, from 16 moments of its turn.
            moments = shots.cumsum()[:, None] - np.outer(shots, np.arange(0.5, 16) / 16)
            chances = chances * self.within(moments / shots.sum()).mean(axis=1)
        successes = self.rng.binomial(shots, chances)
        return [{0: int(n - x), 1: int(x)} for n, x in zip(shots, successes, strict=True)]


def last_standing(
    backend, method="paired", m=1, delta=0.05, tariff=None, tolerance=1e-3, budget=10**9
):
    """Run an identifier on the backend. The standing has no status if the budget ended the run."""
    count = len(backend.means)
    arms = Executor(
        backend,
        Ledger(count, budget),
        1,
        billing=Billing(backend, [tariff] * count),
        rng=backend.rng,
    )
    identify = IDENTIFIERS.choose(method, "paired", "any").function
    try:
        for standing in standings(
            identify, arms, Goal(m, delta, Tolerance(tolerance, False), None), backend.rng
        ):
            if standing.status:
                break
    except OutOfBudgetError:
        pass
    return standing


def is_wrong(standing, means):
    """Whether it claims what is false."""
    lead = means[standing.top].min() - np.delete(means, standing.top).max()
    if standing.status == "within-tolerance":
        return lead < -standing.tolerance - 1e-12
    return standing.status == "separated" and lead < 0


def fading_device(loss=0.06, curve=lambda time: time):
    """A plain PennyLane device that runs a job's circuits one after another, on one wire.

    At each `time` from 0 to 1 of a job, `loss * curve(time)` of the 1s read as 0.
    """
    import pennylane as qml

    class Fading(qml.devices.DefaultQubit):
        def execute(self, circuits, execution_config=None):
            shots = [circuit.shots.total_shots for circuit in circuits]
            lost = loss * curve(np.linspace(0, 1, sum(shots)))
            results = []
            for circuit, part in zip(circuits, np.split(lost, np.cumsum(shots)), strict=False):
                chance = abs(qml.matrix(circuit, wire_order=[0])[1, 0]) ** 2
                ones = int((self._rng.random(len(part)) < chance * (1 - part)).sum())
                results.append({"0": len(part) - ones, "1": ones})
            return tuple(results)

    return Fading(wires=1)
