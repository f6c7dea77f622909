"""What the kinds share whose instances are arms with fixed means."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.base.settings import known_keys
from qlearn.experiments.kinds._kind import Kind, Trial, label, resolved
from qlearn.instances import INSTANCES
from qlearn.lineup import line_up
from qlearn.means_table import read_means

_TABLES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class ArmSet:
    #: Oracles or plain means, by name.
    arms: dict[Hashable, Any]
    #: Without noise. They score a trial, and no method sees them.
    means: dict[Hashable, float]
    fingerprints: tuple[str, ...]

    @classmethod
    def of(cls, arms: Any) -> "ArmSet":
        given = dict(arms.items()) if hasattr(arms, "items") else None
        lineup = line_up(arms)
        by_name = given or dict(enumerate(arms))
        means = [float(lineup.in_units(math.sin(source.angle()) ** 2)) for source in lineup.sources]
        prints = tuple(source.fingerprint() for source in lineup.sources)
        return cls(by_name, dict(zip(by_name, means, strict=True)), prints)

    @property
    def identity(self) -> Any:
        """What tells this instance from others. A gate's own state changes as it is used."""
        ranges = [getattr(arm, "reward_range", None) for arm in self.arms.values()]
        has_device = [getattr(arm, "device", None) is not None for arm in self.arms.values()]
        return list(map(str, self.arms)), self.fingerprints, ranges, has_device

    @property
    def devices(self) -> list[Any]:
        """Those that oracles bring with them."""
        own = (getattr(arm, "device", None) for arm in self.arms.values())
        return [device for device in own if device is not None]

    def shuffled(self, rng: np.random.Generator) -> dict[Hashable, Any]:
        """In a new order, so that no method gains from an arm's place."""
        pairs = list(self.arms.items())
        return dict(pairs[place] for place in rng.permutation(len(pairs)))

    def shortfall(self, chosen: Sequence[Hashable]) -> float:
        """By how much the best arm left out beats the worst one chosen."""
        left_out = max(mean for name, mean in self.means.items() if name not in chosen)
        # Equal circuits can differ by rounding.
        return max(round(left_out - min(self.means[name] for name in chosen), 12), 0.0)


class ArmsKind(Kind):
    subject = "arms"

    def instance(self, subject: Any, options: dict[str, Any], folder: Path) -> tuple[str, ArmSet]:
        known_keys(options, ("name", self.subject), "an instance")
        if isinstance(subject, str | PathLike) and str(subject).lower().endswith(_TABLES):
            return Path(subject).stem, ArmSet.of(read_means(folder / subject))
        arms = resolved(subject, folder)
        if isinstance(arms, str):
            name = checks.choice("instance", arms, INSTANCES)
            return name, ArmSet.of(INSTANCES[name])
        if not isinstance(arms, Sequence | np.ndarray | Mapping) and not hasattr(arms, "items"):
            raise InputError(
                f"An instance is a list of arms, not {label(subject)}. Put its arms in brackets "
                "of their own, as in instances = [[0.5, 0.4]]."
            )
        found = ArmSet.of(arms)
        if isinstance(subject, str):
            return label(subject), found
        means = list(found.means.values())
        return ", ".join(f"{mean:.4g}" for mean in means[:4]) + ", …" * (len(means) > 4), found

    def rehearse(self, trial: Trial, journal: Path | None) -> None:
        if trial.settings.get("budget") is not None:
            checks.count("budget", trial.settings["budget"])
        with suppress(OutOfBudgetError):
            self.run(trial.with_settings(budget=0), np.random.default_rng(0), journal)


def shared_arguments(trial: Trial, rng: np.random.Generator, journal: Path | None) -> dict:
    """The keywords that all public calls on arms take."""
    # A journal knows its run by a seed that is a number.
    seed = int(rng.integers(2**63))
    return {"method": trial.method, "device": trial.device, "seed": seed, "journal": journal}
