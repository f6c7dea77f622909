"""Name the likeliest best arm for a fixed number of queries, or a fixed sum of money."""

from pathlib import Path

import numpy as np

from qlearn.experiments.kinds._arms import ArmsKind, bill, shared_arguments
from qlearn.experiments.kinds._kind import Trial, Trials
from qlearn.questions.likeliest_best import likeliest_best


class FixedBudgetKind(ArmsKind):
    name = "fixed-budget"
    settings = ("budget", "tariff", "max_cost", "rank", "noise", "max_depth")
    needs_budget = True
    scores = ("correct", "shortfall")
    measures = ("correct", "shortfall", "queries")

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        arms = trial.instance.shuffled(rng)
        result = likeliest_best(arms, **trial.settings, **shared_arguments(trial, rng, journal))
        shortfall = trial.instance.shortfall([result.arm], result.rank, trial.device)
        row = {
            "correct": None if shortfall is None else not shortfall,
            "shortfall": shortfall,
            "queries": result.queries,
            "batches": result.batches,
            "chosen": str(result.arm),
        }
        return Trials([row | bill(result)])


KIND = FixedBudgetKind()
