"""What the runner asks of a kind of study."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qlearn.base.io.user_code import is_reference, load_object
from qlearn.base.tariff import Tariff


@dataclass(frozen=True)
class Trial:
    """All that decides a trial but its seed."""

    instance: Any
    method: Any
    #: "exact", or a profile.
    device: Any
    settings: Mapping[str, Any]

    def with_settings(self, **settings: Any) -> "Trial":
        return replace(self, settings={**self.settings, **settings})


class Instance(NamedTuple):
    name: str
    #: What a trial is given.
    value: Any
    #: What tells it from others, in plain values or the user's own objects. Stored trials are
    #: found by it, so it holds none of qlearn's classes, whose names and attributes may change.
    identity: Any
    #: Those that its oracles bring with them.
    devices: Sequence[Any] = ()


class Trials(NamedTuple):
    """The trials of one seed."""

    #: One for each trial. Under "curve", a row may have a number for each checkpoint.
    rows: list[dict[str, Any]]
    checkpoints: Sequence[int] = ()


class Kind(ABC):
    name: str
    #: What one instance is called, and its key in a table.
    subject: str
    #: The keys of [settings] and [sweep]. A method's table takes them too.
    settings: tuple[str, ...]
    #: Whether a method's table may have other keys, which the method itself checks.
    methods_have_settings = False
    #: The setting that limits what one trial spends.
    budget = "budget"
    #: The columns that a summary shows. A plot draws the first.
    measures: tuple[str, ...]
    #: The columns that are computed from the true means.
    scores: tuple[str, ...] = ()
    #: What the checkpoints of a curve count.
    clock = ""

    @abstractmethod
    def instance(self, subject: Any, options: dict[str, Any], folder: Path) -> Instance:
        """The instance, from its entry in a study whose files lie in `folder`."""

    @abstractmethod
    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        """Run `batch_size(trial)` trials. A `journal` is given where shots cost money."""

    @abstractmethod
    def check(self, trial: Trial, journal: Path | None) -> None:
        """Raise what a real trial would raise for its settings, and spend nothing."""

    def batch_size(self, trial: Trial) -> int:
        return 1

    def method_identity(self, method: Any) -> Any:
        """As `Instance.identity`."""
        return method.strip().lower().replace("_", "-") if isinstance(method, str) else method

    def fitted(self, trial: Trial) -> Trial:
        """The trial without what does not apply to its method."""
        return trial


def resolved(value: Any, folder: Path) -> Any:
    """A setting as Python sees it. TOML has no null and no functions, so text stands for them."""
    if not isinstance(value, str):
        return value
    if is_reference(value):
        return load_object(str(folder / value.strip()))
    return None if value.strip().lower() == "null" else value


def label(value: Any) -> str:
    """A short name for a method or a setting."""
    if isinstance(value, str):
        return value.rpartition(".py:")[2]
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(label, value))}]"
    if isinstance(value, Tariff):
        prices = (f"{name}={price:.12g}" for name, price in value.prices().items() if price)
        return " ".join([*prices, value.unit]).rstrip()
    if value is None or isinstance(value, int | float | np.generic | Path):
        return str(value)
    return getattr(value, "__name__", type(value).__name__)


def labelled(name: str, settings: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{key}={label(value)}" for key, value in settings.items())])
