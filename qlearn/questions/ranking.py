"""Which arm counts as the best. Algorithms always seek the highest mean."""

from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from qlearn.arms.arm_set import ArmSet
from qlearn.base import checks
from qlearn.base.protocols import Arms
from qlearn.base.views import ArmsView

Rank = Literal["highest", "lowest", "magnitude"]
RANKS: tuple[Rank, ...] = get_args(Rank)


def merit(rank: Rank, mean: Any) -> Any:
    """What the best arm has most of."""
    return {"highest": mean, "lowest": -mean, "magnitude": abs(mean)}[rank]


def superlative(rank: Rank, quantity: str) -> str:
    """Such as "lowest error"."""
    return f"largest {quantity} in magnitude" if rank == "magnitude" else f"{rank} {quantity}"


@dataclass(frozen=True)
class Ranking:
    """Translates between the user's means and those that an algorithm sees."""

    arm_set: ArmSet
    rank: Rank
    #: Whether the algorithm sees 1 − μ.
    mirrored: bool
    #: Whether it must try both signs of each arm. A reward of zero then lies at ½.
    is_signed: bool = False

    @classmethod
    def checked(cls, arm_set: ArmSet, rank: object) -> "Ranking":
        name = cast(Rank, checks.choice("rank", rank, RANKS))
        low, high = arm_set.scale
        if name == "magnitude" and low < 0 < high:
            return cls(arm_set.centred(), name, mirrored=False, is_signed=True)
        return cls(arm_set, name, name == "lowest" or (name == "magnitude" and low < 0))

    @property
    def settings(self) -> dict[str, str]:
        """For the journal. The default adds nothing, as in journals that predate ranks."""
        if self.is_signed:
            return {"rank": "magnitude"}
        return {"rank": "lowest"} if self.mirrored else {}

    def view(self, arms: Arms) -> Arms:
        return ArmsView(arms, mirrored=True) if self.mirrored else arms

    def scores(self, means: Any) -> Any:
        """From the means that an algorithm sees, what its best arm has most of."""
        return abs(means - 0.5) if self.is_signed else means

    def in_units(self, means: Any) -> Any:
        return self.arm_set.in_units(1 - means if self.mirrored else means)

    def bounds_in_units(self, lower: Any, upper: Any) -> tuple[Any, Any]:
        if self.mirrored:
            lower, upper = upper, lower
        return self.in_units(lower), self.in_units(upper)
