"""A live policy's tasks in flight, and how each arm's loss grows with them.

"Under load" in docs/theory/qaa.md describes the model. The constants were chosen on random queues.
"""

import math
from collections import OrderedDict, defaultdict
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from operator import mul
from typing import Any

from qlearn.policies.vectors import Lists

#: The candidates for the number of tasks that an arm serves at once. The last never queues.
SLOTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 80, 200, math.inf)
#: Minus the logarithm of each one's prior weight. Few slots are the safer guess.
PRIOR = tuple(0.55 * math.log(min(slots, 400)) for slots in SLOTS)
#: A task's price rises by these shares for each unit of use, and for each unit above 1. They stand
#: for the delay to later tasks.
PRICE_OF_USE, PRICE_OF_QUEUING = 0.35, 4.5
#: And by this share at the arm's usual load, so that no arm keeps a queue that its model misses.
PRICE_OF_HABIT = 0.15
#: The weight of a new loss in the averages. It rises while errors keep their sign.
LEAST_WEIGHT, MOST_WEIGHT, WEIGHT_STEP, WEIGHT_DRAG = 0.005, 0.5, 0.012, 0.3
#: Each loss leaves this much of an arm's evidence about its slots.
KEPT_EVIDENCE = 0.999
#: Added to the variance of the relative errors, so that quiet losses do not make the model rash.
LEAST_NOISE = 0.04
#: One loss counts as at most this many times its forecast.
MOST_RATIO = 30.0
#: Means over all arms are over about this many losses.
WINDOW = 200
#: An arm that is tried again keeps the weight of this many old losses, or of none if the new loss
#: is below this share of its average.
OLD_LOSSES, RECOVERED_SHARE = 10, 0.25
#: An arm's first losses are shrunk to the mean of all arms, as if it had told this many of that.
PRIOR_LOSSES = 1.5
#: An arm that has told no loss costs this many mean losses for each task in flight.
UNTRIED_MARKUP = 1.4
#: To save time, an arm with more than a few losses is weighed after only one in this many, or
#: after a spike.
FEW_LOSSES, STRIDE = 30, 4
#: While load seems not to matter, one loss in this many is fitted. It divides few batch sizes.
IDLE_STRIDE = 7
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
    uses = ((ahead + 1) / slots for slots in SLOTS)
    return [1 + PRICE_OF_USE * use + PRICE_OF_QUEUING * max(use - 1, 0.0) for use in uses]


_clipped = Lists().clip


@dataclass
class Provider:
    """One arm's model: loss = average × max(1, (tasks ahead + 1)/slots), for each of `SLOTS`."""

    in_flight: int = 0
    #: The losses behind the averages, and the first decision that may add to them.
    count: int = 0
    since: int = 0
    averages: list[float] = field(default_factory=lambda: [0.0] * len(SLOTS))
    deviances: list[float] = field(default_factory=lambda: [0.0] * len(SLOTS))
    #: Each average times its candidate's posterior weight, and their sum: the loss with no queue.
    parts: list[float] = field(default_factory=list)
    unqueued: float = 0.0
    #: A factor on the price, which takes an arm with few losses to be nearer the mean of all.
    doubt: float = 1.0
    #: The usual number of tasks ahead, and the last loss's relative error.
    usual: float = 0.0
    error: float = 0.0

    def fit(self, loss: float, ahead: int, weight: float) -> None:
        averages, deviances, log = self.averages, self.deviances, math.log
        self.count += 1
        if self.count == 1:
            averages[:] = (loss / slowdown for slowdown in _slowdowns(ahead))
            deviances[:] = [0.0] * len(SLOTS)
        if weight * self.count < 1:
            weight = 1 / self.count
        self.usual += weight * (ahead - self.usual)
        kept = 1 - weight
        for at, slowdown in enumerate(_slowdowns(ahead)):
            # Over its shape, a gamma loss has the log-likelihood ln r − r, for r = loss/forecast.
            new, old = loss / slowdown, averages[at]
            ratio = new / old if new < MOST_RATIO * old else MOST_RATIO
            deviances[at] = KEPT_EVIDENCE * deviances[at] + ratio - log(ratio)
            averages[at] = kept * old + weight * new

    def weigh(self, shape: float, mean: float) -> None:
        """Find the posterior of the slots. `mean` is the loss of all arms."""
        scores = [shape * each + prior for each, prior in zip(self.deviances, PRIOR, strict=True)]
        best = min(scores)
        odds = [math.exp(best - score) for score in scores]
        total = sum(odds)
        self.parts = [each / total for each in map(mul, odds, self.averages)]
        self.unqueued = sum(self.parts)
        self.doubt = (mean / self.unqueued) ** (PRIOR_LOSSES / (self.count + PRIOR_LOSSES))

    def price(self, mean: float) -> float:
        """What one more task would cost, with the delay to later ones."""
        ahead = self.in_flight
        if not self.count:
            return UNTRIED_MARKUP * mean * (ahead + 1) if ahead else 0.0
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
    weight: float = LEAST_WEIGHT
    is_steering: bool = False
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
            self.is_steering = False
            return
        self._average(loss, wait)
        if ahead < 0:
            return
        is_fitted = was_steering or self.gain > 1 or self.count % IDLE_STRIDE == 1
        # A time-out from before a recovery says nothing of today.
        if is_fitted and number >= provider.since:
            # A gamma loss is never 0.
            self._fit(provider, number, ahead, loss + 0.01 * self.mean, is_retry)
        # Good steering leaves no queue to gain from, so a small gain is enough to go on.
        self.has_gained = self.gain > (LEAST_GAIN / 15 if self.has_gained else LEAST_GAIN)
        spread = math.sqrt(self.loss_variance) * math.sqrt(self.wait_variance)
        self.is_steering = (was_steering or wait > 0) and (
            self.covariance > LEAST_CORRELATION * spread
            or self.has_gained
            or self.count <= FIRST_LOSSES * len(self.prices)
        )
        if self.is_steering:
            for each in (place,) if was_steering else self.providers:
                self.prices[each] = self.providers[each].price(self.mean)

    def _land(self, number: int) -> None:
        provider = self.providers[place := self.flights.pop(number)]
        provider.in_flight -= 1
        self.prices[place] = provider.price(self.mean)

    def _average(self, loss: float, wait: int) -> None:
        self.count += 1
        share = 1 / self.count if self.count < WINDOW else 1 / WINDOW
        kept, surprise, delay = 1 - share, loss - self.mean, wait - self.wait
        self.mean = kept * self.mean + share * (loss + 1e-100)
        self.wait += share * delay
        self.loss_variance = kept * (self.loss_variance + share * surprise * surprise)
        self.wait_variance = kept * (self.wait_variance + share * delay * delay)
        self.covariance = kept * (self.covariance + share * surprise * delay)

    def _fit(
        self, provider: Provider, number: int, ahead: int, loss: float, is_retry: bool
    ) -> None:
        if is_retry and loss < RECOVERED_SHARE * provider.unqueued:
            provider.count, provider.since = 0, number
        elif is_retry:
            provider.count = min(provider.count, OLD_LOSSES)
        shape, ratio = 1 / (self.noise + LEAST_NOISE), 1.0
        if provider.count:
            ratio = loss / sum(map(mul, provider.parts, _slowdowns(ahead)))
            blind = loss / provider.averages[-1]
            gained = shape * (blind - ratio + math.log(ratio) - math.log(blind))
            self.gain += _clipped(gained, -1.0, 1.0) - self.gain / WINDOW
            error, last = _clipped(ratio, 0.0, 3.0) - 1, provider.error
            self.noise += (error * error - self.noise) / _clipped(self.count, 1, WINDOW)
            agreement = error * last / (0.01 + error * error + last * last)
            weight = self.weight + WEIGHT_STEP * (agreement - WEIGHT_DRAG)
            self.weight, provider.error = _clipped(weight, LEAST_WEIGHT, MOST_WEIGHT), error
        provider.fit(loss, ahead, self.weight)
        if provider.count < FEW_LOSSES or provider.count % STRIDE == 0 or ratio > 4:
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
