"""A live policy's tasks in flight, and how each arm's loss grows with them.

"Under load" in docs/theory/qaa.md describes the model. The constants were chosen on random queues.
"""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import takewhile
from operator import mul
from typing import Any

from qlearn.policies.vectors import Lists

#: The candidates for the number of tasks that an arm serves at once. The last never queues.
SLOTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, math.inf)
#: A task's price rises by this share for each √slots tasks that would wait. It stands for the delay
#: to later tasks: a queue of about √slots keeps all slots busy, and a longer one gains nothing.
PRICE_OF_QUEUING = 2.5
#: And by this share at the arm's usual load, for the queues that other clients' tasks make.
PRICE_OF_HABIT = 0.7
#: Means are over about this many losses, and the evidence about slots over five times as many.
WINDOW = 200
#: Added to the variance of the relative errors, so that quiet losses do not make the model rash.
LEAST_NOISE = 0.04
#: A spike is a loss of this many times another. As evidence about slots, none counts for more.
SPIKE = 8.0
#: An arm *comes back* with an answer whose decision is this many mean waits after its last one's.
ABSENCE = 4
#: The recent relative error is over about this many losses. An arm that has got worse keeps the
#: weight of as many old ones. A young one that has got better has warmed up, and starts afresh.
OLD_LOSSES, WORSE, BETTER = 10, 1.0, -0.6
#: An arm's first losses are shrunk to the mean of all arms, as if it had told this many of that.
PRIOR_LOSSES = 2
#: To save time, an arm with more than a few losses is weighed after only one in this many. Once it
#: has a window of them, only that one is fitted.
FEW_LOSSES, STRIDE = 30, 3
#: A decision is in flight for `patience` mean waits. That is its range, and its factor of change.
LEAST_PATIENCE, MOST_PATIENCE, PATIENCE_STEP = 1.5, 30.0, 1.02
#: Load steers for this many losses an arm, and then while the losses correlate with their waits by
#: this much, or their log-likelihood gains this much from the load.
FIRST_LOSSES, LEAST_CORRELATION, LEAST_GAIN = 6, 0.2, 15.0
#: After a window of losses in which load did not matter, it sleeps for this many decisions at most.
SLEEP = 5000


@lru_cache(maxsize=1024)
def _slowdowns(ahead: int) -> list[float]:
    """For each candidate, the loss behind `ahead` other tasks over the loss without a queue."""
    return [max((ahead + 1) / slots, 1.0) for slots in SLOTS]


@lru_cache(maxsize=1024)
def _markups(ahead: int) -> list[float]:
    return [1 + PRICE_OF_QUEUING * max(ahead + 1 - slots, 0) / math.sqrt(slots) for slots in SLOTS]


_clipped = Lists().clip


@dataclass
class Provider:
    """One arm's model: loss = average × max(1, (tasks ahead + 1)/slots), for each of `SLOTS`."""

    in_flight: int = 0
    #: The losses behind the averages, the first decision that may add to them, and the latest one
    #: that was answered.
    count: int = 0
    since: int = 0
    latest: int = 0
    averages: list[float] = field(default_factory=lambda: [0.0] * len(SLOTS))
    deviances: list[float] = field(default_factory=lambda: [0.0] * len(SLOTS))
    #: Each average times its candidate's posterior weight, and their sum: the loss with no queue.
    parts: list[float] = field(default_factory=list)
    unqueued: float = 0.0
    #: A factor on the price, which takes an arm with few losses to be nearer the mean of all.
    doubt: float = 1.0
    #: The usual number of tasks ahead, the last loss, and the recent relative error.
    usual: float = 0.0
    last: float = 0.0
    error: float = 0.0

    def restart(self, shape: float) -> None:
        """Forget all, and presume many slots: an arm that is sent few tasks cannot show them."""
        self.count, self.error = 0, 0.0
        self.deviances = [-0.4 * math.log(min(slots, 400)) / shape for slots in SLOTS]

    def fit(self, loss: float, ahead: int) -> None:
        averages, deviances, log = self.averages, self.deviances, math.log
        self.count += 1
        if self.count == 1:
            averages[:] = (loss / slowdown for slowdown in _slowdowns(ahead))
        weight = 1 / self.count if self.count < WINDOW else 1 / WINDOW
        self.usual += weight * (ahead - self.usual)
        kept, kept_evidence = 1 - weight, 1 - 0.2 / WINDOW
        for at, slowdown in enumerate(_slowdowns(ahead)):
            # Over its shape, a gamma loss has the log-likelihood ln r − r, for r = loss/forecast.
            new, old = loss / slowdown, averages[at]
            ratio = new / old if new < SPIKE * old else SPIKE
            deviances[at] = kept_evidence * deviances[at] + ratio - log(ratio)
            averages[at] = kept * old + weight * new

    def weigh(self, shape: float, mean: float) -> None:
        """Find the posterior of the slots. `mean` is the loss of all arms."""
        best = min(self.deviances)
        odds = [math.exp(shape * (best - each)) for each in self.deviances]
        total = sum(odds)
        self.parts = [each / total for each in map(mul, odds, self.averages)]
        self.unqueued = sum(self.parts)
        self.doubt = (mean / self.unqueued) ** (PRIOR_LOSSES / (self.count + PRIOR_LOSSES))

    def price(self, mean: float) -> float:
        """What one more task would cost, with the delay to later ones."""
        ahead = self.in_flight
        if not self.count:
            return mean * (ahead + 1) if ahead else 0.0
        habit = 1 + PRICE_OF_HABIT * (ahead + 1) / (self.usual + 2)
        return sum(map(mul, self.parts, _markups(ahead))) * self.doubt * habit


@dataclass
class Load:
    """Prices each arm by its decisions in flight, and says whether these prices should steer.

    It counts decisions and reads no clock. Arms are known by their places.
    """

    #: Each arm's price, and the model of each arm that has been drawn.
    prices: list[float]
    providers: dict[int, Provider] = field(default_factory=lambda: defaultdict(Provider))
    #: The place of each decision in flight by its number, oldest first.
    flights: OrderedDict[int, int] = field(default_factory=OrderedDict)
    patience: float = MOST_PATIENCE
    #: The losses that were heard, and the latest ones in a row in which load did not matter.
    count: int = 0
    idle: int = WINDOW
    has_answers: bool = False
    #: Moving means of the losses and of their waits, in decisions, and their second moments.
    mean: float = 1.0
    wait: float = 0.0
    loss_variance: float = 0.0
    wait_variance: float = 0.0
    covariance: float = 0.0
    #: The recent log-likelihood of the losses with the load, less that without it.
    gain: float = 0.0
    has_gained: bool = False
    noise: float = 0.5
    is_steering: bool = False
    #: Asleep, it need hear of no decision, and of no loss unless that waited longer than `alarm` or
    #: its decision is past `wakes_at`.
    is_asleep: bool = False
    alarm: float = -1.0
    wakes_at: int = 0

    def sent(self, number: int, place: int) -> int:
        """Hear a decision. Gives the number of others in flight to its arm."""
        flights, provider = self.flights, self.providers[place]
        provider.in_flight = (ahead := provider.in_flight) + 1
        if not self.has_answers:
            self.is_steering = True
        # Patience settles where half of the decisions that outlast it are still told. Thus those
        # that are never told do not pass for load.
        while flights and self.has_answers and number - next(iter(flights)) > self.horizon:
            self._land(next(iter(flights)))
            self.patience = max(self.patience / PATIENCE_STEP, LEAST_PATIENCE)
        flights[number] = place
        if self.is_steering:
            self.prices[place] = provider.price(self.mean)
        return ahead

    @property
    def horizon(self) -> float:
        """The age, in decisions, at which one is no longer taken to be in flight."""
        return self.patience * (self.wait + 1)

    @property
    def absence(self) -> float:
        """The decisions after which an arm's answers should all be in."""
        return ABSENCE * (self.wait + 1)

    def excess(self, places: Iterable[int]) -> float:
        """What one task at each of these arms would add to the loss, in mean losses."""
        return sum(max(self.providers[each].unqueued / self.mean - 1, 0) for each in places)

    def dropped(self, number: int) -> None:
        if number in self.flights:
            self._land(number)
        self.is_steering &= self.has_answers or bool(self.flights)

    def answered(
        self, number: int, place: int, ahead: int, loss: float, wait: int, is_retry: bool
    ) -> None:
        """Hear the loss of a decision that had `ahead` others before it, and `wait` after it.

        `ahead` is −1 for a decision that was made during its sleep.
        """
        provider, was_steering, self.has_answers = self.providers[place], self.is_steering, True
        if self.flights.pop(number, None) is not None:
            provider.in_flight -= 1
        elif ahead >= 0:
            self.patience = min(self.patience * PATIENCE_STEP**2, MOST_PATIENCE)
        if wait and (was_steering or self.is_asleep or self.gain > 1):
            self.idle, self.is_asleep, self.alarm = 0, False, -1.0
        elif self.idle < WINDOW:
            self.idle += 1
        else:
            self._sleep(number + wait)
            return
        self._average(loss, wait)
        if ahead < 0:
            return
        is_back = is_retry or number - provider.latest > self.absence
        if number > provider.latest:
            provider.latest = number
        # A time-out from before an arm came back says nothing of today.
        if number >= provider.since:
            # A gamma loss is never 0.
            loss += 0.01 * self.mean
            if is_back:
                self._take_back(place, number, loss)
            if is_back or provider.count < WINDOW or (provider.count + 1) % STRIDE == 0:
                self._fit(provider, ahead, loss)
            else:
                provider.count += 1
            provider.last = loss
        # Good steering leaves no queue to gain from, so a small gain is enough to go on.
        self.has_gained = self.gain > (1 if self.has_gained else LEAST_GAIN)
        spread = math.sqrt(self.loss_variance) * math.sqrt(self.wait_variance)
        self.is_steering = (was_steering or wait > 0) and (
            self.has_gained
            or self.covariance > LEAST_CORRELATION * spread
            or self.count <= FIRST_LOSSES * len(self.prices)
        )
        if self.is_steering:
            for each in (place,) if was_steering else self.providers:
                self.prices[each] = self.providers[each].price(self.mean)

    def _sleep(self, now: int) -> None:
        for number in [*self.flights]:
            self._land(number)
        # Where losses are told at once, the first late one wakes it.
        self.alarm = 0.0 if self.is_steering or self.is_asleep else self.absence
        self.is_asleep, self.is_steering, self.wakes_at = True, False, now + SLEEP

    def _land(self, number: int) -> None:
        provider = self.providers[place := self.flights.pop(number)]
        provider.in_flight -= 1
        self.prices[place] = provider.price(self.mean)

    def _take_back(self, place: int, number: int, loss: float) -> None:
        provider = self.providers[place]
        provider.since = number
        # It has recovered if the loss before was a spike, or its average half of one.
        if max(provider.last, 2 * provider.unqueued) > SPIKE * loss:
            provider.restart(1 / (self.noise + LEAST_NOISE))
        # Its tasks from before this one hang, and are no load.
        if provider.in_flight:
            for each in [*takewhile(lambda earlier: earlier < number, self.flights)]:
                if self.flights[each] == place:
                    self._land(each)

    def _average(self, loss: float, wait: int) -> None:
        self.count += 1
        share = 1 / self.count if self.count < WINDOW else 1 / WINDOW
        kept, surprise, delay = 1 - share, loss - self.mean, wait - self.wait
        self.mean = kept * self.mean + share * (loss + 1e-100)
        self.wait += share * delay
        self.loss_variance = kept * (self.loss_variance + share * surprise * surprise)
        self.wait_variance = kept * (self.wait_variance + share * delay * delay)
        self.covariance = kept * (self.covariance + share * surprise * delay)

    def _fit(self, provider: Provider, ahead: int, loss: float) -> None:
        shape = 1 / (self.noise + LEAST_NOISE)
        if provider.count:
            ratio = loss / sum(map(mul, provider.parts, _slowdowns(ahead)))
            blind = loss / provider.averages[-1]
            gained = shape * (blind - ratio + math.log(ratio) - math.log(blind))
            self.gain += _clipped(gained, -1.0, 1.0) - self.gain / WINDOW
            error = ratio - 1 if ratio < 3 else 2.0
            self.noise += (error * error - self.noise) / _clipped(self.count, 1, WINDOW)
            provider.error += 2 / OLD_LOSSES * (error - provider.error)
            if provider.error > WORSE:
                provider.count = min(provider.count, OLD_LOSSES)
            elif provider.error < BETTER and provider.count < WINDOW:
                provider.restart(shape)
        provider.fit(loss, ahead)
        if provider.count < FEW_LOSSES or provider.count % STRIDE == 0:
            provider.weigh(shape, self.mean)

    def rearrange(self, places: list[int]) -> None:
        """Keep the arms at these places. One past the last is a new arm."""
        moved, prices = {old: new for new, old in enumerate(places)}, [*self.prices, 0.0]
        self.prices = [prices[place] for place in places]
        kept = {moved[old]: each for old, each in self.providers.items() if old in moved}
        self.providers = defaultdict(Provider, kept)
        self.flights = OrderedDict(
            (number, moved[old]) for number, old in self.flights.items() if old in moved
        )

    def saved(self) -> dict[str, Any]:
        providers = [(place, asdict(each)) for place, each in self.providers.items()]
        lists = {"prices": [*self.prices], "flights": [*self.flights.items()]}
        return vars(self) | lists | {"providers": providers}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Load":
        providers = defaultdict(Provider, {at: Provider(**each) for at, each in state["providers"]})
        state = state | {"providers": providers, "flights": OrderedDict(state["flights"])}
        return cls(**state)
