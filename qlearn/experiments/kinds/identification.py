"""Find the best arm, or the top m, with a stated confidence."""

from pathlib import Path

import numpy as np

from qlearn.experiments.kinds._arms import ArmsKind, shared_arguments
from qlearn.experiments.kinds._kind import Batch, Trial
from qlearn.selection import top_arms


class Identification(ArmsKind):
    name = "identification"
    settings = ("m", "delta", "estimator", "tolerance", "budget", "noise", "max_depth")
    measures: tuple[str, ...] = ("queries", "correct", "batches")

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Batch:
        arms = trial.instance.shuffled(rng)
        settings = {"m": 1, **trial.settings, **shared_arguments(trial, rng, journal)}
        result = top_arms(arms, **settings)
        shortfall = trial.instance.shortfall(result.arms)
        row = {
            "queries": result.queries,
            "correct": shortfall <= (result.tolerance or 0.0),
            "batches": result.batches,
            "shortfall": shortfall,
            "status": result.status,
            "chosen": ", ".join(map(str, result.arms)),
        }
        return Batch([row])


KIND = Identification()
