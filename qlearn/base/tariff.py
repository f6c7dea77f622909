"""What a provider charges."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, NamedTuple

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.text import printable

_LABELS = ("least_per", "unit", "date")


@dataclass(frozen=True)
class Tariff:
    """A provider's prices, by which qlearn plans its jobs and states their cost.

    A job costs its fee, the fee of each circuit in it, and for each shot the sum of the shot's own
    price, its queries, its gates and its time. If that is less than `least_job`, it costs
    `least_job`.

    Args:
        job: The fee for one job: one submission, of one or more circuits.
        shot: The price of one shot, however deep.
        circuit: The fee for each circuit in a job.
        query: The price of each use of an oracle or its inverse in a shot.
        one_qubit_gate: The price of each such gate in a shot.
        two_qubit_gate: The price of each such gate in a shot.
        second: The price of each second that a shot keeps the machine busy.
        least_job: The least that a job costs.
        least_per: Whether `least_job` is charged once for a "job" or for each "circuit" in it.
            If this is not given, the cost is by the first, and on a remote device `max_cost`
            leaves room for the second.
        unit: What the prices are in, such as "USD" or "QPU seconds".
        date: When the prices were published.

    Raises:
        InputError: A price is negative or no number, all are zero, or `least_per` is unknown.

    Example:
        >>> tariff = qlearn.Tariff(job=3.2, shot=0.00056, unit="USD")
        >>> result = qlearn.best_arm([0.5, 0.3], device="exact", tariff=tariff, seed=1)
        >>> round(result.cost, 6) == round(3.2 * result.jobs + 0.00056 * result.shots, 6)
        True
    """

    job: float = 0.0
    shot: float = 0.0
    _: KW_ONLY
    circuit: float = 0.0
    query: float = 0.0
    one_qubit_gate: float = 0.0
    two_qubit_gate: float = 0.0
    second: float = 0.0
    least_job: float = 0.0
    least_per: str = ""
    unit: str = ""
    date: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            checked = str(value) if name in _LABELS else checks.number(name, value, low=0)
            object.__setattr__(self, name, checked)
        if self.least_per:
            per = checks.choice("least_per", self.least_per, ("job", "circuit"))
            object.__setattr__(self, "least_per", per)
        if not any(self.prices().values()):
            raise InputError("A tariff needs a price above zero, as in job=3.2 or shot=0.00056.")

    @classmethod
    def checked(cls, given: Any) -> "Tariff":
        """A tariff as it is, or from a table of its arguments."""
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            raise InputError(
                f"tariff must be a qlearn.Tariff, such as Tariff(job=3.2, shot=0.00056), not "
                f"{given!r}."
            )
        return cls(**checks.known_keys(given, [each.name for each in fields(cls)], "the tariff"))

    def prices(self) -> dict[str, float]:
        """Each price, by the name of its argument."""
        # Stored runs know a tariff by this table, and older ones have no `second`.
        absent = _LABELS if self.second else (*_LABELS, "second")
        return {name: value for name, value in vars(self).items() if name not in absent}

    @property
    def counts_gates(self) -> bool:
        return bool(self.one_qubit_gate or self.two_qubit_gate)

    @property
    def prices_depth(self) -> bool:
        """Whether a shot's price depends on its compiled circuit."""
        return self.counts_gates or bool(self.second)


class Prices(NamedTuple):
    """One arm's prices, for planning. A shot of n queries costs about `shot` + n `query`."""

    job: float = 0.0
    circuit: float = 0.0
    shot: float = 0.0
    query: float = 1.0
    least_job: float = 0.0


def amount(cost: float, unit: str) -> str:
    """A cost as people write it, such as "7.20 USD"."""
    figure = f"{cost:,.2f}" if cost >= 0.1 or not cost else f"{cost:.2g}"
    return f"{figure} {printable(unit)}".rstrip()
