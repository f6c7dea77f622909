"""A live policy's decisions: those that wait for a loss, and the arms that leave them waiting."""

import uuid
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from qlearn.base.errors import InputError
from qlearn.policies.base import Draw

#: A pending decision's draw, and the arms that took part in it. A probe of the floor has no draw.
Pending: TypeAlias = tuple[Draw | None, Sequence[Any]]

#: A policy holds this many pending decisions at most, and fewer if they have this many numbers.
MOST_PENDING = 10_000
_MOST_PENDING_NUMBERS = 5_000_000
#: An arm is silent after this many decisions with no loss, plus 3 times the longest recent wait.
PATIENCE = 8
#: A silent arm's n-th pause lasts up to n times this many rounds, so its tries grow as √t.
PAUSE = 20
#: The longest wait fades by this factor with each round of answers.
FADING = 0.99


@dataclass(frozen=True)
class Decision:
    """What a policy's `ask` gives, and its `tell` takes back.

    Attributes:
        arm: The arm's name, or its number if the arms have no names.
        probability: The probability with which this arm was drawn.
        number: Counts this policy's decisions from 0.
        issuer: Tells apart policies that have the same seed.
        arms: The policy's arms at the time.
        probabilities: The probability that each of them had. Both are empty if the decision
            was loaded from a saved state that lacks them.

    >>> qlearn.Exp3(["edge", "fog", "cloud"], seed=1).ask(available=["edge", "fog"]).law
    {'edge': 0.5, 'fog': 0.5, 'cloud': 0.0}
    """

    arm: Any
    probability: float
    number: int
    issuer: str = field(compare=False, repr=False)
    arms: Sequence[Any] = field(default=(), compare=False, repr=False)
    probabilities: Sequence[float] = field(default=(), compare=False, repr=False)

    @property
    def law(self) -> dict[Any, float]:
        """The whole law that the arm was drawn from: each arm's probability, by its name."""
        return dict(zip(self.arms, map(float, self.probabilities), strict=True))


class PendingDecisions:
    """Holds a bounded number of decisions, and gives each back once."""

    def __init__(self) -> None:
        self.issuer = uuid.uuid4().hex
        self.waiting: OrderedDict[int, tuple[Decision, Pending]] = OrderedDict()
        #: Decisions that newer ones have pushed out, for as long as the caller holds them.
        self._overdue: WeakKeyDictionary[Decision, Pending] = WeakKeyDictionary()

    def issue(
        self, number: int, arms: Sequence[Any], place: int, law: Sequence[float], pending: Pending
    ) -> Decision:
        """A new decision, which pushes out the oldest one if there are too many."""
        # A frozen dataclass's own constructor would take a fifth of a round of Exp3.
        decision = object.__new__(Decision)
        own = decision.__dict__
        own["arm"], own["probability"], own["number"] = arms[place], float(law[place]), number
        own["issuer"], own["arms"], own["probabilities"] = self.issuer, arms, law
        waiting = self.waiting
        count = len(waiting)
        if count and (count >= MOST_PENDING or count * len(arms) >= _MOST_PENDING_NUMBERS):
            oldest, overdue = waiting.popitem(last=False)[1]
            self._overdue[oldest] = overdue
        waiting[number] = decision, pending
        return decision

    def take(self, decision: Any, rounds: int) -> Pending:
        if not isinstance(decision, Decision):
            raise InputError(f"Give the decision that ask() returned, not {decision!r}.")
        if decision.issuer != self.issuer:
            raise InputError("This decision is another policy's. Tell the policy that made it.")
        found = self.waiting.get(decision.number)
        if found and (found[0] is decision or found[0] == decision):
            return self.waiting.pop(decision.number)[1]
        if decision in self._overdue:
            return self._overdue.pop(decision)
        if not found and decision.number < rounds:
            raise InputError(
                f"Decision {decision.number} was already told or dropped, or is a copy of one "
                "that newer ones have pushed out of policy.pending. Tell once."
            )
        raise InputError(
            f"Decision {decision.number} is not one that this policy waits for: it was changed, or "
            "made after the state was saved. Those that can be told are in policy.pending."
        )

    def saved(self, arms: Sequence[Any], xp: Any) -> list[dict[str, Any]]:
        """The waiting decisions as plain data, in which None stands for the policy's `arms`."""
        records = []
        for decision, (draw, part) in self.waiting.values():
            arrays = []
            if draw:
                _, at, law, notes = draw
                arrays = [xp.arms(at), *map(xp.as_array, (law, *notes))]
            records.append(
                {
                    "number": decision.number,
                    "arm": decision.arm,
                    "probability": decision.probability,
                    "law": list(decision.probabilities),
                    "arms": [None if each is arms else [*each] for each in (decision.arms, part)],
                    "draw": [array.tolist() for array in arrays],
                }
            )
        return records

    def resume(self, issuer: str, records: list[dict], arms: Sequence[Any], xp: Any) -> None:
        self.issuer = issuer
        for saved in records:
            whole, part = (arms if each is None else tuple(each) for each in saved["arms"])
            number, law, draw = saved["number"], tuple(saved["law"]), None
            decision = Decision(saved["arm"], saved["probability"], number, issuer, whole, law)
            if saved["draw"]:
                place, drawn_from, *notes = map(xp.from_array, saved["draw"])
                draw = number, xp.index(place), drawn_from, tuple(notes)
            self.waiting[number] = decision, (draw, part)


@dataclass
class Silence:
    """A circuit breaker: takes traffic from an arm whose losses stop while others' still come.

    It invents no loss, so an arm that answers again is back as it was.
    """

    #: In decisions: the longest that a recent loss took, or that its arm went without any.
    longest_wait: float = 0.0
    #: Each arm's decisions since its last loss.
    unanswered: dict[Hashable, int] = field(default_factory=dict)
    #: For each silent arm, its pauses so far, and the round in which it may be tried again.
    silent: dict[Hashable, tuple[int, int]] = field(default_factory=dict)

    def paused(self, arms: Sequence[Hashable], now: int) -> set[Hashable]:
        """Those of `arms` to leave out. If all are silent, none is worse than another."""
        if self._all_silent(arms):
            return set()
        return {arm for arm, (_, until) in self.silent.items() if until > now}

    def asked(self, arm: Hashable, arms: Sequence[Hashable], now: int) -> None:
        count = self.unanswered[arm] = self.unanswered.get(arm, 0) + 1
        if count > PATIENCE + 3 * self.longest_wait and not self._all_silent(arms):
            pauses = self.silent.get(arm, (0, 0))[0] + 1
            # Where many losses go missing, one try says little, so tries come more often.
            self.silent[arm] = pauses, now + int(PAUSE * pauses / max(self.longest_wait, 1) ** 0.5)

    def answered(self, arm: Hashable, wait: int) -> None:
        if self.silent:
            self.silent.pop(arm, None)
        # A batch of losses that come together counts as one round of answers.
        if count := self.unanswered.pop(arm, 0):
            self.longest_wait *= FADING
        if count > self.longest_wait or wait > self.longest_wait:
            self.longest_wait = count if count > wait else wait

    def waited(self, wait: int) -> None:
        """Hear an answer from an arm that has been removed."""
        self.longest_wait = max(self.longest_wait, wait)

    def forget(self, arm: Hashable) -> None:
        self.silent.pop(arm, None)
        self.unanswered.pop(arm, None)

    def _all_silent(self, arms: Sequence[Hashable]) -> bool:
        return all(arm in self.silent for arm in arms)
