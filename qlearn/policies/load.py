"""A live policy's tasks in flight, and how each arm's loss grows with them.

"Under load" in docs/theory/qaa.md describes the model. The constants were chosen on random queues.
"""

import math
from collections import OrderedDict, defaultdict
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from operator import mul
from typing import Any

#: The candidates for the number of tasks that an arm serves at once. The last never queues.
SLOTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 80, 200, math.inf)
#: Minus the logarithm of each one's prior weight. Few slots are the safer guess.
PRIOR = tuple(0.7 * math.log(min(slots, 400)) for slots in SLOTS)
#: A task's price rises by these shares for each unit of use, and for each unit above 1. They stand
#: for the delay to later tasks.
PRICE_OF_USE, PRICE_OF_QUEUING = 0.3, 4.0
#: And by this share at the arm's usual load, so that no arm keeps a queue that its model misses.
PRICE_OF_HABIT = 0.2
#: The weight of a new loss in the averages. It rises while errors keep their sign.
LEAST_WEIGHT, MOST_WEIGHT, WEIGHT_STEP, WEIGHT_DRAG = 0.007, 0.5, 0.005, 0.2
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
OLD_LOSSES, RECOVERED_SHARE = 3, 0.25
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


def _deviance(ratio: float) -> float:
    """Minus the log-likelihood of a gamma loss that is `ratio` times its forecast, per shape."""
    ratio = min(ratio, MOST_RATIO)
    return ratio - math.log(ratio)


@dataclass
class Provider:
    """One arm's model: loss = average × max(1, (tasks ahead + 1)/slots), for each of `SLOTS`."""

    in_flight: int = 0
    #: The losses behind the averages, and the first decision that may add to them.
    count: int = 0
    since: int = 0
    averages: list[float] = field(default_factory=lambda: [0.0] * len(SLOTS))
    deviances: list[float] = field(default_factory=lambda: [0.0] * len(SLOTS))
    #: Each average times its candidate's posterior weight. They sum to the loss without a queue.
    parts: list[float] = field(default_factory=list)
    #: The usual number of tasks ahead, and the last loss's relative error.
    usual: float = 0.0
    error: float = 0.0

    def fit(self, loss: float, ahead: int, weight: float, shape: float) -> None:
        unqueued = [loss / slowdown for slowdown in _slowdowns(ahead)]
        log, exp = math.log, math.exp
        if self.count:
            # `_deviance`, written out because this is the policy's innermost loop.
            self.deviances = [
                KEPT_EVIDENCE * total + (ratio := min(new / old, MOST_RATIO)) - log(ratio)
                for total, new, old in zip(self.deviances, unqueued, self.averages, strict=True)
            ]
        else:
            self.deviances = [0.0] * len(SLOTS)
        self.count += 1
        weight = max(weight, 1 / self.count)
        self.usual += weight * (ahead - self.usual)
        kept = 1 - weight
        self.averages = [
            kept * old + weight * new for old, new in zip(self.averages, unqueued, strict=True)
        ]
        scores = [shape * each + prior for each, prior in zip(self.deviances, PRIOR, strict=True)]
        best = min(scores)
        odds = [exp(best - score) for score in scores]
        total = sum(odds)
        self.parts = [each / total for each in map(mul, odds, self.averages)]

    def price(self, mean: float) -> float:
        """What one more task would cost, with the delay to later ones. `mean` is all arms' loss."""
        ahead, count = self.in_flight, self.count
        if not count:
            return mean * (ahead + 1) if ahead else 0.0
        # An arm with few losses is taken to be nearer the mean, and a little better.
        doubt = (mean / sum(self.parts)) ** (1 / (count + 1)) * count / (count + 0.3)
        habit = 1 + PRICE_OF_HABIT * (ahead + 1) / (self.usual + 2)
        return sum(map(mul, self.parts, _markups(ahead))) * doubt * habit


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
    noise: float = 0.5
    weight: float = LEAST_WEIGHT
    is_steering: bool = False

    def sent(self, number: int, place: int) -> int:
        """Hear a decision. Gives the number of others in flight to its arm."""
        flights, ahead = self.flights, self.providers[place].in_flight
        flights[number] = place
        self._add(place, 1)
        if not self.has_answers:
            self.is_steering = True
            return ahead
        # Patience settles where half of the decisions that outlast it are still told. Thus those
        # that are never told do not pass for load.
        while len(flights) > 1 and number - next(iter(flights)) > self.patience * (self.wait + 1):
            self._add(flights.popitem(last=False)[1], -1)
            self.patience = max(self.patience / PATIENCE_STEP, LEAST_PATIENCE)
        return ahead

    def dropped(self, number: int) -> None:
        if number in self.flights:
            self._add(self.flights.pop(number), -1)
        self.is_steering &= self.has_answers or bool(self.flights)

    def answered(
        self, number: int, place: int, ahead: int, loss: float, wait: int, is_retry: bool
    ) -> None:
        """Hear the loss of a decision that had `ahead` others before it, and `wait` after it."""
        self.has_answers = True
        if number not in self.flights:
            self.patience = min(self.patience * PATIENCE_STEP**2, MOST_PATIENCE)
        was_late, self.prompt = self.prompt < MOST_PROMPT, 0 if wait else self.prompt + 1
        if self.prompt >= MOST_PROMPT:
            self.is_steering = False
        else:
            self._fit(number, place, ahead, self._averaged(loss, wait), is_retry)
            spread = math.sqrt(self.loss_variance * self.wait_variance)
            self.is_steering = (
                self.count <= FIRST_LOSSES * len(self.prices)
                or self.covariance > LEAST_CORRELATION * spread
                or self.gain > LEAST_GAIN
            )
            # Prices are not kept up while losses are told at once.
            for each in (place,) if was_late else self.providers:
                self._add(each, 0)
        if number in self.flights:
            self._add(self.flights.pop(number), -1)

    def _add(self, place: int, tasks: int) -> None:
        provider = self.providers[place]
        provider.in_flight += tasks
        if self.prompt < MOST_PROMPT or not self.has_answers:
            self.prices[place] = provider.price(self.mean)

    def _averaged(self, loss: float, wait: int) -> float:
        """Update the moments. Gives the loss raised a little, since a gamma loss is never 0."""
        self.count += 1
        share = 1 / min(self.count, WINDOW)
        kept, surprise, delay = 1 - share, loss - self.mean, wait - self.wait
        self.mean = max(kept * self.mean + share * loss, 1e-100)
        self.wait += share * delay
        self.loss_variance = kept * (self.loss_variance + share * surprise * surprise)
        self.wait_variance = kept * (self.wait_variance + share * delay * delay)
        self.covariance = kept * (self.covariance + share * surprise * delay)
        return loss + 0.01 * self.mean

    def _fit(self, number: int, place: int, ahead: int, loss: float, is_retry: bool) -> None:
        provider = self.providers[place]
        if number < provider.since:
            # A time-out from before the arm recovered.
            return
        if is_retry and loss < RECOVERED_SHARE * sum(provider.parts):
            provider.count, provider.since = 0, number
        elif is_retry:
            provider.count = min(provider.count, OLD_LOSSES)
        shape = 1 / (self.noise + LEAST_NOISE)
        if provider.count:
            ratio = loss / sum(map(mul, provider.parts, _slowdowns(ahead)))
            gained = _deviance(loss / provider.averages[-1]) - _deviance(ratio)
            self.gain += max(min(shape * gained, 1.0), -1.0) - self.gain / WINDOW
            error, last = min(ratio, 3.0) - 1, provider.error
            self.noise += (error * error - self.noise) / min(self.count, WINDOW)
            agreement = error * last / (0.01 + error * error + last * last)
            weight = self.weight + WEIGHT_STEP * (agreement - WEIGHT_DRAG)
            self.weight, provider.error = min(max(weight, LEAST_WEIGHT), MOST_WEIGHT), error
        provider.fit(loss, ahead, self.weight, shape)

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
        return cls(**state | {"providers": providers, "flights": OrderedDict(state["flights"])})
