"""Arms that share a state, and so share every shot."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import scipy

from qlearn.base.angles import Floats, Indices
from qlearn.base.cliffords import PauliGroup, Words, diagonalising
from qlearn.base.measurements import Counts
from qlearn.base.rewards import Rewards, Rotated
from qlearn.base.sorted_insertion import rounded, sorted_insertion
from qlearn.methods.horizon import Stratum
from qlearn.methods.paired.grouping import MOST_ENTRIES, Group, mixed_cost, terms_of
from qlearn.methods.paired.moments import BLOCK, Contrasts, Moments
from qlearn.methods.paired.splitting import Split

#: Stands in for a variance of zero.
TINY = 1e-18

# These only steer, and no guarantee depends on them.
# Before any data, variances are taken to be this many times a maximally mixed state's.
_PRIOR_VARIANCE = 2.0
# A forecast adds this much to each term's sum of squares. Where weights are fitted to the same
# shots, it adds more for each term that they can move, or the forecast would be far too low.
_RIDGE, _FITTED_RIDGE, _RIDGE_PER_TERM = 2.0, 3.0, 0.06
# The terms are grouped anew when their sizes have turned so far that the cosine is below the first
# of these, or when fewer than the second as a share of them still matter.
_SAME_SIZES, _SAME_TERMS = 0.8, 0.6
# New groups replace the old if they promise this share of the cost. Their variances are unknown,
# and are taken to be this many times those of the old ones.
_WORTH_REGROUPING, _PRIOR_CAUTION = 0.75, 2
# Further groups are sorted by sizes with this relative jitter, so that they differ from the rest.
_JITTER = 0.2
# A race has time to fit weights for so many arms and groups. Past that, its room shrinks fast.
_FEW_ARMS, _FEW_GROUPS = 10, 400
# Weights are fitted once there are so many shots for each term in each group.
_FIT_SHOTS = 2
# A fit of T weights to n shots looks better than it is, by about this times T/n.
_OVERFIT = 1.5


class Forecast(NamedTuple):
    """What one shot of each group would mean to some contrasts, with a row for each group."""

    groups: Indices
    variances: Floats
    #: How far below its centre the shot could be.
    falls: Floats


class Measured(NamedTuple):
    """What a job showed. Each array has an entry for each of `moments.arms`."""

    means: Floats
    errors: Floats
    moments: Moments
    #: The estimates' variances on a maximally mixed state, and the most that one shot could add.
    mixed_variances: Floats
    bounds: Floats
    #: If asked for: what each shot is worth, with the constant in the first group.
    strata: list[Stratum]


class SharedState:
    """The observables of some arms on one state, and what their shots have shown so far.

    If there is room, it learns the covariances of each group's terms, and fits each job's weights
    to them. Otherwise the weights are even, and it learns only each arm's variance in each group.

    Args:
        states: How many states share the room.
    """

    #: The terms' sizes, as weighted when they were last grouped.
    _sizes: Floats

    def __init__(self, rewards: Rewards, states: int = 1) -> None:
        terms = terms_of(rewards)
        self._constants, self._coefficients = terms.constants, terms.coefficients
        self._qubit_wise, self._is_noisy = terms.qubit_wise, rewards.noisy_gates
        self._may_regroup = terms.words is not None and not rewards.fixed_circuits
        self._room, count = MOST_ENTRIES / states, len(terms.constants)
        #: The arms' estimates from all jobs, and their covariances.
        self.means, self.covariance = terms.constants.copy(), np.zeros((count, count))
        #: The shots of the jobs that measured each arm.
        self.arm_shots = np.zeros(count)
        #: The norm of each arm's coefficients.
        self.norms = np.sqrt(
            np.bincount(terms.coefficients.arms, terms.coefficients.values**2, count)
        )
        self._term_sums, self._term_shots = np.zeros((2, terms.coefficients.count))
        # Each arm's variance in its last job, over that on a maximally mixed state.
        self._levels = np.full(count, _PRIOR_VARIANCE)
        self._start(np.ones(count), terms.words, terms.groups, terms.sizes)

    def reads(self, measurement: object) -> bool:
        return measurement in self.places or bool(self._words and self._words.can_read(measurement))

    @property
    def is_split(self) -> bool:
        """Whether several groups measure one term, so that their weights follow their shots."""
        return bool(self._readers.max() > 1)

    @property
    def is_fitted(self) -> bool:
        """Whether the weights are fitted to earlier jobs, once those have had enough shots."""
        return self._scatters is not None and self.is_split

    @property
    def is_untried(self) -> bool:
        """Whether its groups have replaced others, and have had no job yet."""
        return bool(self._term_shots.any() and not self._freedom.any())

    @property
    def may_grow(self) -> bool:
        has_room = self.is_fitted and self._entries(self.groups) < self._room
        slots = sum(len(group.terms) for group in self.groups)
        return self._may_regroup and has_room and self._freedom.sum() > _FIT_SHOTS * slots

    @property
    def growth(self) -> float:
        """Its groups, over those that it began with or was last regrouped into."""
        return len(self.groups) / self._first_count

    def forecast(
        self, contrasts: Contrasts, groups: Indices | None = None, shots: Floats | None = None
    ) -> Forecast:
        """For these groups and shots. By default, for all that are of use, as in the last job."""
        arms = np.union1d(
            contrasts.arms[contrasts.signs != 0], contrasts.rivals[contrasts.rival_signs != 0]
        )
        groups = self._groups_of(arms) if groups is None else groups
        split = self._split(groups, self._shares[groups] if shots is None else shots, arms)
        matrix = contrasts.among(arms).matrix(len(arms))
        bounds, centres = self._bounds_and_centres(split)
        falls = bounds @ np.abs(matrix) * (1 if self._term_shots.any() else 2) + centres @ matrix
        left, right = self._factors(split, groups, arms)
        if self._scatters is None:
            variances = _sparse_variances(split, left, contrasts.among(arms))
        else:
            variances = split.by_group((left @ matrix) * (right @ matrix))
        return Forecast(groups, variances.clip(0), falls.clip(0))

    def add(self, counts: Mapping[Any, Counts], origin: float | None = None) -> Measured | None:
        """Take one job's counts, by measurement. It measures an arm if it has all of its terms.

        With an `origin`, it lists the first arm's strata, whose means then add up to that more.
        """
        self._include([self._group_of(each) for each in counts if each not in self.places])
        histograms = {self.places[key]: c for key, c in counts.items() if key in self.places}
        groups = np.array(sorted(histograms), dtype=np.intp)
        if not len(groups) or not len(arms := self._arms_of(groups)):
            return None
        shots = np.array([sum(histograms[group].values()) for group in groups], dtype=float)

        # All this is settled before any outcome is read, as the proof requires.
        split, sizes = self._split(groups, shots, arms), shots[:, None]
        bounds, centres = self._bounds_and_centres(split)
        known = centres / sizes if self._term_shots.any() else None
        moments = Moments(arms, bounds / sizes, known, shots, self._covariance(split, groups, arms))
        mixed, earlier = split.by_group(split.weights**2), self._freedom[groups]

        totals, squares = np.zeros((2, *bounds.shape))
        listed = []
        for places, times, values in self._read(split, groups, [histograms[g] for g in groups]):
            if origin is not None:
                listed.append((places, times, values[:, 0]))
            distances = values / sizes[places] - moments.centres[places]
            moments.add(places, times, distances)
            starts = np.flatnonzero(np.diff(places, prepend=-1))
            weighted = distances * times[:, None]
            totals[places[starts]] += np.add.reduceat(weighted, starts)
            squares[places[starts]] += np.add.reduceat(weighted * distances, starts)
        means = self._constants[arms] + totals.sum(axis=0) + shots @ moments.centres
        moments.close(totals)

        if self._scatters is None:
            # Arms that the job left out are taken to vary as they did before.
            ratios = self._variance_ratios(groups) * (sizes - 1)
            ratios[:, arms] = (squares - totals**2 / sizes).clip(0) * sizes**2 / (mixed + TINY**2)
            self._ratios[groups] += ratios
        self._freedom[groups] += shots - 1
        self._shares = np.full(len(self.groups), 1e-3 * shots.mean())
        self._shares[groups] += shots
        covariance, mixed = self._covariance(split, groups, arms), (1 / shots) @ mixed
        self._levels[arms] = covariance.diagonal() / (mixed + TINY**2)
        self._average(arms, means, covariance, shots.sum())
        constant = self._constants[0] + (origin or 0.0)
        strata = _strata(listed, constant, bounds[:, 0], centres[:, 0], earlier) if listed else []
        errors, largest = np.sqrt(covariance.diagonal()), (bounds / sizes).max(axis=0)
        return Measured(means, errors, moments, mixed, largest, strata)

    def regroup(self, importance: Floats) -> None:
        """Group the terms anew for the arms that matter, unless the present groups suit them.

        The other arms are then forgotten, until they matter again.
        """
        if not (self._may_regroup and self._words and importance.any()):
            return
        importance = importance / importance.max()
        sizes = self._coefficients.sizes(importance)
        terms, is_lacking = np.flatnonzero(sizes), not self._is_followed[importance > 0].all()
        norms = np.linalg.norm(sizes) * np.linalg.norm(self._sizes)
        is_alike = sizes @ self._sizes >= _SAME_SIZES * norms
        is_alike &= len(terms) > _SAME_TERMS * np.count_nonzero(self._sizes)
        if not len(terms) or (not is_lacking and (is_alike or len(self.groups) == 1)):
            return
        words, self._sizes = Words(self._words.texts, terms), sizes
        found = list(sorted_insertion(words, rounded(sizes), self._qubit_wise))
        groups = [PauliGroup(words, diagonalising(generators)) for generators, _ in found]
        # Few arms have room for fitted weights and new groups, which gain about as much.
        would_fit = self._scatters is None and self._has_room(groups, importance)
        bar = 1 / _WORTH_REGROUPING if would_fit else _WORTH_REGROUPING
        if is_lacking or mixed_cost(groups, sizes) < bar * mixed_cost(self.groups, sizes):
            self._start(importance, words, groups, np.array([size for _, size in found]))

    def proposed(self, importance: Floats, count: int) -> list[Group]:
        """Up to `count` new groups, of the terms that the variance is most sensitive to."""
        assert self._words
        groups = self._groups_of(arms := np.flatnonzero(importance * self._is_followed))
        split = self._split(groups, self._shares[groups], arms)
        # At the best weights, Cw/n is the same in every group of a term: its Lagrange multiplier.
        slopes = split.by_term(self._factors(split, groups, arms)[1]) * importance[arms]
        shots = np.bincount(split.terms, split.shots[split.groups])
        sizes = np.zeros(len(self._readers))
        sizes[: len(shots)] = np.linalg.norm(slopes, axis=1) / (shots + TINY)
        jitter = np.random.default_rng(len(self.groups)).lognormal(0, _JITTER, len(sizes))
        found = sorted_insertion(self._words, rounded(sizes * jitter), self._qubit_wise)
        new = (PauliGroup(self._words, diagonalising(generators)) for generators, _ in found)
        return list(islice((each for each in new if each.measurement not in self.places), count))

    def is_needed(self, groups: Indices, shots: Floats, least: float) -> Any:
        """False for those with under `least` shots whose terms the rest measure. Small go first."""
        readers = np.bincount(np.concatenate([self.groups[group].terms for group in groups]))
        is_needed = np.ones(len(groups), dtype=bool)
        for at in np.argsort(shots)[: np.count_nonzero(shots < least)].tolist():
            if readers[terms := self.groups[groups[at]].terms].min() > 1:
                readers[terms] -= 1
                is_needed[at] = False
        return is_needed

    def _start(
        self, importance: Floats, words: Words | None, groups: Sequence[Group], shares: Floats
    ) -> None:
        """Begin with these groups of the terms of the arms that have any importance."""
        self._is_followed, self._words = (importance > 0) | (self.norms == 0), words
        self._sizes = self._coefficients.sizes(importance)
        weights = (importance * self.norms) ** 2 + TINY**2
        caution = _PRIOR_CAUTION if self._term_shots.any() else 1
        self._prior = caution * np.average(self._levels, weights=weights) + 1e-3
        self.groups: list[Group] = []
        #: Of each group's measurement in `groups`.
        self.places: dict[object, int] = {}
        # For each term, the groups that measure it.
        self._readers = np.zeros(len(self._sizes), dtype=np.intp)
        # For each group: its share of the last job, and its shots less one for each job.
        self._shares = np.zeros(0)
        self._freedom: Floats = np.zeros(0)
        # For each group: the sums of products of its terms' deviations. Without room for those,
        # each arm's sum of squared deviations, over its variance on a maximally mixed state.
        self._scatters: list[Floats] | None = [] if self._has_room(groups, importance) else None
        self._ratios: Floats = np.zeros((0, len(importance)))
        self._include(groups)
        self._first_count = len(self.groups)
        self._shares += shares / (shares.max() or 1) + 1e-3

    def _has_room(self, groups: Sequence[Group], importance: Floats) -> bool:
        """For the covariances of terms. Fitting takes time in proportion to those × the arms."""
        count = int(np.count_nonzero(importance))
        is_few = count <= _FEW_ARMS and len(groups) <= _FEW_GROUPS
        room = self._room / (count if is_few else count**3)
        return self._entries(groups) <= max(room, count**2)

    @staticmethod
    def _entries(groups: Sequence[Group]) -> int:
        return sum(len(group.terms) ** 2 for group in groups)

    def _group_of(self, measurement: Rotated) -> Group:
        assert self._words
        return PauliGroup(self._words, measurement.gates, measurement.wires)

    def _include(self, groups: Sequence[Group]) -> None:
        before = len(self.groups)
        for group in groups:
            if len(group.terms) and group.measurement not in self.places:
                self.places[group.measurement] = len(self.groups)
                self.groups.append(group)
                self._readers[group.terms] += 1
                if self._scatters is not None:
                    self._scatters.append(np.zeros((len(group.terms),) * 2))
        if more := len(self.groups) - before:
            self._shares = np.append(
                self._shares, np.full(more, self._shares.sum() / max(before, 1))
            )
            self._freedom = np.append(self._freedom, np.zeros(more))
            self._ratios = np.vstack([self._ratios, np.zeros((more, len(self.means)))])

    def _groups_of(self, arms: Indices) -> Indices:
        """Those that measure a term of these arms. Constants need one too, to be in a job."""
        importance = np.zeros(len(self.means))
        importance[arms] = 1.0
        is_needed = self._coefficients.sizes(importance) > 0
        found = [at for at, group in enumerate(self.groups) if is_needed[group.terms].any()]
        return np.array(found or [0], dtype=np.intp)

    def _arms_of(self, groups: Indices) -> Indices:
        """Those whose terms are all measured by these groups."""
        is_measured, is_whole = np.zeros(len(self._readers), dtype=bool), self._is_followed.copy()
        is_measured[np.concatenate([self.groups[group].terms for group in groups])] = True
        table = self._coefficients
        is_whole[table.arms[~is_measured[table.terms] & (table.values != 0)]] = False
        return np.flatnonzero(is_whole)

    def _split(self, groups: Indices, shots: Floats, arms: Indices) -> Split:
        table, columns = self._coefficients, np.full(len(self.means), -1)
        columns[arms] = np.arange(len(arms))
        is_kept, shape = columns[table.arms] >= 0, (table.count, len(arms))
        places = table.terms[is_kept], columns[table.arms[is_kept]]
        if self._scatters is None:
            coefficients = scipy.sparse.csr_array((table.values[is_kept], places), shape)
        else:
            coefficients = np.zeros(shape)
            coefficients[places] = table.values[is_kept]
        split = Split([self.groups[group].terms for group in groups], shots, coefficients)
        if self.is_fitted and self._freedom[groups].sum() > _FIT_SHOTS * len(split.terms):
            split.fit(self._term_covariances(groups), self._is_noisy)
        return split

    @property
    def _term_means(self) -> Floats:
        return np.asarray(self._term_sums / np.maximum(self._term_shots, 1))

    def _bounds_and_centres(self, split: Split) -> tuple[Floats, Floats]:
        """Of one shot's value to each arm, in each group."""
        centres = split.by_group(split.weights * self._term_means[split.terms, None])
        return split.by_group(abs(split.weights)), centres

    def _term_covariances(self, groups: Indices) -> list[Floats]:
        assert self._scatters is not None
        found, is_fitted, is_tried = [], self.is_fitted, self._freedom[groups].any()
        for group in groups.tolist():
            ridge, covariance, freedom = _RIDGE, self._scatters[group].copy(), self._freedom[group]
            if is_fitted:
                movable = np.count_nonzero(self._readers[self.groups[group].terms] > 1)
                ridge = _FITTED_RIDGE + _RIDGE_PER_TERM * movable
                covariance *= 1 + _OVERFIT * movable / (freedom + movable / 2 + 1)
            # A group that is new among tried ones is taken at its worst. Otherwise the fit would
            # move to it just those sums of terms that vary most.
            worst = len(covariance) if is_tried and not freedom else 1
            covariance.flat[:: len(covariance) + 1] += ridge * worst
            found.append(covariance / (freedom + ridge / self._prior))
        return found

    def _variance_ratios(self, groups: Indices) -> Floats:
        """Each arm's variance in these groups, over that on a maximally mixed state."""
        shots = self._freedom[groups, None] + _RIDGE / self._prior
        return np.asarray((self._ratios[groups] + _RIDGE) / shots)

    def _factors(self, split: Split, groups: Indices, arms: Indices) -> tuple[Any, Any]:
        """Two arrays like the weights. In a group's rows, left′ right is one shot's covariance."""
        if self._scatters is not None:
            return split.weights, split.times(self._term_covariances(groups), split.weights)
        scales = np.sqrt(self._variance_ratios(groups)[:, arms])
        scaled = split.weights.copy()
        scaled.data *= scales[split.groups.repeat(np.diff(scaled.indptr)), scaled.indices]
        return scaled, scaled

    def _covariance(self, split: Split, groups: Indices, arms: Indices) -> Floats:
        """That of a job's estimates, by what is known now."""
        left, right = self._factors(split, groups, arms)
        product = left.T @ (right * (1 / split.shots)[split.groups, None])
        return np.asarray(product.toarray() if self._scatters is None else product)

    def _read(
        self, split: Split, groups: Indices, histograms: Sequence[Counts]
    ) -> Iterator[tuple[Any, ...]]:
        """Outcomes in batches: the place of each one's group, its count, and its value to each arm.

        It also learns the terms' means and covariances from them.
        """
        batch: list[tuple[Any, ...]] = []
        size, width = 0, split.weights.shape[1]
        for place, (number, histogram) in enumerate(zip(groups, histograms, strict=True)):
            group, weights = self.groups[number], split.block(place)
            outcomes, repeats = list(histogram), np.fromiter(histogram.values(), float)
            sums, step = np.zeros(len(weights)), max(BLOCK // max(weights.shape), 100)
            for start in range(0, len(outcomes), step):
                values, times = group.values(outcomes[start : start + step]), repeats[start:][:step]
                sums += times @ values
                if self._scatters is not None:
                    self._scatters[number] += values.T * times @ values
                if size * width > BLOCK:
                    yield tuple(map(np.concatenate, zip(*batch, strict=True)))
                    batch, size = [], 0
                batch.append((np.full(len(times), place), times, values @ weights))
                size += len(times)
            if self._scatters is not None:
                self._scatters[number] -= np.outer(sums, sums / split.shots[place])
            self._term_sums[group.terms] += sums
            self._term_shots[group.terms] += split.shots[place]
        yield tuple(map(np.concatenate, zip(*batch, strict=True)))

    def _average(self, arms: Indices, means: Floats, covariance: Floats, shots: float) -> None:
        """Weigh a job against the earlier ones by precision, which for one circuit is its shots."""
        old, new = self.covariance.diagonal()[arms] + TINY**2, covariance.diagonal() + TINY**2
        self.arm_shots[arms] += shots
        is_by_shots = (self.arm_shots[arms] == shots) | (len(self.groups) == 1)
        shares = np.where(is_by_shots, shots / self.arm_shots[arms], old / (old + new))
        kept = np.ones(len(self.means))
        kept[arms] -= shares
        self.means[arms] += shares * (means - self.means[arms])
        # A new array, since the stopping rule keeps the one from before each job.
        self.covariance = self.covariance * np.outer(kept, kept)
        self.covariance[np.ix_(arms, arms)] += covariance * np.outer(shares, shares)


def _sparse_variances(split: Split, scaled: Any, contrasts: Contrasts) -> Floats:
    """Each group's Σ (sign × w − rival_sign × w′)², without a copy of w for each rival."""
    i, s, j, t = contrasts
    squares = split.by_group(scaled**2)
    variances = s * s * squares[:, i] + t * t * squares[:, j]
    for arm in np.unique(i[s * t != 0]).tolist():
        products, own = split.by_group(scaled * scaled[:, [arm]].toarray()), i == arm
        variances[:, own] -= 2 * (s * t)[own] * products[:, j[own]]
    return np.asarray(variances)


def _strata(
    listed: Sequence[tuple[Any, ...]],
    constant: float,
    bounds: Floats,
    centres: Floats,
    earlier: Floats,
) -> list[Stratum]:
    places, times, values = map(np.concatenate, zip(*listed, strict=True))
    ends, strata = np.searchsorted(places, np.arange(len(bounds) + 1)), []
    for at, bound in enumerate(bounds):
        own, limits = slice(ends[at], ends[at + 1]), (constant - bound, constant + bound)
        counts, centre = times[own].astype(np.int64), constant + centres[at]
        strata.append(Stratum(constant + values[own], counts, limits, centre, earlier[at]))
        constant = 0.0
    return strata
