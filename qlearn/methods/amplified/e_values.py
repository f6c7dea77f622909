"""Log e-values against each angle of each arm, and the confidence sequences that they give."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qlearn.base.angles import Floats, Indices

_CHUNK = 128


def chunks(arms: Indices) -> list[Indices]:
    """A few arms at a time, which keeps temporary arrays small and in the processor's cache."""
    return [arms[start : start + _CHUNK] for start in range(0, len(arms), _CHUNK)]


@dataclass(frozen=True)
class LogEValues:
    """Lower bounds on the logarithms of two e-processes for each arm, at every angle.

    The cells between `edges` cover [0, π/2], and the arrays of shape (rows, cells) describe a line
    on each: at θ in a cell, the bound is `level + slope * (θ − the cell's middle)`. At an arm's
    true angle, each e-process must be a nonnegative supermartingale that starts at 1 and changes
    only with that arm's shots. A model with one two-sided e-process gives it as both levels.
    """

    edges: Floats
    #: The level of the e-process that grows fastest at angles above the true one.
    too_high: Floats
    #: The same for angles below the true one.
    too_low: Floats
    slope: Floats
    #: Each arm's likeliest angle. No guarantee rests on these.
    angles: Floats
    #: Each arm's row, where arms with one history share a row. By default each has its own.
    shared_rows: Indices | None = None

    def rows(self, arms: Indices) -> Indices:
        return arms if self.shared_rows is None else self.shared_rows[arms]

    def at_edges(self, level: Floats, slope: Floats) -> Floats:
        """Values at the edges, such that straight lines between them stay below the bound."""
        rise = slope * (np.diff(self.edges) / 2)
        values = np.empty((len(level), len(self.edges)))
        np.subtract(level, rise, out=values[:, :-1])
        values[:, -1] = np.inf
        rise += level
        np.minimum(values[:, 1:], rise, out=values[:, 1:])
        return values

    def two_sided(self, arms: Indices) -> Floats:
        """The level of the larger of each arm's two e-processes."""
        return np.maximum(self.too_high[self.rows(arms)], self.too_low[self.rows(arms)])

    def narrow(self, arms: Indices, bounds: Floats, threshold: float) -> None:
        """Intersect these arms' columns of `bounds` with the angles that both e-processes allow."""
        chosen, cohort = cohorts(self.rows(arms))
        for some in chunks(arms[chosen]):
            level = self.two_sided(some)
            bounds[:, some] = self.confidence_bounds(some, bounds[:, some], level, threshold)
        bounds[:, arms] = bounds[:, arms[chosen]][:, cohort]

    def confidence_bounds(
        self, arms: Indices, bounds: Floats, level: Floats, threshold: float
    ) -> Floats:
        """The least and greatest angle within `bounds` whose log e-value is below `threshold`.

        `bounds` is shaped (2, arms), like the result, and `level` has a row for each of `arms`.
        If no angle is left, which takes a rare run of luck, the bounds close on the estimate.
        """
        slope, level = np.asarray(self.slope[self.rows(arms)], float), np.asarray(level, float)
        starts = np.maximum(self.edges[:-1], bounds[0, :, None])
        stops = np.minimum(self.edges[1:], bounds[1, :, None])
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        crossings = middles + (threshold - level) / np.where(slope == 0, 1e-200, slope)
        starts = np.where(slope < 0, np.maximum(starts, crossings), starts)
        stops = np.where(slope < 0, stops, np.minimum(stops, crossings))
        is_open = starts <= stops
        least = starts.min(axis=1, where=is_open, initial=np.inf)
        most = stops.max(axis=1, where=is_open, initial=-np.inf)
        return np.where(least <= most, [least, most], np.clip(self.angles[arms], *bounds))


#: Among fewer arms than this, looking for equal ones takes longer than it saves.
CROWD = 200
#: With more arms than this, time and memory call for a coarser grid and for single precision.
VERY_MANY = 20_000


def cohorts(numbers: Indices, *keys: Any) -> tuple[Indices, Indices]:
    """Groups the places at which `numbers` and all `keys` are equal.

    Among very many arms most have had only a few shots, so there are far fewer histories than arms,
    and the arithmetic is done once for each. Returns one place of each cohort, in rising order,
    and for each place its cohort's number.
    """
    places = np.arange(len(numbers))
    if len(places) < CROWD:
        return places, places
    for key in keys:
        distinct, ranks = np.unique(key, return_inverse=True)
        if len(distinct) > 1:
            numbers = np.unique(numbers * len(distinct) + ranks, return_inverse=True)[1]
    member = np.empty(numbers.max() + 1, dtype=np.intp)
    member[numbers] = places
    members = member[numbers]
    is_chosen = members == places
    return places[is_chosen], (is_chosen.cumsum() - 1)[members]
