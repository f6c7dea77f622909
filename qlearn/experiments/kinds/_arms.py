"""What the kinds share whose instances are arms with fixed means."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qlearn.arms.arm_set import ArmSet, as_arm_set
from qlearn.arms.strong import StrongOracle
from qlearn.arms.strong_arms import strong_arm_set
from qlearn.base import checks
from qlearn.base.angles import mean_of
from qlearn.base.checks import known_keys
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.base.io.means_table import read_means
from qlearn.base.io.tables import is_table
from qlearn.experiments.kinds._kind import Instance, Kind, Trial, label, labelled, resolved
from qlearn.instances import INSTANCES
from qlearn.questions.options import Options
from qlearn.questions.ranking import Rank, merit
from qlearn.questions.results import Run
from qlearn.questions.session import Setup


@dataclass(frozen=True)
class StudyArms:
    #: Oracles or plain means by name, or a strong oracle.
    arms: Any
    #: Without noise. No method sees them. A sampler's is NaN.
    means: dict[Hashable, float]
    has_own_devices: bool

    def shuffled(self, rng: np.random.Generator) -> Any:
        """In a new order, so that no method gains from an arm's place."""
        if isinstance(self.arms, StrongOracle):
            return self.arms
        pairs = list(self.arms.items())
        return dict(pairs[place] for place in rng.permutation(len(pairs)))

    def means_on(self, device: Any, noiseless: bool = False) -> dict[Hashable, float] | None:
        """What a run on this device claims to measure, or None if it cannot be computed."""
        if np.isnan(list(self.means.values())).any():
            return None
        is_ideal = device == "exact" and not self.has_own_devices
        if noiseless or is_ideal or isinstance(self.arms, StrongOracle):
            return self.means
        means = Setup(as_arm_set(self.arms), Options(device=device)).true_means()
        return None if means is None else dict(zip(self.means, means.tolist(), strict=True))

    def shortfall(
        self, chosen: Sequence[Hashable], rank: Rank, device: Any, noiseless: bool = False
    ) -> float | None:
        """By how much the best arm left out beats the worst one chosen, if that can be known."""
        if not chosen or (means := self.means_on(device, noiseless)) is None:
            return None
        left_out = max(merit(rank, mean) for name, mean in means.items() if name not in chosen)
        worst = min(merit(rank, means[name]) for name in chosen)
        # Equal circuits can differ by rounding.
        return max(round(left_out - worst, 12), 0.0)


def arms_instance(arms: Any, name: str | None = None) -> Instance:
    """By default it is named by its first means."""
    is_strong = isinstance(arms, StrongOracle)
    if is_strong:
        arm_set = ArmSet(arms.names, strong_arm_set(arms).arms[:-1], arms.scale)
    else:
        arm_set = as_arm_set(arms)
        arms = dict(arms.items() if hasattr(arms, "items") else enumerate(arms))
    angles = [each.angle() if each.is_known else np.nan for each in arm_set.arms]
    means = [float(arm_set.in_units(mean_of(each))) for each in angles]
    shown = ["sampler" if np.isnan(mean) else f"{mean:.4g}" for mean in means[:4]]
    devices = [each.device for each in arm_set.arms if each.device is not None]
    oracles = [] if is_strong else [each for each in arms.values() if hasattr(each, "original")]
    identity = {
        "strong": is_strong,
        "names": list(map(str, arm_set.names)),
        "range": list(map(float, arm_set.scale)),
        "circuits": [(each.fingerprint(), each.device is None) for each in arm_set.arms],
        # On a noisy device, the wires and the gates as they were written matter too.
        "written": [
            repr((each.labels, each.is_laid_out, each.outline))
            for each in (oracle.original for oracle in oracles)
        ],
    }
    return Instance(
        name or ", ".join(shown) + ", …" * (len(means) > 4),
        StudyArms(arms, dict(zip(arm_set.names, means, strict=True)), bool(devices)),
        identity,
        devices,
    )


class ArmsKind(Kind):
    subject = "arms"
    #: Whether the call spends its whole budget, and so cannot be given none.
    needs_budget = False

    def instance(self, subject: Any, options: dict[str, Any], folder: Path) -> Instance:
        options = known_keys(options, ("name", self.subject, "column"), "an instance")
        if is_table(subject):
            table = read_means(folder / subject, options.get("column"))
            return arms_instance(table.means, labelled(Path(subject).stem, options))
        if options:
            raise InputError(f"column is for a table, and {label(subject)} is none. Leave it out.")
        arms = resolved(subject, folder)
        if isinstance(arms, str):
            name = checks.choice("instance", arms, INSTANCES)
            return arms_instance(INSTANCES[name], name)
        if not isinstance(arms, Sequence | np.ndarray | StrongOracle) and not hasattr(
            arms, "items"
        ):
            raise InputError(
                f"An instance is a list of arms, not {label(subject)}. Put its arms in brackets "
                "of their own, as in instances = [[0.5, 0.4]]."
            )
        return arms_instance(arms, label(subject) if isinstance(subject, str) else None)

    def check(self, trial: Trial, journal: Path | None) -> None:
        if (budget := trial.settings.get(self.budget)) is not None:
            budget = checks.count(self.budget, budget)
        if not self.needs_budget:
            trial = trial.with_settings(budget=0)
        elif budget is None and trial.settings.get("max_cost") is None:
            limit = self.budget + " or max_cost" * ("max_cost" in self.settings)
            raise InputError(f"This kind of study needs {limit}. Set it in [settings] or [sweep].")
        else:
            trial, journal = _on_coins(trial, self.budget, budget), None
        with suppress(OutOfBudgetError):
            self.run(trial, np.random.default_rng(0), journal)


def _on_coins(trial: Trial, setting: str, budget: int | None) -> Trial:
    """A trial of one query for each arm, which runs no circuit."""
    count = len(trial.instance.means)
    settings: dict[str, Any] = {setting: min(budget or count, count)}
    if trial.settings.get("tariff") is None and "max_cost" in trial.settings:
        settings["tariff"] = None if trial.device == "exact" else trial.device.tariff
        if trial.instance.has_own_devices:
            # Coins have not the tariffs of those devices.
            settings["max_cost"] = None
    if trial.device != "exact" and trial.settings.get("noise", "auto") == "auto":
        settings["noise"] = trial.device.noise
    # A user's method may need more queries than that.
    method = "auto" if callable(trial.method) else trial.method
    return Trial(
        arms_instance([0.5] * count).value, method, "exact", {**trial.settings, **settings}
    )


def bill(result: Run) -> dict[str, Any]:
    """The columns that a trial gains from a tariff, or from mitigation."""
    if result.cost is None:
        return {"jobs": result.jobs, "shots": result.shots} if result.method == "fringes" else {}
    return {"cost": result.cost, "unit": result.unit, "jobs": result.jobs, "shots": result.shots}


def shared_arguments(
    trial: Trial, rng: np.random.Generator, journal: Path | None
) -> dict[str, Any]:
    """The keywords that all public calls on arms take."""
    # A journal knows its run by a seed that is a number.
    seed = int(rng.integers(2**63))
    shared = {"method": trial.method, "device": trial.device, "seed": seed, "journal": journal}
    # The study has the one progress bar.
    return shared | {"progress": False}
