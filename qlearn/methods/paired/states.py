"""Arms that share a state, and so share every shot."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Counts
from qlearn.methods.horizon import Stratum
from qlearn.methods.paired.grouping import GroupedTerms

# Variances are forecast as if some shots had shown a multiple of the maximally mixed state's.
_PRIOR_SHOTS, _PRIOR_VARIANCE = 1.0, 2.0
# The most values of terms to hold at once.
_BLOCK = 2_000_000
#: The λ of the confidence sequences. About √(2 ln(1/δ)/n) suits n shots, so these reach n = 10¹¹.
STAKES_PER_SHOT = 2 / 1.8 ** np.arange(22)
# A shot that adds at most ±b lies within 2b of its centre, so a stake must be below 1/2b.
_LARGEST_STAKE = 0.45
#: Stands in for a variance of zero.
TINY = 1e-18


class Contrasts(NamedTuple):
    """Differences `sign × arm − rival_sign × rival`. A sign of 0 leaves that side out."""

    arms: Indices
    signs: Floats
    rivals: Indices
    rival_signs: Floats

    def variances(self, covariances: Floats) -> Floats:
        """From the arms' covariances in the last two axes."""
        i, s, j, t = self
        total = s * s * covariances[..., i, i] + t * t * covariances[..., j, j]
        return np.asarray(np.maximum(total - 2 * s * t * covariances[..., i, j], 0.0))

    def falls(self, bounds: Floats, centres: Floats) -> Floats:
        """How far below its centre each can be, if each arm is within ± its bound."""
        i, s, j, t = self
        fall = np.abs(s) * bounds[..., i] + s * centres[..., i]
        return np.asarray(np.maximum(fall + np.abs(t) * bounds[..., j] - t * centres[..., j], 0.0))


class Moments(NamedTuple):
    """Of what one shot of a job adds to each arm's estimate. The first axis is the group's."""

    #: No shot adds more than this in magnitude. It is doubled where the centre is not fixed.
    bounds: Floats
    #: What a shot was expected to add, from earlier jobs.
    centres: Floats
    #: The furthest that a shot was from its centre.
    reaches: Floats
    #: The sum over shots of the products of two arms' distances from their centres.
    products: Floats
    #: The covariances that were forecast for the job's estimates.
    forecast: Floats
    #: For the arms' confidence sequences: a row for each arm, from `_interval_stakes`.
    stakes: Floats


class SharedState:
    """The observables of some arms on one state, and what their shots have shown so far.

    A term's estimate is its mean over the shots of all groups that measure it.
    """

    def __init__(self, terms: GroupedTerms) -> None:
        self._constants, self._coefficients, self.groups = terms
        self.places = {group.measurement: place for place, group in enumerate(self.groups)}
        #: The shots of each group.
        self.shots = np.zeros(len(self.groups))
        self._term_sums, self._term_shots = np.zeros((2, self._coefficients.shape[1]))
        size = len(self.groups), len(self._constants)
        # A group's *part* of an arm is what one of its shots adds to it, times their number.
        self._scatter, self._freedom = np.zeros((*size, size[1])), np.zeros(len(self.groups))
        self.bounds, self.centres = np.zeros((2, *size))
        #: Of the parts in one shot, as forecast for the next job.
        self.covariances = np.zeros_like(self._scatter)
        self._forecast()

    @property
    def means(self) -> Floats:
        return np.asarray(self._constants + self._coefficients @ self._term_means)

    def covariance(self, shots: Floats) -> Floats:
        """That of the arms' estimates, as forecast for these shots of each group."""
        return np.tensordot(1 / np.maximum(shots, 1), self.covariances, axes=1)

    def add(self, counts: Mapping[int, Counts]) -> tuple[Floats, Moments]:
        """Take one job's counts, by group.

        Returns the job's own estimate of each arm, or NaN if it missed one of the arm's terms.
        """
        shots = np.zeros(len(self.groups))
        shots[list(counts)] = [sum(each.values()) for each in counts.values()]
        term_shots, term_means = self._shots_of_terms(shots), self._term_means
        weights = self._coefficients / np.maximum(term_shots, 1)
        bounds, centres, reaches = np.zeros((3, *self.bounds.shape))
        products, stakes = np.zeros_like(self._scatter), self._interval_stakes(term_shots)
        found = Moments(bounds, centres, reaches, products, self.covariance(shots), stakes)
        estimates = self._constants.copy()
        for place, histogram in counts.items():
            group, count = self.groups[place], shots[place]
            part = weights[:, group.terms]
            bounds[place] = np.abs(part).sum(axis=1)
            centres[place] = part @ term_means[group.terms]
            outcomes, repeats = list(histogram), np.fromiter(histogram.values(), float)
            sums, step = np.zeros(len(group.terms)), max(_BLOCK // len(group.terms), 1)
            lowest = highest = 0.0
            for start in range(0, len(outcomes), step):
                values = group.values(outcomes[start : start + step])
                times = repeats[start : start + step]
                distances = values @ part.T - centres[place]
                found.products[place] += distances.T * times @ distances
                sums += times @ values
                lowest = np.minimum(lowest, distances.min(axis=0))
                highest = np.maximum(highest, distances.max(axis=0))
            reaches[place] = np.maximum(highest, -lowest)
            self._term_sums[group.terms] += sums
            total = part @ sums
            estimates += total
            offset = total - count * centres[place]
            scatter = found.products[place] - np.outer(offset, offset) / count
            self._scatter[place] += count**2 * scatter
            if not self.shots[place]:
                # With no earlier job to centre on, each shot is centred on those before it, which
                # may lie anywhere in the range. This is the average over all orders of the shots.
                harmonic = digamma(count) + np.euler_gamma
                found.products[place] /= count
                found.products[place] += scatter * (1 + harmonic / max(count - 1, 1))
                bounds[place], centres[place] = 2 * bounds[place], 0.0
                reaches[place] = highest - lowest
        self.shots += shots
        self._term_shots += term_shots
        self._freedom += np.maximum(shots - 1, 0)
        self._forecast()
        estimates[self._coefficients[:, term_shots == 0].any(axis=1)] = np.nan
        return estimates, found

    def strata(self, counts: Mapping[int, Counts]) -> list[Stratum]:
        """What each shot of a job is worth to the first arm, with its constant in the first group.

        Call it before `add`. It gives none if the job missed one of the arm's terms.
        """
        shots = np.zeros(len(self.groups))
        shots[list(counts)] = [sum(each.values()) for each in counts.values()]
        term_shots, strata, constant = self._shots_of_terms(shots), [], self._constants[0]
        if self._coefficients[0, term_shots == 0].any():
            return []
        weights = self._coefficients[0] / np.maximum(term_shots, 1)
        for place, histogram in counts.items():
            group, outcomes = self.groups[place], list(histogram)
            part, step = shots[place] * weights[group.terms], max(_BLOCK // len(group.terms), 1)
            starts = range(0, len(outcomes), step)
            values = np.concatenate([group.values(outcomes[i : i + step]) @ part for i in starts])
            bound, centre = np.abs(part).sum(), constant + part @ self._term_means[group.terms]
            bounds, repeats = (constant - bound, constant + bound), np.array([*histogram.values()])
            strata.append(Stratum(constant + values, repeats, bounds, centre, self.shots[place]))
            constant = 0.0
        return strata

    @property
    def _term_means(self) -> Floats:
        return np.asarray(self._term_sums / np.maximum(self._term_shots, 1))

    def _interval_stakes(self, term_shots: Floats) -> Floats:
        """min(λ‖c‖ / Σ cₜ²/Nₜ, 0.45/b) for each arm and λ, where term t has Nₜ shots.

        They grow in proportion to the job and depend on no outcome, so under drift an interval is
        for the average over the shots. See "Intervals and estimates" in docs/theory/energies.md.
        """
        sizes = np.abs(self._coefficients)
        parts = sizes / np.maximum(term_shots, 1)
        bounds = np.max([parts[:, group.terms].sum(axis=1) for group in self.groups], axis=0)
        scales = np.sqrt((sizes**2).sum(axis=1) + TINY) / ((sizes * parts).sum(axis=1) + TINY)
        largest = _LARGEST_STAKE / np.maximum(bounds, np.sqrt(TINY))
        return np.minimum(np.outer(scales, STAKES_PER_SHOT), largest[:, None])

    def _forecast(self) -> None:
        """What one more shot of each group would be like, if the shots stay shared as they are."""
        shots, term_means = self.shots + 1e-3, self._term_means
        weights = self._coefficients / self._shots_of_terms(shots)
        for place, group in enumerate(self.groups):
            part = shots[place] * weights[:, group.terms]
            self.bounds[place] = np.abs(part).sum(axis=1)
            self.centres[place] = part @ term_means[group.terms]
            self.covariances[place] = part @ part.T
        self.bounds[self.shots == 0] *= 2
        self.covariances *= _PRIOR_SHOTS * _PRIOR_VARIANCE
        self.covariances += self._scatter
        self.covariances /= (self._freedom + _PRIOR_SHOTS)[:, None, None]

    def _shots_of_terms(self, shots: Floats) -> Floats:
        total = np.zeros(self._coefficients.shape[1])
        for group, count in zip(self.groups, shots, strict=True):
            total[group.terms] += count
        return total
