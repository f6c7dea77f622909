"""Evidence about readout error, from blank shots that several arms can share.

The error is the chance that a blank of zeros is misread, plus that of a blank of ones.
"""

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Counts

_ERRORS = np.geomspace(1e-6, 1, 280)
# Five bets, which lose these stakes on each misreading. The first is for a perfect readout.
_STAKES = np.array([[1 - 1e-12], [0.85], [0.6], [0.35], [0.15]])
_LOG_WEIGHTS = np.log([[0.75], [0.1], [0.07], [0.05], [0.03]])
# The edges of the ranges of error that are told apart, as shares of the greatest open one.
_STEPS = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1])


class Readout:
    """`decisive` is the evidence at which an error is ruled out for good."""

    def __init__(self, sharers: int, decisive: float) -> None:
        # The stopping rule multiplies the evidence of two arms, so each may count half of this.
        self._share = 1.0 if sharers == 1 else 0.5
        self._decisive = decisive
        #: The blanks of zeros, the blanks of ones, and the misreadings among both.
        self.tally: Floats = np.zeros(3)
        #: The greatest error that is not ruled out.
        self.most = 1.0

    @property
    def estimate(self) -> float:
        return min(2 * self.tally[2] / (self.tally[:2].sum() + 20), 1)

    def shots_to_rule_out(self, error: float) -> float:
        """About how many blanks that takes, if none is misread."""
        return 2 * self._decisive / error

    def observe(self, bit: int, counts: Counts) -> None:
        self.tally[[bit, 2]] += sum(counts.values()), counts.get(1, 0)
        ruled_out = _ERRORS[_wealth(self.tally, _ERRORS) >= self._decisive]
        self.most = float(ruled_out.min(initial=self.most))

    def steps(self, since: Floats) -> tuple[Floats, Floats]:
        """Ranges that cover the open errors: the top of each, and the least evidence against it.

        Only the blanks after the tally `since` count.
        """
        edges = self.most * _STEPS
        return edges[1:], self._share * _wealth(self.tally - since, edges[:-1])


def _wealth(tally: Floats, errors: Floats) -> Floats:
    # At least this many misreadings are expected, even if a device drops shots of one kind.
    expected = tally[:2].min() * errors
    return np.logaddexp.reduce(_LOG_WEIGHTS + tally[2] * np.log1p(-_STAKES) + _STAKES * expected)
