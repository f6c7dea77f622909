"""Play the stochastic bandit, in which each query is a round."""

from pathlib import Path

import numpy as np

from qlearn.experiments.kinds._arms import ArmsKind, bill, shared_arguments
from qlearn.experiments.kinds._kind import Trial, Trials
from qlearn.questions.play import play


class RegretKind(ArmsKind):
    name = "regret"
    # With max_cost, trials would end at different rounds, and their curves have no mean.
    settings = ("horizon", "tariff", "rank", "checkpoints", "noise", "max_depth")
    budget = "horizon"
    needs_budget = True
    scores = ("regret", "curve")
    measures = ("regret", "batches")
    clock = "round"

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        arms = trial.instance.shuffled(rng)
        result = play(arms, **trial.settings, **shared_arguments(trial, rng, journal))
        row = {"regret": result.total, "batches": result.batches} | bill(result)
        if result.regret is None:
            return Trials([row])
        return Trials([row | {"curve": result.regret.round(4)}], result.checkpoints.tolist())


KIND = RegretKind()
