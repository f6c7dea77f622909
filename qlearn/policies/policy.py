"""The live loop: ask and tell, over named arms that come and go."""

import inspect
import threading
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.environments.base import MOST_ARMS, arm_count
from qlearn.execution.allowance import Funds, TariffLike
from qlearn.policies import saving
from qlearn.policies.base import LARGEST_LOSS, BaseLearner, LossRange
from qlearn.policies.decisions import Decision, Pending, PendingDecisions, Silence
from qlearn.policies.learner import Learner, keywords_of, new_learner

#: A count of arms, or their names.
Arms: TypeAlias = int | Iterable[Hashable]


def _of_learner(name: str) -> Any:
    """An attribute that the policy's learner holds."""
    return property(
        lambda self: getattr(self._learner, name),
        lambda self, value: setattr(self._learner, name, value),
    )


def _built_in_settings(learner: type | None) -> list[inspect.Parameter]:
    """The keywords after the horizon and the device. They are a built-in policy's attributes."""
    return keywords_of(learner)[2:] if learner and issubclass(learner, BaseLearner) else []


class _Signature:
    """Makes `help` and the reference show a built-in policy's settings in place of `**settings`."""

    def __get__(self, policy: Any, kind: Any) -> inspect.Signature | None:
        settings = _built_in_settings(getattr(kind, "learner", None))
        if not settings or kind.__init__ is not Policy.__init__:
            return None
        return inspect.Signature([*inspect.signature(Policy).parameters.values()][:4] + settings)


class Policy:
    """Chooses an arm in each round, and learns from the losses that it is told.

    A subclass names the algorithm as its `learner`. Losses may be told late, in any order and on
    any thread. Every policy takes these arguments.

    Args:
        arms: A count, or a list of names: from 2 to a million.
        horizon: The number of rounds, if it is known. Play may go on past it.
        device: Where an amplifying policy runs its circuit. "exact" runs none.
        seed: Repeats the draws.
        loss_range: The least and the most that a loss can be, or None if that is not known.
        floor: The least probability of each available arm, so that logs can be evaluated later.
        memory: For a built-in policy, about how many of the latest losses to remember. It then
            follows change, and has no bound on its regret.
        settings: The learner's own. For a `Learner` of yours, they are the keywords of `start`.

    Raises:
        InputError: An argument cannot be used.

    >>> policy = qlearn.QAA(["edge", "cloud"], seed=1)
    >>> for _ in range(100):
    ...     decision = policy.ask()
    ...     policy.tell(decision, {"edge": 0.2, "cloud": 0.7}[decision.arm])
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'
    """

    #: Stands for the class in commands, studies and saved files.
    name: ClassVar[str]
    learner: ClassVar[type[Learner] | type[BaseLearner]]
    __signature__ = _Signature()
    #: The most shots that the policy may use in all. It can be raised.
    budget: int | None = None
    rounds, horizon, device, loss_range, floor, memory = map(
        _of_learner, ("rounds", "horizon", "device", "loss_range", "floor", "memory")
    )

    def __init_subclass__(cls) -> None:
        for setting in _built_in_settings(vars(cls).get("learner")):
            setattr(cls, setting.name, _of_learner(setting.name))

    def __init__(
        self,
        arms: Arms,
        horizon: int | None = None,
        device: DeviceLike = "exact",
        seed: checks.Seed = None,
        *,
        loss_range: LossRange = (0.0, 1.0),
        floor: float = 0.0,
        **settings: Any,
    ) -> None:
        rng, self._is_seeded = _own_generator(seed), seed is not None
        shared = {"horizon": horizon, "device": device, "loss_range": loss_range, "floor": floor}
        self._open(_checked_names(arms), rng, shared | settings)

    def _open(self, arms: Sequence[Any], rng: np.random.Generator, settings: dict) -> None:
        self._learner = new_learner(type(self), len(arms), 1, rng, settings)
        self._learner.go_live()
        self._name_arms(arms)
        #: The round in which each added arm joined. Earlier decisions are not about it.
        self._joined: dict[Hashable, int] = {}
        self._pending, self._silence, self._file = PendingDecisions(), Silence(), saving.new_file()
        # Late losses often arrive on other threads.
        self._lock = threading.RLock()

    def ask(self, available: Iterable[Hashable] | None = None) -> Decision:
        """Draw the next arm, from those that are `available` in this round: by default all.

        Raises:
            InputError: `available` is empty, or names an arm that the policy does not have.
            OutOfBudgetError: The round's circuit would pass `budget` or `max_cost`.
        """
        with self._lock:
            learner, arms = self._learner, self.arms
            number = learner.rounds
            if available is None and not self._silence.silent and not learner.prepared_for:
                _, at, law, _ = draw = learner.draw()
                place, offered = learner.xp.place(at), arms
                pending: Pending = draw, arms
            else:
                offered = arms if available is None else self._offered(available)
                places, paused = self._in_play(offered)
                place, law, partial_draw = learner.draw_among(places, paused)
                pending = partial_draw, [arms[each] for each in places]
            self._silence.asked(arms[place], offered, number)
            return self._pending.issue(number, arms, place, learner.xp.frozen(law), pending)

    def tell(self, decision: Decision, loss: float) -> None:
        """Report a decision's loss, once. Bad input raises `InputError` and changes nothing."""
        learner = self._learner
        low, high = learner.loss_range or (-LARGEST_LOSS, LARGEST_LOSS)
        if type(loss) is not float or not low <= loss <= high:
            loss = _checked_loss(loss, low, high)
        with self._lock:
            draw, arms = self._pending.take(decision, learner.rounds)
            number, is_current = decision.number, arms is self.arms
            if not is_current and self._place(decision.arm, number) < 0:
                self._silence.waited(learner.rounds - number)
                return
            self._silence.answered(decision.arm, learner.rounds - number)
            if draw:
                places = None if is_current else [self._place(arm, number) for arm in arms]
                learner.learn(draw, loss, places)

    def drop(self, decision: Decision) -> None:
        """Forget a decision whose loss will never be known. It is no longer in flight."""
        with self._lock:
            draw, _ = self._pending.take(decision, self.rounds)
            if draw and (place := self._place(decision.arm, decision.number)) >= 0:
                self._learner.dropped(decision.number, place)

    def add(self, arm: Hashable) -> None:
        """Add an arm by its name. It starts level with the best, and so is soon tried."""
        with self._lock:
            arms = _checked_names([*self.arms, arm])
            self._learner.rearrange(list(range(len(arms))))
            self._name_arms(arms)
            self._joined[arms[-1]] = self.rounds

    def remove(self, arm: Hashable) -> None:
        """Remove an arm. Its pending decisions can still be told, and teach nothing."""
        with self._lock:
            (gone,) = self._offered([arm])
            if len(self.arms) == 1:
                raise InputError(f"{arm!r} is the last arm. Add another one first.")
            self._learner.rearrange([place for place, each in enumerate(self.arms) if each != gone])
            self._name_arms(tuple(each for each in self.arms if each != gone))
            self._silence.forget(gone)
            self._joined.pop(gone, None)

    @property
    def probabilities(self) -> Floats:
        """The law that the next `ask()` draws from, in the order of `arms`."""
        with self._lock:
            if not self._silence.silent and not self._learner.prepared_for:
                return np.array(self._learner.next_law())
            return self._learner.law_among(*self._in_play(self.arms))

    @property
    def pending(self) -> list[Decision]:
        """The decisions that wait for their loss, oldest first."""
        with self._lock:
            return [decision for decision, _ in self._pending.waiting.values()]

    @property
    def shots_spent(self) -> int:
        """The shots that the policy's circuits have used."""
        return self._learner.spending()["shots_spent"]

    @property
    def jobs(self) -> int:
        """The jobs that its circuits were sent in."""
        return self._learner.spending()["jobs"]

    @property
    def cost(self) -> float | None:
        """What they have cost, by the provider's bills or else the tariff. None without prices."""
        return self._learner.spending()["cost"]

    @property
    def unit(self) -> str:
        """That of `cost` and `max_cost`."""
        return self._learner.spending()["unit"]

    @property
    def comparisons(self) -> int | None:
        """With `leader="quantum"`, the comparisons spent on finding leaders."""
        spent = self._learner.comparisons
        return None if spent is None else int(spent[0])

    def to_json(self) -> str:
        """All that the policy needs to continue, pending decisions included."""
        return self._file.dumps(saving.encode(type(self), self._state()))

    @classmethod
    def from_json(
        cls,
        text: str,
        device: DeviceLike = None,
        budget: int | None = None,
        *,
        tariff: TariffLike = None,
        max_cost: float | None = None,
        seed: checks.Seed = None,
    ) -> Self:
        """The policy in `text`. The other arguments are those of `load`."""
        file, funds = saving.new_file(), Funds(budget, tariff, max_cost)
        policy = saving.decode(cls, file, file.loads(text)[0], "The text", device, funds)
        return policy if seed is None else policy._reseeded(seed)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the policy to a new file, or over a state that it was loaded from or saved as.

        Any other saved policy is replaced only with `overwrite`, and no other file ever is.
        """
        with self._lock:
            self._file.save(path, saving.encode(type(self), self._state()), overwrite)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        device: DeviceLike = None,
        budget: int | None = None,
        *,
        tariff: TariffLike = None,
        max_cost: float | None = None,
        seed: checks.Seed = None,
    ) -> Self:
        """The policy that `save` wrote. The other arguments replace the saved ones.

        A policy that had no seed draws afresh after each load, so workers are independent. One
        that had a seed goes on with its draws, unless `seed` gives it others.
        """
        file, funds = saving.new_file(), Funds(budget, tariff, max_cost)
        policy = saving.decode(cls, file, file.load(path)[0], str(path), device, funds)
        return policy if seed is None else policy._reseeded(seed)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self.arms)} arms, {self.rounds} rounds>"

    def __getstate__(self) -> dict[str, Any]:
        return self._state() | {"saves": self._file.saves}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = saving.upgraded(type(self), state)
        # Not through the constructor, which in a user's subclass may take other arguments.
        arms = _checked_names(state["arms"], least=1)
        self._open(arms, np.random.default_rng(0), state["settings"])
        self._learner.resume(state["progress"])
        self._joined, self._file.saves = dict(state["joined"]), state["saves"]
        longest_wait, unanswered, silent = state["silence"]
        self._silence = Silence(longest_wait, dict(unanswered), dict(silent))
        self._pending.resume(state["issuer"], state["pending"], arms, self._learner.xp)
        self._is_seeded = state["is_seeded"]
        if not self._is_seeded:
            self._reseeded(None)

    def _reseeded(self, seed: checks.Seed) -> Self:
        # In place, since a device's runner holds the same generator.
        self._learner.rng.bit_generator.state = _own_generator(seed).bit_generator.state
        self._is_seeded = seed is not None
        return self

    def _state(self) -> dict[str, Any]:
        with self._lock:
            silence = self._silence
            return {
                "arms": len(self.arms) if isinstance(self.arms, range) else list(self.arms),
                "joined": list(self._joined.items()),
                "is_seeded": self._is_seeded,
                "settings": self._learner.settings(),
                "progress": self._learner.progress(),
                "silence": [
                    silence.longest_wait,
                    [*silence.unanswered.items()],
                    [*silence.silent.items()],
                ],
                "issuer": self._pending.issuer,
                "pending": self._pending.saved(self.arms, self._learner.xp),
            }

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {arm: place for place, arm in enumerate(self.arms)}

    def _name_arms(self, arms: Sequence[Any]) -> None:
        self.arms = arms
        with suppress(AttributeError):
            del self._places

    def _place(self, arm: Hashable, number: int) -> int:
        """The place of the arm that decision `number` knew by this name, or −1 if it is gone."""
        return self._places.get(arm, -1) if self._joined.get(arm, 0) <= number else -1

    def _offered(self, available: Any) -> list[Any]:
        """The policy's own names for these arms, in its order."""
        if isinstance(available, str | bytes) or not np.iterable(available):
            raise InputError(f"available must be a list of arms, not {available!r}.")
        places = set()
        for arm in available:
            # A mask of True and False would pass for the arms 1 and 0.
            is_mask = isinstance(arm, bool | np.bool) and isinstance(self.arms, range)
            if is_mask or not isinstance(arm, Hashable) or arm not in self._places:
                raise InputError(f"{arm!r} is not an arm of this policy. Name one of policy.arms.")
            places.add(self._places[arm])
        if not places:
            raise InputError("No arm is available. Give at least one.")
        return [self.arms[place] for place in sorted(places)]

    def _in_play(self, offered: Sequence[Any]) -> tuple[list[int], list[int]]:
        """The places of the offered arms that are not paused, and of those that are."""
        paused = self._silence.paused(offered, self.rounds)
        places = [self._places[arm] for arm in offered if arm not in paused]
        return places, [self._places[arm] for arm in offered if arm in paused]


def _own_generator(seed: checks.Seed) -> np.random.Generator:
    """Not the caller's: a saved state must not depend on what the caller draws."""
    return np.random.default_rng(checks.generator(seed).integers(2**63))


def _checked_names(arms: Any, least: int = 2) -> range | tuple[Any, ...]:
    if isinstance(arms, str | bytes | set | frozenset):
        raise InputError(f"arms must be a count or a list of names, not {arms!r}.")
    if not np.iterable(arms):
        return range(arm_count(arms))
    names = tuple(name.item() if isinstance(name, np.generic) else name for name in arms)
    if not least <= len(names) <= MOST_ARMS:
        raise InputError(f"Give from 2 to {MOST_ARMS:,} arms, not {len(names):,}.")
    seen = set()
    for name in names:
        if not isinstance(name, Hashable):
            raise InputError(f"The arm {name!r} needs a name of its own, such as a string.")
        if name in seen:
            raise InputError(f"There is an arm {name!r} already. Give each a name of its own.")
        seen.add(name)
    return names


def _checked_loss(loss: Any, low: float, high: float) -> float:
    try:
        # A failure flag is a loss of 0 or 1.
        return checks.number(
            "loss", int(loss) if isinstance(loss, bool | np.bool) else loss, low, high
        )
    except InputError as error:
        raise InputError(
            f"{error} Nothing was learned: tell this decision again with a loss in that range, "
            "which loss_range= sets. With loss_range=None, any loss will do."
        ) from None
