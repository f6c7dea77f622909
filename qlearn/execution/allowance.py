"""Which tariff each arm of a call runs under, and the limits on what the call may spend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.tariff import Tariff, amount
from qlearn.execution.ledger import Ledger

if TYPE_CHECKING:
    from qlearn.backends.drivers.target import Target

#: A tariff, or the name or path of a profile that has one.
TariffLike: TypeAlias = Tariff | str | PathLike[str] | None

#: Providers' fees for a job are worth between about 4 and 6,000 shots, and a queue costs more.
DEAR_JOBS = Tariff(job=2000, query=1)


class Funds(NamedTuple):
    """A call's arguments about spending, as the user gave them."""

    budget: int | None = None
    tariff: TariffLike = None
    max_cost: float | None = None


@dataclass(frozen=True)
class Allowance:
    """The prices that a call plans by, and the most that it may spend."""

    #: For each arm, or none at all. None is a device that runs for free.
    tariffs: Sequence[Tariff | None]
    #: Of the cost. None if some price is not known, so that no cost can be stated.
    unit: str | None
    budget: int | None
    max_cost: float | None

    @classmethod
    def checked(cls, funds: Funds, targets: Sequence["Target"], arms: int) -> "Allowance":
        tariffs, unit = _tariffs(funds.tariff, targets, arms)
        budget, max_cost = funds.budget, funds.max_cost
        if max_cost is not None and unit is None:
            raise InputError(
                "max_cost needs prices. Give a tariff too, such as "
                "qlearn.Tariff(job=3.2, shot=0.00056), or limit the queries by budget."
            )
        return cls(
            tariffs,
            unit,
            None if budget is None else checks.count("budget", budget, low=0),
            None if max_cost is None else checks.number("max_cost", max_cost, low=0),
        )

    def ledger(self, arms: int) -> Ledger:
        return Ledger(arms, self.budget, self.max_cost, self.unit)

    def require_limit(self, paid_device: str, budget: str, advice: str = "") -> None:
        """`budget` is the words for the limit that needs no prices."""
        if self.budget is None and self.max_cost is None:
            money = "" if self.unit is None else ", or max_cost"
            raise InputError(
                f"{paid_device} is not known to be a local simulator, so its shots may cost "
                f"money. Set {budget}{money}{advice}."
            )


def for_cost(cost: float | None, unit: str) -> str:
    """The end of a sentence about what was used, if that has a price."""
    return "" if cost is None else f", for {amount(cost, unit)}"


def checked_tariff(given: TariffLike | Mapping[str, Any]) -> Tariff:
    if not isinstance(given, str | PathLike):
        return Tariff.checked(given)
    from qlearn.backends.drivers.profiles import find_profile

    profile = find_profile(given)
    if profile.tariff is None:
        raise InputError(
            f"The profile {profile.name} has no [tariff]. Name one that has, such as ibm.hardware, "
            "or give the prices."
        )
    return profile.tariff


def _tariffs(
    tariff: TariffLike, targets: Sequence["Target"], arms: int
) -> tuple[Sequence[Tariff | None], str | None]:
    if tariff is not None:
        given = checked_tariff(tariff)
        return [given] * arms, given.unit
    if any(not (target.local or target.tariff) for target in targets):
        return [None if target.local else DEAR_JOBS for target in targets], None
    tariffs = [target.tariff for target in targets]
    units = {tariff.unit for tariff in tariffs if tariff}
    if len(units) > 1:
        raise InputError(
            f"The devices' tariffs are in different units: {', '.join(map(repr, sorted(units)))}. "
            "Give their profiles one unit, or give the call a tariff."
        )
    return (tariffs, units.pop()) if units else ((), None)
