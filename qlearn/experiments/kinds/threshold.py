"""Say which arms are above a number, and which below."""

from pathlib import Path

import numpy as np

from qlearn.base.errors import InputError
from qlearn.experiments.kinds._arms import ArmsKind, bill, shared_arguments
from qlearn.experiments.kinds._kind import Trial, Trials
from qlearn.questions.threshold import threshold


class ThresholdKind(ArmsKind):
    name = "threshold"
    settings = (
        *("threshold", "delta", "tolerance"),
        *("budget", "tariff", "max_cost", "noise", "max_depth"),
    )
    scores = ("correct",)
    measures = ("queries", "correct", "batches")

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        if "threshold" not in trial.settings:
            raise InputError("This kind of study needs threshold. Set it in [settings] or [sweep].")
        arms = trial.instance.shuffled(rng)
        result = threshold(arms, **trial.settings, **shared_arguments(trial, rng, journal))
        correct = None
        if means := trial.instance.means_on(trial.device):
            gaps = {name: mean - result.threshold for name, mean in means.items()}
            correct = (
                all(gaps[name] > 0 for name in result.above)
                and all(gaps[name] < 0 for name in result.below)
                and all(abs(gaps[name]) <= result.tolerance for name in result.tied)
                and not result.undecided
            )
        row = {"queries": result.queries, "correct": correct, "batches": result.batches}
        sides = {
            side: ", ".join(sorted(map(str, getattr(result, side))))
            for side in ("above", "below", "tied")
        }
        return Trials([row | {"status": result.status} | sides | bill(result)])


KIND = ThresholdKind()
