"""A threshold on bands: each arm is estimated to a share of its distance from the threshold."""

from dataclasses import replace

import numpy as np

from qlearn.base.protocols import Arms, Cutoff, Standing
from qlearn.methods.amplified.threshold import ShallowTest
from qlearn.methods.bands.estimate import BandedEstimate
from qlearn.methods.bands.interval import REACH, BandedInterval, have_bands
from qlearn.methods.loop import Method
from qlearn.methods.sampling import Precision


def threshold_test(arms: Arms, cutoff: Cutoff, rng: np.random.Generator) -> Method:
    """`bands`. It is `shallow` where there is nothing to cut, or δ is too small to share."""
    kind = BandedTest if have_bands(arms, cutoff.delta / len(arms)) else ShallowTest
    return kind(arms, cutoff, rng)


class BandedTest(BandedEstimate):
    """Each arm's interval has δ/K."""

    def __init__(self, arms: Arms, cutoff: Cutoff, rng: np.random.Generator) -> None:
        threshold, low, high, delta = self._cutoff = cutoff
        precision = Precision((high - low) / 4, REACH, threshold)
        super().__init__(arms, range(len(arms)), precision, delta / len(arms), rng)

    def standing(self) -> Standing:
        found = super().standing()
        lower, upper = np.clip([found.lower, found.upper], 0, 1)
        return replace(found, lower=lower, upper=upper, status=self._cutoff.status(lower, upper))

    def _is_settled(self, own: BandedInterval) -> bool:
        return bool(self._cutoff.verdicts(*np.clip(own.interval[1:], 0, 1)) != "undecided")
