"""A recorded table of costs, replayed."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.io.tables import Column
from qlearn.environments.base import Environment, Step, shuffled
from qlearn.environments.trace_file import read_costs

# One outlier must not squeeze every other loss towards 0, where no policy learns.
_CAP_PERCENTILE = 99
# A failure must be worse than a slow success: the task waits, and is then sent again.
_FAILURE_FACTOR = 2


class Trace(Environment):
    """Recorded costs, mapped into [0, 1] as `mapping` says. `Trace.read` takes them from a file.

    The loss is the cost's place between 0 (or the least cost, if that is negative) and `cap`, and
    at most 1. The rows are spread evenly over a run of any length.

    Args:
        costs: An array shaped (rounds, providers). An infinite cost is a failure, with the loss 1.
        names: The providers' names.
        cap: The cost whose loss is 1. By default it is 1 for costs in [0, 1], and otherwise their
            99th percentile, or twice that if there are failures.
        arms: Each trial gets this many providers at random. By default it has all.

    Raises:
        InputError: The costs have another shape or a gap, or a setting is outside its range.

    >>> qlearn.environments.Trace([[40, 80], [300, 60]], cap=200).losses.tolist()
    [[0.2, 0.4], [1.0, 0.3]]
    """

    def __init__(
        self,
        costs: Any,
        names: Sequence[str] | None = None,
        cap: float | None = None,
        arms: int | None = None,
    ) -> None:
        table = as_floats("costs", costs)
        if table.ndim != 2 or not len(table) or table.shape[1] < 2:
            raise InputError(
                "costs must be shaped (rounds, providers), with at least one round and two "
                f"providers, not {table.shape}."
            )
        for row, column in np.argwhere(~(table > -np.inf))[:1]:
            raise InputError(f"costs[{row}, {column}] is {table[row, column]}. Put a number there.")
        self.default_rounds, providers = table.shape
        self.names = tuple(map(str, range(providers) if names is None else names))
        if len(self.names) != providers:
            raise InputError(f"Give one name for each of {providers} providers.")
        self.arms = providers if arms is None else checks.count("arms", arms, 2, providers)
        self.low = min(float(table.min()), 0.0)
        #: The share of the costs that are failures.
        self.failed = float(np.isinf(table).mean())
        self.cap = self._default_cap(table[np.isfinite(table)]) if cap is None else cap
        self.cap = checks.number("cap", self.cap, self.low, strict=True)
        #: The share of the costs that lie above the cap.
        self.clipped = float(np.mean(table > self.cap)) - self.failed
        self.losses = np.minimum((table - self.low) / (self.cap - self.low), 1.0)
        #: What the file has beside costs: an index, a time, notes, a row of totals.
        self.skipped: tuple[str, ...] = ()
        #: For a file in long form, the column of its costs.
        self.column: str | None = None

    @classmethod
    def read(
        cls,
        path: str | PathLike[str],
        cap: float | None = None,
        arms: int | None = None,
        index: bool | None = None,
        *,
        column: Column | Sequence[Column] | None = None,
        by: Column | None = None,
        skip: Column | Sequence[Column] | None = None,
        failure: str | float | Sequence[str | float] | None = None,
    ) -> "Trace":
        """The trace in a delimited text file. A column is given by its heading, or counted from 1.

        The file has a column for each provider, or is in long form: a row for each cost, and a
        column that names its provider.

        Args:
            index: Whether the first column is an index or a time. By default it is recognised.
            column: The columns that are providers. In long form, the one that holds the costs.
            by: In long form, the column that names the providers.
            skip: Columns to leave out.
            failure: What the file has in place of a failed task's cost, such as -1, "timeout" or
                "". An empty list says that every number is a cost.

        Raises:
            InputError: If the file could be read in two ways. The message names the argument that
                settles it.
        """
        costs = read_costs(path, index, column, by, skip, failure)
        trace = cls(costs.values, costs.names, cap, arms)
        trace.skipped, trace.column = costs.skipped, costs.column
        return trace

    def _default_cap(self, costs: Floats) -> float:
        if self.low == 0 and costs.max(initial=0) <= 1:
            return 1.0
        caps = np.percentile(costs, _CAP_PERCENTILE, method="higher"), costs.max(), self.low + 1
        cap = next(float(cap) for cap in caps if cap > self.low)
        return self.low + _FAILURE_FACTOR * (cap - self.low) if self.failed else cap

    @property
    def mapping(self) -> str:
        """The map from costs to losses, in words."""
        cost = self.column or "cost"
        cost = f"({cost} + {-self.low:g})" if self.low else cost
        failures = f"; the {100 * self.failed:.3g}% that failed have loss 1" if self.failed else ""
        return (
            f"loss = min({cost} / {self.cap - self.low:g}, 1), "
            f"which clips {100 * self.clipped:.2g}% of the costs{failures}"
        )

    def start(self, trials: int, rounds: int, rng: np.random.Generator) -> Step:
        rows, providers = self.losses.shape
        columns: Any = np.broadcast_to(np.arange(providers), (trials, providers))
        if self.arms < providers:
            columns = shuffled(np.arange(providers), trials, rng)[:, : self.arms]
        transposed = np.ascontiguousarray(columns.T)
        return lambda now, law, played: self.losses[now * rows // rounds][transposed].T


def as_floats(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
