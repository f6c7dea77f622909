"""How the shots of a job are shared among the groups of terms."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms
from qlearn.methods.paired.bernstein import TINY, Parts
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.states import SharedState

# The shots allow a stake so many times the planned one: more, while that takes a small share.
_HEADROOM, _FLOORS_SHARE = (1.25, 4.0), 0.3
_LEAST_SHOTS = 3
_ROUNDS = 1  # of new weights and new shares. The next job goes on from this one's shares.


class GroupShots(NamedTuple):
    circuits: list[Request]
    shots: Floats

    @property
    def arms(self) -> Indices:
        return np.array([each.arm for each in self.circuits])

    @property
    def shares(self) -> Floats:
        return np.asarray(self.shots / self.shots.sum())

    @property
    def mix(self) -> tuple[Indices, Floats]:
        return self.arms, self.shares

    def requests(
        self, total: float | None, prices: PriceList, least: int = _LEAST_SHOTS
    ) -> list[Request]:
        """A job of about `total` shots in these shares, or by default of these very shots."""
        wanted = self.shots if total is None else total * self.shares
        fewest = np.maximum(prices.least_shots[self.arms], least)
        shots = np.maximum(np.ceil(wanted), fewest).tolist()
        return [Request(*each[:2], int(n)) for each, n in zip(self.circuits, shots, strict=True)]

    def most_shots(self, arms: Arms, prices: PriceList, jobs: int = 1) -> float:
        """About how many the budget can still pay for, in these shares and this many jobs."""
        money = max(arms.remaining_cost - jobs * prices.fee(self.arms), 0)
        return min(arms.remaining, money / float(prices.shot[self.arms] @ self.shares))

    def payable(self, total: float, arms: Arms, prices: PriceList) -> list[Request]:
        """What the budget allows of a job. It is empty unless every circuit can have a shot."""
        least = _LEAST_SHOTS if total >= 4 * _LEAST_SHOTS * len(self.circuits) else 1
        # Rounding up adds less than this, and must not cost the last circuits their place.
        room = arms.remaining - least * len(self.circuits)
        requests = self.requests(min(total, room), prices, least)
        spare = min(total, arms.remaining) - sum(each.shots for each in requests)
        for place in np.argsort(-self.shots, kind="stable")[: max(int(spare), 0)]:
            requests[place] = requests[place]._replace(shots=requests[place].shots + 1)
        requests = arms.affordable(requests)
        return requests if len(requests) == len(self.circuits) else []


class Demands:
    """The circuits that `count` contrasts need, and what one shot of each means to each contrast.

    `owners` has, for each state, the arm in whose name its circuits run.
    """

    def __init__(
        self, parts: Parts, count: int, states: Sequence[SharedState], owners: Sequence[int]
    ) -> None:
        self._parts = [(states[n], owners[n], some, part) for n, some, part in parts]
        self._count = count
        self._forecasts = [state.forecast(part) for state, _, _, part in self._parts]
        self._circuits = [
            Request(owner, state.groups[group].measurement)
            for (state, owner, *_), found in zip(self._parts, self._forecasts, strict=True)
            for group in found.groups.tolist()
        ]
        self._starts = np.cumsum([0, *(len(each.groups) for each in self._forecasts)])
        self._variances, self._falls = self._joined()

    def least_variances(self) -> Floats:
        """Each contrast's variance from one shot, if it had the shots shared to suit it alone."""
        return np.asarray((self._variances**0.5).sum(axis=0) ** 2 + TINY)

    def allocate(self, targets: Floats, deficits: Floats, prices: PriceList) -> GroupShots:
        """The cheapest shots that bring each contrast's variance down to its target.

        A circuit also gets the shots that keep its worst outcome from costing the whole stake with
        which the contrast would make up its deficit.
        """
        rates = prices.shot[[each.arm for each in self._circuits]]
        rates = rates if rates.all() else np.ones(len(rates))
        shots = self._cheapest(targets, deficits, rates)
        # A term's weights follow the shots of its groups, and the best shots follow the weights.
        split = [at for at, (state, *_) in enumerate(self._parts) if state.is_split]
        for _ in range(_ROUNDS * bool(split)):
            for at in split:
                state, _, _, part = self._parts[at]
                own = shots[self._starts[at] : self._starts[at + 1]]
                self._forecasts[at] = state.forecast(part, self._forecasts[at].groups, own)
            self._variances, self._falls = self._joined()
            shots = self._cheapest(targets, deficits, rates)
        return GroupShots(self._circuits, shots)

    def _cheapest(self, targets: Floats, deficits: Floats, rates: Floats) -> Floats:
        # Neyman's allocation for a mixture of the contrasts, weighted towards those that lag.
        weights, scaled = np.ones(len(targets)), self._variances * (1 / targets)
        transposed = scaled.T
        for _ in range(30):
            shots = np.sqrt(scaled @ weights / rates) + TINY
            excess = transposed @ (1 / shots) + TINY
            weights *= excess / excess.max()
            weights = weights / weights.sum() + 1e-9
        floors = (self._falls * np.sqrt(2 * deficits / targets)).max(axis=1)
        floors = floors if isinstance(floors, np.ndarray) else floors.toarray().ravel()
        shots *= excess.max()
        headroom = np.clip(_FLOORS_SHARE * shots.sum() / (floors.sum() + TINY), *_HEADROOM)
        return np.asarray(np.maximum(shots + floors / 4, headroom * floors) + TINY)

    def _joined(self) -> tuple[Any, Any]:
        """The forecasts' variances and falls, with a column for each contrast.

        They are sparse for several states, since a contrast involves at most two.
        """
        if len(self._parts) == 1:
            return self._forecasts[0].variances, self._forecasts[0].falls
        entries = []
        for start, found, (_, _, some, _) in zip(
            self._starts, self._forecasts, self._parts, strict=False
        ):
            rows, columns = at = np.nonzero(found.falls + found.variances)
            entries.append((start + rows, some[columns], found.variances[at], found.falls[at]))
        rows, columns, variances, falls = map(np.concatenate, zip(*entries, strict=True))
        build = partial(scipy.sparse.csr_array, shape=(len(self._circuits), self._count))
        return build((variances, (rows, columns))), build((falls, (rows, columns)))
