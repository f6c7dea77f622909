"""The base of every algorithm: it draws arms and learns from losses, in any number of trials."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, TypeAlias

import numpy as np

from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError
from qlearn.policies.vectors import MOST_LISTED, Arrays, Batch, Index, Lists, Number, Vector

LossRange: TypeAlias = tuple[float, float] | None
#: What `update` needs of a pending decision: its round, arm and law, and the notes of `drawn`.
Draw: TypeAlias = tuple[int, Index, Vector, tuple[Any, ...]]

#: A learned scale is the running mean of these multiples of a loss and of its distance from the
#: mean loss. Unlike the largest loss, it recovers from an outlier.
SCALE_PER_LOSS, SCALE_PER_DEVIATION = 2.0, 3.0
# Sums of larger losses, over tiny probabilities, could overflow.
LARGEST_LOSS = 1e100
# The scale while all losses have been 0.
_LEAST_SCALE = 1e-100
# The attributes that describe the losses so far.
_LOSSES_SEEN = "count", "clock", "lowest", "largest", "mean", "size", "scale"


@dataclass(eq=False, repr=False)
class BaseLearner(ABC):
    """Plays the algorithm that `start`, `law`, `drawn` and `update` define.

    A subclass writes these four in the arithmetic of `self.xp`, for `self.arms` arms whose losses
    run from 0 to about `self.scale`. Its fields are its settings. A `Policy` holds a learner with
    one trial, and `simulate` plays one with many. It knows arms only by their places.
    """

    arms: int
    trials: int
    rng: np.random.Generator
    horizon: int | None = None
    device: DeviceLike = "exact"
    _: KW_ONLY
    loss_range: LossRange = (0.0, 1.0)
    floor: float = 0.0
    memory: float | None = None

    #: The attributes that are saved. Those that are vectors also follow the arms in and out.
    stored: ClassVar[tuple[str, ...]] = ("losses",)
    #: The vector that sums each arm's estimates, if only its differences matter.
    sums: ClassVar[str | None] = "losses"
    #: Whether the scale follows the losses even where their range is known.
    learns_scale: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.horizon is not None:
            self.horizon = checks.count("horizon", self.horizon, 1, 1e18)
        if self.memory is not None:
            self.memory = checks.number("memory", self.memory, 2)
        self.loss_range = checked_range(self.loss_range)
        self.floor = self._floor = checks.number("floor", self.floor, 0, 1 / self.arms)
        single = Lists if self.arms <= MOST_LISTED else Arrays
        self.xp: Any = single() if self.trials == 1 else Batch(self.trials)
        xp = self.xp
        #: Draws so far.
        self.rounds = 0
        #: One more than the losses that were told and are remembered.
        self.count: float = 1
        #: The t of all rates. It counts losses that are on their way, but none that went missing.
        self.clock: float = 1
        #: Of the losses so far. `size` is the running mean that a learned `scale` follows.
        self.lowest, self.mean = xp.number(0.0), xp.number(0.0)
        self.largest = self.size = xp.number(_LEAST_SCALE)
        self.is_scaled = self.learns_scale or self.loss_range is None
        self.scale = self.largest if self.is_scaled else 1.0
        #: The law of the next draw before the floor, and its arms if some are left out of it.
        self.prepared: Vector | None = None
        self.prepared_for: list[int] | None = None
        #: The arms in play, while some are left out.
        self.places: list[int] | None = None
        #: With `leader="quantum"`, the comparisons that each trial has spent on finding leaders.
        self.comparisons: Indices | None = None
        #: On a device, the `QNodeRunner` of its circuits.
        self.runner: Any = None
        self.start()
        vectors = (name for name in self.stored if xp.is_vector(getattr(self, name)))
        #: What an arm has in each vector before its first loss.
        self.untried = {name: xp.table(getattr(self, name)).item(0) for name in vectors}

    def start(self) -> None:
        """Check the settings and create the state."""
        self.losses = self.filled()

    @abstractmethod
    def law(self) -> Vector:
        """The probability of each arm in the next draw."""

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        """Hear the law that was used and its draw, and return notes for `update`."""
        return ()

    @abstractmethod
    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        """Learn from the loss of an earlier draw."""

    def go_live(self) -> None:  # noqa: B027
        """Hear that a `Policy` plays this learner."""

    def dropped(self, number: int, place: int) -> None:  # noqa: B027
        """Hear that the loss of an earlier draw will never be told."""

    def forget(self, keep: float) -> None:
        """Multiply the weight of all that was learned by `keep`."""
        for name in [self.sums] if self.sums else self.untried:
            setattr(self, name, self.xp.multiply(getattr(self, name), keep))

    def choose(self, law: Vector) -> Index:
        return self.xp.draw(law, self.rng)

    def filled(self, value: float = 0.0) -> Vector:
        return self.xp.vector(np.full((self.trials, self.arms), value))

    def on_least(self, scores: Vector, uniform: float = 0.0) -> Vector:
        """A `uniform` share for all arms together, and the rest for those of least score."""
        xp = self.xp
        least, each = xp.least(scores), uniform / self.arms
        ties = xp.each(lambda score: score == least, scores)
        share = (1 - uniform) / xp.total(ties)
        return xp.each(lambda is_least: is_least * share + each, ties)

    def spending(self) -> dict[str, Any]:
        """What its circuits have used, as the fields of a result."""
        if self.runner is None:
            return {"shots_spent": 0, "jobs": 0, "cost": None, "unit": ""}
        return self.runner.report()

    # One round.

    def next_law(self) -> Vector:
        """The law of the next draw. It stays the same until a draw is made or a loss is told."""
        if self.prepared is None:
            self.prepared = self.law()
        if floor := self._floor:
            rest = max(1 - self.arms * floor, 0.0)
            return self.xp.each(lambda p: rest * p + floor, self.prepared)
        return self.prepared

    def draw(self) -> Draw:
        law = self.next_law()
        at = self.choose(self.prepared)
        if self._floor:
            # Each arm owns a stretch of [0, 1] as long as the floor. The rest is the algorithm's.
            owners = self.rng.random(self.trials) // self._floor
            at = self.xp.index(np.where(owners < self.arms, owners, self.xp.arms(at)).astype(int))
        notes = self.drawn(law, at)
        self.rounds += 1
        self.prepared = None
        return self.rounds - 1, at, law, notes

    def learn(self, draw: Draw, loss: Number, places: list[int] | None = None) -> None:
        """`places` are those of the draw's arms, if these were not all the arms that there are."""
        xp, (number, at, law, notes) = self.xp, draw
        if not self.loss_range:
            self.lowest = xp.minimum(self.lowest, loss)
            loss = loss - self.lowest
        elif self.loss_range != (0.0, 1.0):
            low, high = self.loss_range
            loss = (loss - low) / (high - low)
        if self.is_scaled:
            surprise, count = loss - self.mean, self.count
            self.mean = self.mean + surprise / count
            size = SCALE_PER_LOSS * loss + SCALE_PER_DEVIATION * abs(surprise) + _LEAST_SCALE
            self.size = self.size + (size - self.size) / count
            self.scale = xp.minimum(self.size, 1.0) if self.loss_range else self.size
            self.largest = xp.maximum(self.largest, loss)
        self.count += 1
        self.clock = self.count + (self.rounds - 1 - number)
        if self.memory:
            self.count, self.clock = min(self.count, self.memory), min(self.clock, self.memory)
            self.forget(1 - 1 / self.memory)
        self.prepared = None
        if places is None:
            self.update(at, loss, law, *notes)
        else:
            with self.among(places, law):
                self.update(at, loss, law, *notes)

    # Arms that come and go, in a single trial.

    def law_among(self, places: list[int], paused: list[int]) -> Floats:
        """The next law over all arms, if only these play and the `paused` ones keep their floor."""
        part = places if len(places) < self.arms else None
        if part != self.prepared_for:
            self.prepared, self.prepared_for = None, part
        whole = np.zeros(self.arms)
        with self.among(places, paused=len(paused)):
            whole[places] = np.multiply(self.next_law(), 1 - self.floor * len(paused))
        whole[paused] = self.floor
        return whole

    def draw_among(self, places: list[int], paused: list[int]) -> tuple[int, Vector, Draw | None]:
        """The place drawn from `law_among`, that law, and the draw. A paused arm's has none."""
        law = self.xp.vector(self.law_among(places, paused)[None])
        if paused and self.floor and (owner := self.rng.random() // self.floor) < len(paused):
            self.rounds, self.prepared = self.rounds + 1, None
            return paused[int(owner)], law, None
        with self.among(places, paused=len(paused)):
            draw = self.draw()
        self.prepared_for = None
        return places[self.xp.place(draw[1])], law, draw

    @contextmanager
    def among(
        self, places: list[int], law: Vector | None = None, paused: int = 0
    ) -> Iterator[None]:
        """Act as if only these arms existed. A place of −1 is an arm that has been removed.

        The sums of the other arms grow by the mean of the changes under `law`. An arm is thus
        neither ahead nor behind for having been away.
        """
        xp, arms = self.xp, self.arms
        whole = {name: getattr(self, name) for name in self.untried}
        for name, vector in whole.items():
            setattr(self, name, xp.take(vector, places))
        self.arms, self.places = len(places), places
        # These arms share what the floors of the paused ones leave.
        self._floor = self.floor / (1 - self.floor * paused)
        try:
            yield
        finally:
            self.arms, self.places, self._floor = arms, None, self.floor
            kept = [index for index, place in enumerate(places) if place >= 0]
            for name, vector in whole.items():
                part = getattr(self, name)
                if name == self.sums and law is not None:
                    change = xp.dot(law, part) - xp.dot(law, xp.take(vector, places))
                    step = change / xp.total(law)
                    vector = xp.each(lambda each, step=step: each + step, vector)
                xp.put(vector, [places[index] for index in kept], xp.take(part, kept))
                setattr(self, name, vector)

    def rearrange(self, places: list[int]) -> None:
        """Keep the arms at these places. One past the last is a new arm, level with the best."""
        if self.floor * len(places) > 1:
            raise InputError(
                f"{len(places)} arms cannot each have a floor of {self.floor:g}. Remove one."
            )
        for name, value in self.untried.items():
            row = self.xp.table(getattr(self, name))[0]
            row = np.append(row, row.min() if name == self.sums else value)
            setattr(self, name, self.xp.vector(row[None, places]))
        self.arms, self.prepared, self.prepared_for = len(places), None, None

    # What is saved.

    def settings(self) -> dict[str, Any]:
        """The arguments that follow the arms, the trials and the generator."""
        return {each.name: getattr(self, each.name) for each in fields(self)[3:]}

    def progress(self) -> dict[str, Any]:
        """All that playing has changed, with arrays as lists shaped (trials, arms) or (trials,)."""
        learned, seen = (
            {name: self.xp.as_array(getattr(self, name)).tolist() for name in names}
            for names in (self.stored, _LOSSES_SEEN)
        )
        return {
            "learner": learned,
            "losses": seen,
            "rounds": self.rounds,
            # As text, because other programs' JSON rounds integers of 128 bits.
            "generator": json.dumps(self.rng.bit_generator.state),
            "prepared_for": self.prepared_for,
        }

    def resume(self, progress: dict[str, Any]) -> None:
        for part, names in ("learner", self.stored), ("losses", _LOSSES_SEEN):
            for name in names:
                setattr(self, name, self.xp.from_array(progress[part][name]))
        self.rounds, self.prepared_for = progress["rounds"], progress["prepared_for"]
        self.rng.bit_generator.state = json.loads(progress["generator"])


def checked_range(loss_range: Any) -> LossRange:
    if loss_range is None:
        return None
    if np.asarray(loss_range, dtype=object).shape == (2,):
        low, high = (checks.number("Each end of loss_range", end) for end in loss_range)
        if 0 < high - low < math.inf:
            return low, high
    raise InputError(
        "loss_range must be (least, most) with least < most, or None if it is not known, not "
        f"{loss_range!r}."
    )
