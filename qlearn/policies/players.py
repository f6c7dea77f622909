"""The trials of a simulation as one player: a learner of them all, or an object for each."""

import heapq
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from qlearn.backends.analytic import is_exact
from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError
from qlearn.environments.queues import Queues, Traffic
from qlearn.policies.base import BaseLearner, Draw
from qlearn.policies.learner import Learner, new_learner
from qlearn.policies.policy import Policy


class Together:
    """One learner that plays all trials at once."""

    def __init__(self, learner: BaseLearner) -> None:
        self.learner, self._xp, self.comparisons = learner, learner.xp, learner.comparisons

    def law(self) -> Floats:
        return self._xp.table(self.learner.next_law())

    def draw(self) -> tuple[Indices, Draw]:
        draw = self.learner.draw()
        return self._xp.arms(draw[1]), draw

    def tell(self, draw: Any, loss: Floats) -> None:
        self.learner.learn(draw, loss if len(loss) > 1 else loss.item())

    def spending(self) -> dict[str, Any]:
        return self.learner.spending()


class Separate:
    """One object with `ask` and `tell` for each trial."""

    comparisons = None

    def __init__(self, policies: list[Any], arms: int, loss_range: tuple[float, float]) -> None:
        self._least, self._most = loss_range
        self._policies = policies
        self._arms = arms
        self._name = type(policies[0]).__name__
        if not all(hasattr(policies[0], method) for method in ("ask", "tell")):
            raise InputError(f"{self._name} is no policy. Give it ask() and tell(decision, loss).")

    def law(self) -> Floats | None:
        laws = [getattr(policy, "probabilities", None) for policy in self._policies]
        return None if laws[0] is None else np.array(laws, dtype=float)

    def draw(self) -> tuple[Indices, list[Any]]:
        decisions = self._ask()
        name = f"The arm of {self._name}.ask()"
        arms = [getattr(decision, "arm", decision) for decision in decisions]
        return np.array([checks.count(name, arm, 0, self._arms - 1) for arm in arms]), decisions

    def _ask(self) -> list[Any]:
        return [policy.ask() for policy in self._policies]

    def tell(self, decisions: Any, loss: Floats) -> None:
        loss = (loss - self._least) / (self._most - self._least)
        for policy, decision, value in zip(self._policies, decisions, loss.tolist(), strict=True):
            policy.tell(decision, value)

    def spending(self) -> dict[str, Any]:
        own = [each for each in self._policies if isinstance(each, Policy)]
        costs = [each.cost for each in own if each.cost is not None]
        return {
            "shots_spent": sum(each.shots_spent for each in own),
            "jobs": sum(each.jobs for each in own),
            "cost": sum(costs) if costs else None,
            "unit": own[0].unit if own else "",
        }


class Routers(Separate):
    """The workers of each trial of `Queues`. A loss reaches its worker when its task ends."""

    traffic: Traffic

    def __init__(
        self,
        build: Callable[..., Any],
        queues: Queues,
        trials: int,
        loss_range: tuple[float, float],
    ) -> None:
        self._queues, self._now, self._tasks = queues, 0.0, 0
        policies = [build(lambda: self._now) for _ in range(trials * queues.workers)]
        super().__init__(policies, queues.arms, loss_range)
        self._in_flight: list[list[tuple]] = [[] for _ in range(trials)]

    def law(self) -> None:
        """Queues do not read it."""

    def _ask(self) -> list[Any]:
        decisions, self._asked = [], []
        tasks = zip(self.traffic.time.tolist(), self.traffic.worker.tolist(), strict=True)
        for trial, (time, worker) in enumerate(tasks):
            in_flight = self._in_flight[trial]
            while in_flight and in_flight[0][0] <= time:
                self._now, _, policy, decision, loss = heapq.heappop(in_flight)
                policy.tell(decision, (loss - self._least) / (self._most - self._least))
            self._now, policy = time, self._policies[trial * self._queues.workers + worker]
            decisions.append(policy.ask())
            self._asked.append((time, policy))
        return decisions

    def tell(self, decisions: Any, loss: Floats) -> None:
        self._tasks += 1
        tasks = zip(self._in_flight, self._asked, decisions, loss.tolist(), strict=True)
        for in_flight, (time, policy), decision, value in tasks:
            end = time + value * self._queues.timeout_ms
            heapq.heappush(in_flight, (end, self._tasks, policy, decision, value))


def players_of(
    policy: Any,
    arms: int,
    trials: int,
    rounds: int,
    rng: np.random.Generator,
    settings: dict,
    queues: Queues | None,
) -> Together | Separate:
    if not callable(policy):
        raise InputError(
            "policy must be a class such as qlearn.QAA, or its name, since each trial needs a new "
            f"one. Give its settings as keywords. This is a {type(policy).__name__} object."
        )
    if is_its_learner(policy) and not queues:
        return Together(new_learner(policy, arms, trials, rng, {"horizon": rounds} | settings))
    if queues and is_its_learner(policy) and not is_exact(settings.get("device", "exact")):
        raise InputError("Queues are simulated without circuits. Leave out the device.")
    if isinstance(policy, type) and issubclass(policy, Learner):
        policy = type(policy.__name__, (Policy,), {"learner": policy})
    seeds = rng.integers(2**32, size=trials * (queues.workers if queues else 1)).tolist()
    loss_range = (0.0, 1.0)
    if settings.get("loss_range") and not _takes(policy, "loss_range"):
        # A policy that knows of no range is promised losses in [0, 1].
        settings = dict(settings)
        loss_range = settings.pop("loss_range")
    if not queues:
        policies = [_built(policy, arms, rounds, seed, settings) for seed in seeds]
        return Separate(policies, arms, loss_range)

    def build(timer: Callable[[], float]) -> Any:
        timed = {"timer": timer} if "timer" in inspect.signature(policy).parameters else {}
        return _built(policy, arms, rounds, seeds.pop(), timed | settings)

    return Routers(build, queues, trials, loss_range)


def is_its_learner(policy: Any) -> bool:
    """Whether it is a `Learner`, or a `Policy` that changes nothing in how its learner plays."""
    methods = "__init__", "ask", "tell"
    is_plain = all(getattr(policy, name, None) is getattr(Policy, name) for name in methods)
    return is_plain or (isinstance(policy, type) and issubclass(policy, Learner))


def _takes(policy: Callable[..., Any], name: str) -> bool:
    parameters = inspect.signature(policy).parameters
    return name in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())


def _built(policy: Callable[..., Any], arms: int, rounds: int, seed: int, settings: dict) -> Any:
    offered = {"horizon": rounds, "seed": seed}
    taken = {name: offered[name] for name in offered if _takes(policy, name)}
    try:
        inspect.signature(policy).bind(arms, **taken | settings)
    except TypeError as error:
        raise InputError(
            f"A policy is built as policy(arms, horizon=, seed=, **settings). This one: {error}."
        ) from None
    return policy(arms, **taken | settings)
