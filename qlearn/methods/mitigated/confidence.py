"""A confidence sequence for one arm's noiseless angle θ. See "The proof" in
docs/theory/mitigation.md, whose symbols are used here.

Three e-processes test each hypothesis. F sets it against forecasts made before each job, and rules
out whatever fits badly. L and U stake against lower and higher angles, and sharpen the two bounds.
Branch and bound applies them to whole boxes of hypotheses, which are called cells.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, logsumexp, softmax

from qlearn.base.angles import RIGHT_ANGLE, Floats
from qlearn.methods.mitigated import model
from qlearn.methods.mitigated.least_squares import DepthCounts, closest, least_misfit, posterior
from qlearn.methods.mitigated.model import Depths, Hypotheses

#: The evidence that a hypothesis is too low is ln L + ln(α₀F) / STAKE_WEIGHT. The small share of F
#: makes it quadratic in the chances, so that least squares bounds it.
STAKE_WEIGHT = 80
# The chance that one χ² test of fit fails although the model holds.
_FALSE_ALARM = 1e-4
# Cells and the prior are uniform in ln(1 + γ / _SLOW_DECAY): in ln γ, except that 0 is included.
# At _INSTANT_DECAY, a second query leaves less signal than the slack.
_SLOW_DECAY, _INSTANT_DECAY = 1e-3, 6.0
# Past this coordinate the model has no anisotropy. No cell lies on both sides of it.
_LAST_SLOW = math.log1p(model.FASTEST_DECAY / _SLOW_DECAY)
# A cell is split while the chances change across it by over this many standard errors, and over a
# third of its distance from the best fit. One that sets a bound is split down to one standard
# error, and to this share of the interval.
_CELL_ERRORS, _END_SHARE = 3, 0.02
# These limit the time that a job's update takes. Fewer cells or draws cost shots, not coverage.
_MOST_CELLS, _DRAWS = 3000, 600
#: Forecasts are poor beyond this many times the deepest shot that they have learnt from.
FORECAST_RANGE = 4
# The last row of a cell holds evidence, and the rows before it coordinates.
_EVIDENCE = 3


def hypotheses_at(coordinates: Floats | list[Floats]) -> Hypotheses:
    angles, logs, anisotropies = coordinates[:_EVIDENCE]
    return Hypotheses(angles, _SLOW_DECAY * np.expm1(logs), anisotropies * (logs <= _LAST_SLOW))


class CellAssessment(NamedTuple):
    """The last axis of each array is for cells."""

    #: A lower bound on the misfit anywhere in the cell.
    misfits: Floats
    #: The log likelihood at its centre.
    scores: Floats
    #: Whether F is far from ruling out its centre.
    fits_well: NDArray[np.bool_]
    #: In standard errors and for each axis: the change between its faces, and the interpolation
    #: error.
    sizes: Floats
    #: The same, with the slack counted as a further standard error.
    blurred_sizes: Floats


class FringeFit:
    """One arm. `deltas` are α₀, α_L and α_U: the chances that F, L and U err."""

    def __init__(self, deltas: Floats, rng: np.random.Generator) -> None:
        self._rng, self.counts = rng, DepthCounts.empty(np.zeros(0, dtype=int))
        #: False once the outcomes contradict the model.
        self.fits = True
        #: The cells that F has not ruled out, along the last axis. The first axis is for the lower
        #: and the upper corner. The second has θ, γ's coordinate, κ, and a lower bound on the
        #: highest evidence so far that the cell is too low (first corner) or too high (second).
        top = math.log1p(_INSTANT_DECAY / _SLOW_DECAY)
        self.cells = np.array([[0, 0, -1, 0], [RIGHT_ANGLE, top, 1, 0]])[..., None].repeat(2, -1)
        self.cells[1, 1, 0], self.cells[0, 1, 1] = _LAST_SLOW, np.nextafter(_LAST_SLOW, top)
        #: A lower bound on the misfit in each cell.
        self.misfits = np.zeros(2)
        #: The evidence that rules a cell out, for the lower bound and for the upper.
        self.thresholds = -np.log(deltas[1:, None])
        # ln(α₀F) is 2 Σ (outcome − chance)² less this: ln(1/α₀) and the forecasts' own loss.
        self._forecast_loss = -np.log(deltas[0])
        # ln L and ln U are these, less Σ λ × chance.
        self._winnings = np.zeros(2)
        # The highest log likelihood at a cell's centre since the last job, and that cell's angle.
        self._best = -np.inf, 0.0
        self._draw(np.zeros(2))

    @property
    def angle(self) -> float:
        """The posterior mean."""
        return float(self.draws.angles.mean())

    @property
    def is_open(self) -> NDArray[np.bool_]:
        """For the lower bound and for the upper, the cells that it has yet to rule out."""
        return self.cells[:, _EVIDENCE] < self.thresholds

    def bounds(self, delta: float | None = None) -> Floats:
        """Bounds on θ that hold at all times. `delta` replaces both α_L and α_U."""
        return _hull(self.cells, self.thresholds if delta is None else -np.log([[delta]]))

    def update(self, circuits: DepthCounts) -> None:
        """Take in one job, which has an entry for each circuit."""
        job = DepthCounts.empty(circuits.depths[:0]).plus(circuits)
        # A χ² test that the circuits of each depth scatter no more than the model allows.
        scatter = 4 * (circuits.successes @ circuits.rates - job.successes @ job.rates)
        self.fits &= scatter < chdtri(len(circuits.depths) - len(job.depths) + 1, _FALSE_ALARM)
        # Shallow shots are taken first, so that the forecasts for the deep ones learn from them.
        while self.fits and len(queries := abs(job.depths)):
            reach = FORECAST_RANGE * abs(self.counts.depths).max(initial=1)
            is_near = queries <= max(reach, queries.min())
            part, job = job.where(is_near), job.where(~is_near)
            self.counts = self.counts.plus(part)
            forecasters, log_weights = self._forecasters
            _, scores = posterior(model.basis(forecasters, self.counts.depths), self.counts)
            self._forecast_loss -= logsumexp(log_weights + scores)
            self._winnings += part.stakes @ part.rates - part.stakes**2 @ (1 / part.shots) / 8
            self._prune()

    def staked(self, counts: DepthCounts, sides: Depths | int) -> tuple[DepthCounts, Floats]:
        """Counts c and a constant z, such that a side's evidence is (misfit to c − z) / weight.

        It completes the square: ln L is linear in the chances, so it only shifts the rates.
        """
        shifted = counts._replace(successes=counts.successes + STAKE_WEIGHT * counts.stakes / 4)
        zero = self._allowed_misfit - STAKE_WEIGHT * self._winnings
        zero += 2 * (shifted.rates**2 - counts.rates**2) @ counts.shots
        return shifted._replace(successes=shifted.successes[sides]), zero[sides]

    @property
    def _allowed_misfit(self) -> float:
        """The misfit at which F reaches 1/α₀."""
        return self._forecast_loss - 2 * self.counts.successes @ (1 - self.counts.rates)

    def _prune(self) -> None:
        """Drop the cells that F rules out, and halve the others until that gains little."""
        pending, kept, misfits, scores = self.cells.copy(), self.cells[..., :0], [], []
        self._best = -np.inf, 0.0
        while pending.size:
            found, (left, right) = self._assess(pending), pending[:, 0]
            alive = found.misfits < self._allowed_misfit
            everything = np.concatenate([pending[..., alive], kept], axis=-1)
            lower, upper = _hull(everything, self.thresholds)
            if lower >= upper:
                self.fits = False
                return
            step = _END_SHARE * (upper - lower)
            is_end = np.array([left < lower + step, right > upper - step])
            # Finer cells will not move a bound at 0 or π/2 while the hypotheses there fit well.
            is_end &= np.array([[lower > 0], [upper < RIGHT_ANGLE]]) | ~found.fits_well
            is_end = (is_end & (pending[:, _EVIDENCE] < self.thresholds)).any(axis=0)
            changes, errors = np.where(found.fits_well & ~is_end, found.blurred_sizes, found.sizes)
            # An interpolation error widens the bounds as slack does, so at the ends it counts most.
            sizes = changes + np.where(is_end, 6, 2) * errors
            distance = np.sqrt(2 * (self._best[0] - found.scores))
            limit = np.where(is_end, 1, np.maximum(_CELL_ERRORS, distance / 3))
            sizes[0] += limit * (is_end & (right - left > step))
            has_room = everything.shape[2] < _MOST_CELLS * (1 + is_end)
            coarse = alive & (sizes.max(axis=0) > limit) & has_room
            kept = np.concatenate([kept, pending[..., alive & ~coarse]], axis=-1)
            misfits.append(found.misfits[alive & ~coarse])
            scores.append(found.scores[alive & ~coarse])
            pending = _halves(pending[..., coarse], sizes[:, coarse].argmax(axis=0))
        self.cells, self.misfits = kept, np.concatenate(misfits)
        self.fits = 2 * self.misfits.min() < chdtri(len(self.counts.depths), _FALSE_ALARM)
        self._draw(np.concatenate(scores))

    def _assess(self, cells: Floats) -> CellAssessment:
        """It also raises each cell's evidence, in place."""
        counts, depths = self.counts, self.counts.depths
        lower, upper = hypotheses_at(cells[0]), hypotheses_at(cells[1])
        centre = model.basis(hypotheses_at(cells.mean(axis=0)), depths)
        grid = hypotheses_at([cells[:, 0, None, None], cells[:, 1, None], cells[:, 2]])
        corners = model.basis(grid, depths)
        slack = model.slack(lower, upper, depths)
        errors = model.interpolation_errors(lower, upper, depths)
        flat, room = corners.reshape(-1, 8, *slack.shape), slack + errors.sum(axis=0)
        # F judges a coarse cell by the depths at which its error is below half a standard error.
        trust = 1 / (1 + 20 * counts.shots * errors.sum(axis=0) ** 2)
        residuals = closest(centre, counts, slack, trust)[1]
        misfits = least_misfit(residuals, flat, counts, room)
        fits_well = 2 * (residuals / trust) ** 2 @ counts.shots < self._allowed_misfit / 4
        scores = posterior(centre, counts)[1]
        self._best = max(self._best, (scores.max(), cells[:, 0, scores.argmax()].mean()))
        # The stakes against low angles tell little above the best fit, and the others little below
        # it. Skipping a cell only leaves its evidence lower.
        is_beyond = np.array([cells[0, 0] <= self._best[1], cells[1, 0] >= self._best[1]])
        for side in np.flatnonzero(counts.stakes.any(axis=1)):
            some = is_beyond[side] & (misfits < self._allowed_misfit)
            shifted, zero = self.staked(counts, int(side))
            residuals = closest(centre[:, some], shifted, slack[some])[1]
            evidence = least_misfit(residuals, flat[:, :, some], shifted, room[some]) - zero
            before = cells[side, _EVIDENCE, some]
            cells[side, _EVIDENCE, some] = np.maximum(before, evidence / STAKE_WEIGHT)
        # The curves for a trough of 0, a crest of 1 and an asymptote of ½.
        curves = corners[1] + corners[2] / 2
        faces = [abs(np.diff(curves, axis=axis)).max(axis=(0, 1, 2)) for axis in range(3)]
        # A rate's variance is at most 1/(4 × shots).
        squares = np.array([faces, errors]) ** 2 * (4 * counts.shots)
        blurred = squares / (1 + 8 * counts.shots * slack**2)
        sizes = (np.sqrt(each.sum(axis=-1)) for each in (squares, blurred))
        return CellAssessment(misfits, scores, fits_well, *sizes)

    def _draw(self, scores: Floats) -> None:
        """Sample the posterior by importance, for the next forecast and for planning."""
        # A tempered proposal is wider than the posterior, so that a surprise has forecasters near.
        densities, boxes, counts = 0.6 * scores, self.cells[:, :_EVIDENCE], self.counts
        homes = _resampled(densities + np.log(boxes[1] - boxes[0]).sum(axis=0), _DRAWS)
        draws = hypotheses_at(self._rng.uniform(boxes[0][:, homes], boxes[1][:, homes]))
        levels, scores = posterior(model.basis(draws, counts.depths), counts)
        log_weights = scores - densities[homes]
        # With the likelihood of the counts so far, these weights sum to 1.
        self._forecasters = draws, -densities[homes] - logsumexp(log_weights)
        some = _resampled(log_weights, _DRAWS // 3)
        #: Draws from the posterior, and the likeliest levels for each.
        self.draws, self.levels = draws.at(some), levels[:, some]


def _hull(cells: Floats, thresholds: Floats) -> Floats:
    (left, right), (may_be_above, may_be_below) = cells[:, 0], cells[:, _EVIDENCE] < thresholds
    return np.array([left[may_be_above].min(initial=np.inf), right[may_be_below].max(initial=0)])


def _resampled(log_weights: Floats, count: int) -> Depths:
    """Systematic resampling: the indices at evenly spaced quantiles."""
    return np.searchsorted(softmax(log_weights).cumsum(), (np.arange(count) + 0.5) / count)


def _halves(cells: Floats, axes: Depths) -> Floats:
    lower, upper, each = cells.copy(), cells.copy(), np.arange(len(axes))
    lower[1, axes, each] = upper[0, axes, each] = cells.mean(axis=0)[axes, each]
    return np.concatenate([lower, upper], axis=-1)
