"""Evidence about readout error, from blank shots that several arms can share.

The error is the chance that a blank of zeros is misread, plus that of a blank of ones.
"""

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Counts

#: The edges of the classes of readout error.
MISREADS = np.concatenate([[0.0], np.geomspace(1e-5, 1, 100)])
# Each bet loses its stake on a misreading. The first is for a perfect readout.
_STAKES = np.array([[1 - 1e-12], [0.85], [0.6], [0.35], [0.15]])
_WEIGHTS = np.array([0.6, 0.15, 0.1, 0.1, 0.05])


class Readout:
    """`decisive` is the evidence at which a class of error is ruled out for good."""

    def __init__(self, sharers: int, decisive: float) -> None:
        # The stopping rule multiplies the evidence of two arms, so each may count half of this.
        self._share = 1.0 if sharers == 1 else 0.5
        self._decisive = decisive
        self._shots = np.zeros(2)
        self._errors = 0
        #: The evidence against each class that is still open, from the lowest up.
        self.evidence: Floats = np.zeros(len(MISREADS) - 1)

    @property
    def shots(self) -> int:
        return int(self._shots.sum())

    @property
    def most(self) -> float:
        """The greatest error that is not ruled out."""
        return float(MISREADS[len(self.evidence)])

    @property
    def estimate(self) -> float:
        return 2 * self._errors / (self.shots + 20)

    def observe(self, bit: int, counts: Counts) -> None:
        self._shots[bit] += sum(counts.values())
        self._errors += counts.get(1, 0)
        # Misreadings are expected at least this often, even if a device drops shots of one kind.
        expected = self._shots.min() * MISREADS[: len(self.evidence)]
        wealth = self._errors * np.log1p(-_STAKES) + _STAKES * expected
        wealth = np.logaddexp.reduce(wealth + np.log(_WEIGHTS)[:, None])
        self.evidence = self._share * wealth[wealth < self._decisive]
