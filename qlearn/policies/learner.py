"""The contract for a user's own algorithm, and the way from a policy's class to its learner."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from qlearn.backends.analytic import is_exact
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError
from qlearn.policies.amplified import AmplifiedLearner
from qlearn.policies.base import BaseLearner
from qlearn.policies.vectors import Index, Number, Vector


class Learner(ABC):
    """A bandit algorithm of your own, which plays many independent trials at once.

    Each round it gives a `law`, hears which arms were `drawn`, and at any later time gets their
    losses in `update`. Its state is its NumPy arrays whose names have no leading underscore, and
    `rounds`. A subclass takes its settings as keywords of `start`. `qlearn.simulate` takes the
    class, and a subclass of `Policy` that names it as its `learner` plays it live.

    Args:
        arms: The number of arms.
        trials: The number of trials that it plays at once.
        horizon: The number of rounds, or None if it is not known.
        settings: The keywords of `start`.

    >>> class Uniform(qlearn.policies.Learner):
    ...     def start(self): ...
    ...     def law(self): return self.zeros() + 1 / self.arms
    ...     def update(self, arm, loss, probability): ...
    >>> qlearn.simulate(Uniform, "fog", trials=3, rounds=10).plays.shape
    (3, 5)
    """

    def __init__(self, arms: int, trials: int, horizon: int | None, **settings: Any) -> None:
        self.arms = arms
        self.trials = trials
        self.horizon = horizon
        #: Draws so far.
        self.rounds = 0
        _check_settings(type(self), inspect.signature(self.start).parameters.values(), settings)
        self.start(**settings)

    @abstractmethod
    def start(self, *args: Any, **settings: Any) -> None:
        """Check the settings and create the state."""

    @abstractmethod
    def law(self) -> Floats:
        """The probabilities of the next draw, shaped (trials, arms). It changes no state."""

    def drawn(self, law: Floats, arm: Indices) -> tuple[Floats, ...]:
        """Hear the law that was really used and its draws; return notes for their `update`."""
        return ()

    @abstractmethod
    def update(self, arm: Indices, loss: Floats, probability: Floats, *notes: Any) -> None:
        """Learn from one earlier draw. Each argument has one entry for each trial."""

    def zeros(self) -> Floats:
        """An array shaped (trials, arms)."""
        # With trials adjacent in memory, sums over a few arms are ten times faster.
        return np.zeros((self.trials, self.arms), order="F")

    def state(self) -> dict[str, np.ndarray]:
        """The arrays that a saved policy holds."""
        return {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and name[0] != "_"
        }


class UsersLearner(BaseLearner):
    """Plays a `Learner`, which knows nothing of scales, floors or arms that come and go."""

    stored, sums = (), None

    def __init__(self, kind: type[Learner], *run: Any, **settings: Any) -> None:
        shared = ["horizon", "device", "loss_range", "floor"]
        if settings.get("floor") and "floor" in inspect.signature(kind.start).parameters:
            # A learner's own setting of this name stays its own.
            shared.remove("floor")
        self.kind = kind
        self.keywords = {key: value for key, value in settings.items() if key not in shared}
        super().__init__(*run, **{key: settings[key] for key in shared if key in settings})

    def start(self) -> None:
        self.own = self.kind(self.arms, self.trials, self.horizon, **self.keywords)

    def law(self) -> Vector:
        law = np.asarray(self.own.law(), dtype=float)
        shape = self.trials, self.own.arms
        if law.shape != shape or not (law.min() >= 0 and np.abs(law.sum(axis=1) - 1).max() < 1e-6):
            raise InputError(
                f"{self.kind.__name__}.law() must return an array shaped {shape} whose rows are "
                f"probabilities that sum to 1. In round {self.own.rounds} it returned {law!r}."
            )
        if self.places:
            law = law[:, self.places]
            law = law / law.sum() if law.any() else np.full_like(law, 1 / self.arms)
        return self.xp.vector(law)

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        table = self.own.zeros()
        table[:, self.places or slice(None)] = self.xp.table(law)
        notes = self.own.drawn(table, self._own_arm(at))
        self.own.rounds += 1
        return tuple(map(self.xp.from_array, notes))

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        if self.is_scaled:
            loss = loss / self.largest
        self.own.update(self._own_arm(at), *map(self.xp.as_array, (loss, law[at], *notes)))

    def rearrange(self, places: list[int]) -> None:
        """An added arm copies the state of the likeliest one."""
        old, best = self.own, int(np.argmax(self.law()))
        sources = [best if place == self.arms else place for place in places]
        super().rearrange(places)
        self.start()
        self.own.rounds = old.rounds
        for key, array in self.own.state().items():
            kept = old.state()[key]
            for axis in np.flatnonzero(np.not_equal(kept.shape, array.shape)):
                kept = kept.take(sources, axis)
            array[...] = kept

    def settings(self) -> dict[str, Any]:
        shared = {key: value for key, value in super().settings().items() if key != "memory"}
        return shared | self.keywords

    def progress(self) -> dict[str, Any]:
        learned = {key: array.tolist() for key, array in self.own.state().items()}
        return super().progress() | {"learner": learned}

    def resume(self, progress: dict[str, Any]) -> None:
        super().resume(progress)
        self.own.rounds = self.rounds
        for key, array in self.own.state().items():
            array[...] = progress["learner"][key]

    def _own_arm(self, at: Index) -> Indices:
        arms = self.xp.arms(at)
        return np.take(self.places, arms) if self.places else arms


def new_learner(
    policy: type, arms: int, trials: int, rng: np.random.Generator, settings: dict[str, Any]
) -> BaseLearner:
    """What plays a `Learner` class, or the `learner` of a `Policy` class."""
    kind = getattr(policy, "learner", policy)
    if not (runs_circuits(policy) or is_exact(settings.get("device", "exact"))):
        raise InputError(f"{policy.__name__} is classical and runs no circuit. Leave out device=.")
    if issubclass(kind, Learner):
        return UsersLearner(kind, arms, trials, rng, **settings)
    if not issubclass(kind, BaseLearner):
        raise InputError("Use a policy such as qlearn.QAA, or give your subclass a `learner`.")
    _check_settings(policy, keywords_of(kind), settings)
    return kind(arms, trials, rng, **settings)


def runs_circuits(policy: type) -> bool:
    return issubclass(getattr(policy, "learner", policy), AmplifiedLearner)


def keywords_of(kind: type[BaseLearner]) -> list[inspect.Parameter]:
    """The horizon, the device, and then the settings that are given by keyword only."""
    return [*inspect.signature(kind).parameters.values()][3:]


def _check_settings(owner: type, known: Iterable[inspect.Parameter], given: Iterable[str]) -> None:
    kinds = {each.name: each.kind for each in known}
    unknown = [name for name in given if name not in kinds]
    if unknown and inspect.Parameter.VAR_KEYWORD not in kinds.values():
        names = ", ".join(kinds) or "none"
        raise InputError(f"{owner.__name__} has no setting {unknown[0]!r}. It has: {names}.")
