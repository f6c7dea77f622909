"""Tunes an ideal schedule to a device, with the values and gradients of its circuits.

A round models the device as the closed form plus a correction that is linear in the phases, and
tries the model's best schedule within a trust region. The closed form supplies the curvature, so a
few rounds are enough.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from autograd import make_vjp
from numpy.polynomial import chebyshev

from qlearn.arms.oracle import Oracle
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.digests import digest
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.execution.allowance import Funds
from qlearn.execution.ledger import Spending
from qlearn.execution.runs import JournalPath
from qlearn.phase.descent import Model, Objective, failure_and_slopes
from qlearn.phase.oracle_circuits import success_qnode

# How far a phase may move in one round, at first.
_FIRST_REACH = 0.3
# Training stops when the model promises less than this share of the failure.
_LEAST_GAIN = 1e-3


class _Reading(NamedTuple):
    phases: Floats
    #: The measured failure at each node.
    failure: Floats
    #: From weights on the nodes to the gradient of that sum of successes. It runs circuits.
    pull_back: Callable[[Floats], Floats]


class Tuner:
    """Measures schedules at a few values of p, its nodes, and interpolates between them."""

    def __init__(
        self,
        goal: Objective,
        steps: int,
        oracle: Callable[[float], Oracle] | None,
        device: DeviceLike,
        diff_method: str,
        shots: int | None,
        funds: Funds,
    ) -> None:
        if oracle is not None and not callable(oracle):
            raise InputError(
                "oracle must be a function from p to an Oracle. For one oracle whose p is known, "
                "give oracle=lambda p: your_oracle and band=(p, p)."
            )
        self._goal, self._steps, self._shots = goal, steps, shots
        # The ideal failure has the degree 2n + 1 in p, so 2n + 2 Chebyshev nodes fix it.
        count, low, high = 2 * steps + 2, goal.p.min(), goal.p.max()
        self._nodes = goal.p
        #: The weight of each node in the value at each of the goal's points.
        self._spread: np.ndarray = np.eye(min(len(goal.p), count))
        if len(goal.p) > count:
            nodes, points = chebyshev.chebpts2(count), np.interp(goal.p, [low, high], [-1, 1])
            self._nodes = np.interp(nodes, [-1, 1], [low, high])
            self._spread = chebyshev.chebval(
                points, chebyshev.chebfit(nodes, np.eye(count), count - 1)
            )
        self._oracles = [(oracle or Oracle.bernoulli)(float(p)) for p in self._nodes]
        self._runner, node = success_qnode(
            self._oracles, device, diff_method, shots, funds, np.random.default_rng()
        )
        # At the first order, PennyLane runs the shifted circuits once for all the nodes.
        self._node = node.update(max_diff=1)

    def tune(
        self, ideal: Floats, rounds: int, journal: JournalPath, seed: checks.Seed
    ) -> dict[str, Any]:
        """The fields of a `LearnedSchedule` that the device decides."""
        runner = self._runner
        with runner.run("learn_schedule", journal, seed, self._settings, ideal.tolist()) as run:
            ideal = np.array(run.header["start"])
            best, history, run.ran_out = self._train(ideal, rounds)
            # The best of several noisy readings flatters its schedule, so both are read afresh.
            runner.ledger.held_back = Spending()
            trained, baseline = self._read(best), self._read(ideal)
            spent = runner.report()
        return spent | {
            "phases": best,
            "failure": self._score(trained),
            "baseline_phases": ideal,
            "baseline_failure": self._score(baseline),
            "standard_error": float(np.sqrt(self._variance(trained) + self._variance(baseline))),
            "device": runner.target.name,
            "status": "out-of-budget" if run.ran_out else "complete",
            "history": tuple(history),
        }

    def _settings(self) -> dict[str, Any]:
        goal, first = self._goal, self._oracles[0].original
        weights = None if goal.weights is None else goal.weights.tolist()
        return {
            "steps": self._steps,
            "band or prior": digest((goal.p.round(12).tolist(), weights)),
            "oracles": digest([oracle.standard().fingerprint for oracle in self._oracles]),
            "layouts": digest(self._runner.target.fixed_layout(first)),
            "shots": self._shots,
        }

    def _train(self, ideal: Floats, rounds: int) -> tuple[Floats, list[float], bool]:
        """The best schedule, each round's failure, and whether a limit on spending ended it."""

        def read(phases: Floats) -> _Reading:
            with self._runner.holding_back(repeats=2):
                return self._read(phases)

        best, reach, model = read(ideal), _FIRST_REACH, None
        history = [self._score(best)]
        try:
            for _ in range(rounds):
                model = model or self._model(best)
                phases = self._goal.descend(model, [best.phases], reach)
                if self._goal.of(model(phases)[0]) > (1 - _LEAST_GAIN) * self._score(best):
                    break
                tried = read(phases)
                history.append(self._score(tried))
                if history[-1] < self._score(best):
                    best, model = tried, None
                else:
                    reach /= 2
        except OutOfBudgetError:
            return best.phases, history, True
        return best.phases, history, False

    def _read(self, phases: Floats) -> _Reading:
        pull_back, success = make_vjp(self._node)(qml.numpy.array(phases))
        return _Reading(phases, 1 - np.asarray(success, float), pull_back)

    def _score(self, reading: _Reading) -> float:
        return max(self._goal.of(reading.failure @ self._spread), 0.0)

    def _variance(self, reading: _Reading) -> float:
        weights = self._spread @ self._goal.shares(reading.failure @ self._spread)
        variances = reading.failure * (1 - reading.failure) / (self._shots or np.inf)
        return float(weights**2 @ variances)

    def _model(self, reading: _Reading) -> Model:
        measured = [reading.pull_back(-row) for row in np.eye(len(self._nodes))]
        ideal, ideal_slopes = failure_and_slopes(reading.phases, self._nodes)
        offset = (reading.failure - ideal) @ self._spread
        tilt = (np.stack(qml.math.unwrap(measured), axis=-1) - ideal_slopes) @ self._spread

        def corrected(phases: Floats) -> tuple[Floats, Floats]:
            failure, slopes = self._goal.ideal(phases)
            return failure + offset + np.tensordot(phases - reading.phases, tilt), slopes + tilt

        return corrected
