"""Find the best arm, or the top m, with a stated confidence."""

from pathlib import Path

import numpy as np

from qlearn.arms.strong import StrongOracle
from qlearn.base.errors import InputError
from qlearn.experiments.kinds._arms import ArmsKind, bill, shared_arguments
from qlearn.experiments.kinds._kind import Trial, Trials
from qlearn.questions.top_arms import top_arms


class IdentificationKind(ArmsKind):
    name = "identification"
    settings = (
        *("m", "rank", "delta", "estimator", "tolerance"),
        *("budget", "tariff", "max_cost", "noise", "max_depth", "strong"),
        *("mitigate", "shots", "twirl"),
    )
    scores = ("correct", "shortfall")
    measures = ("queries", "correct", "batches")

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        arms = trial.instance.shuffled(rng)
        settings = {"m": 1, **trial.settings, **shared_arguments(trial, rng, journal)}
        is_strong = settings.pop("strong", str(trial.method).lower() == "strong")
        if not isinstance(is_strong, bool):
            raise InputError(f"strong must be true or false, not {is_strong!r}.")
        if is_strong and not isinstance(arms, StrongOracle):
            arms = StrongOracle(arms)
        result = top_arms(arms, **settings)
        noiseless = settings.get("mitigate", False)
        shortfall = trial.instance.shortfall(result.arms, result.rank, trial.device, noiseless)
        row = {
            "queries": result.queries,
            "correct": None if shortfall is None else shortfall <= (result.tolerance or 0.0),
            "batches": result.batches,
            "strong_queries": getattr(result, "strong_queries", 0),
            "shortfall": shortfall,
            "status": result.status,
            "chosen": ", ".join(map(str, result.arms)),
        }
        return Trials([row | bill(result)])


KIND = IdentificationKind()
