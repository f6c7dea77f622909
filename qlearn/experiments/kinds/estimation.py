"""Estimate one oracle's mean."""

import math
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from qlearn.base.checks import known_keys
from qlearn.base.errors import InputError
from qlearn.experiments.kinds._arms import ArmsKind, arms_instance, bill, shared_arguments
from qlearn.experiments.kinds._kind import Instance, Trial, Trials, label, resolved
from qlearn.questions.estimate import estimate


class EstimationKind(ArmsKind):
    name = "estimation"
    subject = "oracle"
    settings = (
        *("epsilon", "relative", "delta", "budget", "tariff", "max_cost", "noise"),
        *("max_depth", "mitigate", "shots", "twirl"),
    )
    scores = ("covered", "error")
    measures = ("queries", "covered", "error")

    def instance(self, subject: Any, options: dict[str, Any], folder: Path) -> Instance:
        known_keys(options, ("name", self.subject), "an instance")
        oracle = resolved(subject, folder)
        if isinstance(oracle, str | list | tuple | dict):
            raise InputError(
                f"An instance is one mean, such as 0.3, or one oracle as file.py:name, not "
                f"{label(subject)}."
            )
        found = arms_instance([oracle])
        noun, mean = "mean" if isinstance(oracle, Real) else "oracle", found.value.means[0]
        if isinstance(subject, str):
            return found._replace(name=label(subject))
        return found if math.isnan(mean) else found._replace(name=f"{noun} {mean:.6g}")

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        oracle, noiseless = trial.instance.arms[0], trial.settings.get("mitigate", False)
        result = estimate(oracle, **trial.settings, **shared_arguments(trial, rng, journal))
        # A run that makes no claim has nothing to score.
        has_value = not math.isnan(result.value)
        means = trial.instance.means_on(trial.device, noiseless) if has_value else None
        lower, upper = result.interval
        row = {
            "queries": result.queries,
            "covered": means and lower - 1e-12 <= means[0] <= upper + 1e-12,
            "error": means and abs(result.value - means[0]),
            "batches": result.batches,
            "value": result.value if has_value else None,
            "lower": lower,
            "upper": upper,
            "status": result.status,
        }
        return Trials([row | bill(result)])


KIND = EstimationKind()
