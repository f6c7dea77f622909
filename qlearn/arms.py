"""The metered handle: the one way from a learner to a backend."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

from qlearn.base.errors import TooLargeError
from qlearn.base.ledger import Ledger
from qlearn.base.measurements import Counts, Measurement, Request


class Backend(Protocol):
    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        """Why the measurement cannot run, with the mend, or None if it can."""

    def run(self, requests: Sequence[Request]) -> Iterator[dict[int, Counts]]:
        """Yield each job's counts as they arrive, keyed by the place of their request."""


class MeteredArms:
    """Charges the ledger, then runs the batch. See `qlearn.base.protocols.Arms`."""

    def __init__(self, backend: Backend, ledger: Ledger, max_depth: float = math.inf) -> None:
        self._backend = backend
        self._ledger = ledger
        self.max_depth = max_depth
        self.batches = 0

    def __len__(self) -> int:
        return len(self._ledger.per_arm)

    @property
    def spent(self) -> int:
        return self._ledger.spent

    @property
    def remaining(self) -> float:
        return self._ledger.remaining

    def allows(self, arm: int, measurement: Measurement) -> bool:
        return self._refusal(arm, measurement) is None

    def measure(self, requests: Sequence[Request]) -> list[Counts]:
        for request in requests:
            if reason := self._refusal(request.arm, request.measurement):
                raise TooLargeError(reason)
        self._ledger.charge(requests)
        self.batches += 1
        outcomes: dict[int, Counts] = {}
        for job in self._backend.run(requests):
            outcomes |= job
        for place, request in enumerate(requests):
            self._ledger.correct(request, sum(outcomes[place].values()))
        return [outcomes[place] for place in range(len(requests))]

    def _refusal(self, arm: int, measurement: Measurement) -> str | None:
        if measurement.queries > self.max_depth:
            return (
                f"One shot would use {measurement.queries:,} queries, and max_depth is "
                f"{self.max_depth:,}. Use the method 'shallow', or raise max_depth."
            )
        return self._backend.refusal(arm, measurement)
