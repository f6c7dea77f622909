"""The arguments that the public calls share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeAlias

from qlearn.backends.drivers import DeviceLike
from qlearn.base.checks import Seed
from qlearn.base.errors import InputError
from qlearn.base.progress import Progress
from qlearn.execution.allowance import Funds, TariffLike
from qlearn.execution.runs import JournalPath, Steps
from qlearn.questions.ranking import Rank

if TYPE_CHECKING:
    from qlearn.arms.oracle import Oracle

#: The method of `mitigate=True`. Naming it means the same.
FRINGES = "fringes"

#: An oracle, a circuit that returns `qml.expval`, or a plain mean.
ArmLike: TypeAlias = "Oracle | Callable[[], Any] | float"
#: A list of arms, or a dict of them by name.
ArmsLike: TypeAlias = "Iterable[ArmLike] | Mapping[Any, ArmLike]"


@dataclass(frozen=True, kw_only=True)
class Options:
    """Where and how a call runs, as the user gave it. `top_arms` describes each field."""

    device: DeviceLike = None
    noise: str = "auto"
    mitigate: bool = False
    shots: int | None = None
    twirl: bool = True
    max_depth: int | None = None
    rank: Rank = "highest"
    budget: int | None = None
    tariff: TariffLike = None
    max_cost: float | None = None
    seed: Seed = None
    journal: JournalPath | Steps = None
    progress: Progress = None
    shortcut: bool = True

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **fixed: Any) -> "Options":
        """Those of a call's `locals()` that are options, and any that the call itself fixes."""
        names = (each.name for each in fields(cls))
        given = {name: arguments[name] for name in names if name in arguments}
        if given.get("mitigate") is False and str(arguments.get("method")).lower() == FRINGES:
            given["mitigate"] = True
        return cls(**given | fixed)

    @property
    def funds(self) -> Funds:
        return Funds(self.budget, self.tariff, self.max_cost)

    def __post_init__(self) -> None:
        for name in ("mitigate", "twirl"):
            if (value := getattr(self, name)) not in (True, False):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        if not self.mitigate and (self.shots is not None or not self.twirl):
            name = "shots" if self.twirl else "twirl"
            raise InputError(f"{name} only has a meaning with mitigate. Set that, or leave it out.")
