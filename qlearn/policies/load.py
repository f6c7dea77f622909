"""A live policy's tasks in flight, and how each arm's loss grows with them.

"Under load" in docs/theory/qaa.md describes the model. The constants were chosen on random queues.
"""

import math
from collections import OrderedDict, defaultdict
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import takewhile
from operator import mul
from typing import Any

from qlearn.policies.vectors import Lists

#: The candidates for the number of tasks that an arm serves at once. The last never queues.
SLOTS = (1, 2, 3, 5, 8, 13, 21, 34, 80, math.inf)
#: A task's price rises by this share for each √slots tasks that would wait, which stands for the
#: delay to later tasks. About that long a queue keeps all slots busy, and a longer one gains nothing.
PRICE_OF_QUEUING = 3.0
#: And by this share at the arm's usual load, for the queues that other clients' tasks make.
PRICE_OF_HABIT = 0.5
#: Means are over about this many losses.
WINDOW = 200
#: Each loss leaves this much of an arm's evidence about its slots.
KEPT_EVIDENCE = 0.999
#: Added to the variance of the relative errors, so that quiet losses do not make the model rash.
LEAST_NOISE = 0.04
#: A spike is a loss of this many times another. As evidence about slots, none counts for more.
SPIKE = 8.0
#: An arm *comes back* with an answer whose decision is this many mean waits after its last one's.
ABSENCE = 4
#: It has then recovered, if the loss before was a spike or its average is this many times as high.
RECOVERY = 4.0
#: An arm's first losses are shrunk to the mean of all arms, as if it had told this many of that.
PRIOR_LOSSES = 2
#: The retries of all new arms add about this share to the mean loss, at most.
RETRY_SHARE = 1 / 8
#: To save time, an arm with more than a few losses is weighed after only one in this many.
FEW_LOSSES, STRIDE = 30, 4
#: While load seems not to matter, it is *idle*, and learns from one loss in this many. That
#: divides few batch sizes.
IDLE_STRIDE = 13
#: A decision is in flight for `patience` mean waits. That is its range, and its factor of change.
LEAST_PATIENCE, MOST_PATIENCE, PATIENCE_STEP = 1.5, 30.0, 1.02
#: Load steers for this many losses an arm, and then while the losses correlate with their waits by
#: this much, or their log-likelihood gains this much from the load.
FIRST_LOSSES, LEAST_CORRELATION, LEAST_GAIN = 6, 0.2, 15.0
#: It stops after this many losses in a row that were told before the next decision.
MOST_PROMPT = 200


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
    #: The usual number of tasks ahead, and the last loss.
    usual: float = 0.0
    last: float = 0.0

    def restart(self, shape: float) -> None:
        """Forget all, and presume many slots: an arm that is sent few tasks cannot show them."""
        self.count = 0
        self.deviances = [-math.log(min(slots, 100)) / (2 * shape) for slots in SLOTS]

    def fit(self, loss: float, ahead: int) -> None:
        averages, deviances, log = self.averages, self.deviances, math.log
        self.count, self.last = self.count + 1, loss
        if self.count == 1:
            averages[:] = (loss / slowdown for slowdown in _slowdowns(ahead))
        weight = 1 / self.count if self.count < WINDOW else 1 / WINDOW
        self.usual += weight * (ahead - self.usual)
        kept = 1 - weight
        for at, slowdown in enumerate(_slowdowns(ahead)):
            # Over its shape, a gamma loss has the log-likelihood ln r − r, for r = loss/forecast.
            new, old = loss / slowdown, averages[at]
            ratio = new / old if new < SPIKE * old else SPIKE
            deviances[at] = KEPT_EVIDENCE * deviances[at] + ratio - log(ratio)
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
    #: The losses that were fitted, and the latest ones in a row that were told at once.
    count: int = 0
    prompt: int = MOST_PROMPT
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
    is_idle: bool = False
    #: While losses are told at once, it need not hear of decisions. The first late one wakes it.
    is_asleep: bool = False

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

    def affordable_pause(self) -> float:
        """The least pause between each arm's retries that keeps their cost to `RETRY_SHARE`."""
        excess = sum(max(each.unqueued / self.mean - 1, 0) for each in self.providers.values())
        return excess / RETRY_SHARE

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
        if self.flights.pop(number, None) is None:
            self.patience = min(self.patience * PATIENCE_STEP**2, MOST_PATIENCE)
        else:
            provider.in_flight -= 1
        self.prompt = 0 if wait else self.prompt + 1
        self.is_asleep = self.prompt >= MOST_PROMPT
        if self.is_asleep:
            self.is_steering = self.is_idle = False
            return
        if self.is_idle and number % IDLE_STRIDE:
            return
        self._average(loss, wait)
        if ahead < 0:
            return
        is_back = not self.is_idle and (is_retry or number - provider.latest > self.absence)
        if number > provider.latest:
            provider.latest = number
        # A time-out from before an arm came back says nothing of today.
        if number >= provider.since:
            if is_back:
                self._write_off(place, number)
            # A gamma loss is never 0.
            self._fit(provider, ahead, loss + 0.01 * self.mean, is_back)
        # Good steering leaves no queue to gain from, so a small gain is enough to go on.
        self.has_gained = self.gain > (LEAST_GAIN / 15 if self.has_gained else LEAST_GAIN)
        spread = math.sqrt(self.loss_variance) * math.sqrt(self.wait_variance)
        self.is_steering = (was_steering or wait > 0) and (
            self.covariance > LEAST_CORRELATION * spread
            or self.has_gained
            or self.count <= FIRST_LOSSES * len(self.prices)
        )
        self.is_idle = not self.is_steering and self.gain <= 1
        if self.is_steering:
            for each in (place,) if was_steering else self.providers:
                self.prices[each] = self.providers[each].price(self.mean)

    def _land(self, number: int) -> None:
        provider = self.providers[place := self.flights.pop(number)]
        provider.in_flight -= 1
        self.prices[place] = provider.price(self.mean)

    def _write_off(self, place: int, number: int) -> None:
        """The arm's tasks from before this decision hang, and are no load."""
        self.providers[place].since = number
        if self.providers[place].in_flight:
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

    def _fit(self, provider: Provider, ahead: int, loss: float, is_back: bool) -> None:
        shape = 1 / (self.noise + LEAST_NOISE)
        if is_back and (provider.unqueued > RECOVERY * loss or provider.last > SPIKE * loss):
            provider.restart(shape)
        if provider.count:
            ratio = loss / sum(map(mul, provider.parts, _slowdowns(ahead)))
            blind = loss / provider.averages[-1]
            gained = shape * (blind - ratio + math.log(ratio) - math.log(blind))
            self.gain += _clipped(gained, -1.0, 1.0) - self.gain / WINDOW
            error = ratio - 1 if ratio < 3 else 2.0
            self.noise += (error * error - self.noise) / _clipped(self.count, 1, WINDOW)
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
