"""Many trials of a policy at once, scored against the best arm."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from qlearn import environments
from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError, TooLargeError
from qlearn.base.progress import Progress, reporting
from qlearn.base.results import Result
from qlearn.base.text import counted
from qlearn.environments.array import LossArray
from qlearn.environments.queues import Queues, Traffic
from qlearn.execution.allowance import Funds, for_cost
from qlearn.execution.runs import JournalPath
from qlearn.policies import named
from qlearn.policies.base import LARGEST_LOSS, LossRange, checked_range
from qlearn.policies.players import Routers, Separate, Together, players_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Each array of a run has this many numbers at most, and a policy keeps about a dozen.
_MOST_CELLS = 20_000_000

#: What regret can be measured against.
RIVALS = {"fixed": "the best fixed arm", "moment": "the best arm of each moment"}


@dataclass(frozen=True)
class Simulation(Result):
    """The outcome of `simulate`.

    Attributes:
        checkpoints: The rounds after which the run was scored. The last is the last round.
        regret: The policy's loss less that of the best arm, so far, shaped (trials, checkpoints).
        loss: The policy's loss so far, shaped (trials, checkpoints).
        plays: How often each arm was played, shaped (trials, arms).
        comparisons: With `leader="quantum"`, the comparisons that each trial spent on finding
            leaders.
        against: Whether the best arm is one "fixed" arm, or that of each "moment".
        shots_spent: On a device, the shots of all trials.
        jobs: The jobs that they were sent in.
        cost: By the provider's bills, or else by the tariff. None without prices.
        unit: That of `cost`.
        journal: The path of the run's journal, if it kept one.
        percentile_99: On `Queues`, that of each trial's losses.
        policy: The name of the policy's class.

    >>> result = qlearn.simulate("qaa", "fog", trials=4, rounds=50, checkpoints=2, seed=1)
    >>> result.checkpoints.tolist(), result.plays.sum(axis=1).tolist()
    ([25, 50], [50, 50, 50, 50])
    """

    derived = ("mean", "standard_error")

    checkpoints: Indices
    regret: Floats
    loss: Floats
    plays: Indices
    comparisons: Indices | None = None
    against: str = "fixed"
    shots_spent: int = 0
    jobs: int = 0
    cost: float | None = None
    unit: str = ""
    journal: str | None = None
    percentile_99: Floats | None = None
    policy: str = "policy"

    @property
    def mean(self) -> Floats:
        """The mean regret at each checkpoint."""
        return self.regret.mean(axis=0)

    @property
    def standard_error(self) -> Floats:
        """The standard error of `mean`, which is NaN for one trial."""
        if len(self.regret) == 1:
            return np.full(len(self.checkpoints), np.nan)
        return self.regret.std(axis=0, ddof=1) / np.sqrt(len(self.regret))

    def __str__(self) -> str:
        trials, rounds = len(self.regret), self.checkpoints[-1]
        error = f" ± {self.standard_error[-1]:,.1f}" if trials > 1 else ""
        tail = "" if self.percentile_99 is None else f", 99% below {self.percentile_99.mean():.4g}"
        spent = f"; {self.shots_spent:,} shots{for_cost(self.cost, self.unit)}"
        return (
            f"regret {self.mean[-1]:,.1f}{error} against {RIVALS[self.against]}, after {rounds:,} "
            f"rounds\nloss a round {self.loss[:, -1].mean() / rounds:.4g}{tail}; "
            f"{self.plays.shape[1]:,} arms, {counted(trials, 'trial')}"
            + spent
            * bool(self.shots_spent)
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The mean regret over the rounds, within one standard error."""
        from qlearn.plots.offloading import regret_curves

        return regret_curves({self.policy: self}, ax)


def simulate(
    policy: str | Callable[..., object],
    losses: str | environments.Environment | ArrayLike,
    seed: checks.Seed = None,
    *,
    trials: int | None = None,
    rounds: int | None = None,
    checkpoints: int = 100,
    delay: int = 0,
    untold: float = 0.0,
    loss_range: LossRange = (0.0, 1.0),
    against: Literal["fixed", "moment"] = "fixed",
    progress: Progress = None,
    journal: JournalPath = None,
    **settings: Any,
) -> Simulation:
    """Run a policy on `losses`, and score it against the best arm of each trial.

    Args:
        policy: A policy class such as `qlearn.QAA` or its name; a `Learner` class; or any class
            that is built as `policy(arms, horizon=..., seed=...)` and has `ask`, `tell` and
            `probabilities`.
        losses: An environment or its name, or an array shaped (trials, rounds, arms) or
            (rounds, arms).
        seed: With one seed, every policy meets the same losses, unless the environment adapts.
        trials: By default 100, or 10 on `Queues`, or as many as the array has.
        rounds: By default the environment's own: 3,000, or the rows of a trace or an array.
        checkpoints: How many evenly spaced rounds are scored.
        delay: Each loss is told this many rounds late. `Queues` tell it when its task ends.
        untold: The chance that a round's loss is never told. All trials lose the same rounds.
        loss_range: The least and the most that a loss can be, or None if that is not known.
        against: "fixed" scores against the best single arm so far, and "moment" against the
            least loss of each round.
        progress: True for a progress bar, or a function that is told the rounds done.
        journal: On a device, a file for the circuits' outcomes. After a crash, the same call pays
            for none of them again. A remote device always keeps one.
        settings: Keywords for the policy, such as `memory`. Its horizon is `rounds`, unless
            `horizon=` is here. A built-in policy's `budget` and `max_cost` cover all trials.

    Returns:
        A `Simulation`: each trial's regret and loss at the checkpoints.

    Raises:
        InputError: The policy, a setting or a loss cannot be used.
        TooLargeError: The trials would not fit in memory.
        OutOfBudgetError: A circuit would pass `budget` or `max_cost`.

    >>> result = qlearn.simulate(qlearn.Exp3QAA, "fog", trials=20, rounds=500, seed=1)
    >>> result.regret.shape
    (20, 100)
    """
    loss_range = checked_range(loss_range)
    bounds = loss_range or (-LARGEST_LOSS, LARGEST_LOSS)
    if loss_range != (0, 1):
        settings["loss_range"] = loss_range
    environment = as_environment(losses)
    if isinstance(environment, LossArray):
        environment.check(*bounds)
    trials, rounds = run_shape(environment, trials, rounds)
    scores = min(checks.count("checkpoints", checkpoints), rounds)
    delay = checks.count("delay", delay, 0)
    untold = checks.number("untold", untold, 0, 1)
    is_fixed = checks.choice("against", against, RIVALS) == "fixed"
    # A late loss keeps two laws, where a policy keeps a dozen arrays of that size.
    widest = max(environment.arms, scores, min(delay, rounds) * (1 + environment.arms // 6))
    queues = environment if isinstance(environment, Queues) else None
    if queues:
        if delay:
            raise InputError("Queues tell each loss when its task ends. Leave out the delay.")
        # All losses are kept for their percentile, and each worker is a policy.
        widest = max(rounds, 100 * environment.arms * queues.workers)
    if trials * widest > _MOST_CELLS:
        raise TooLargeError(
            f"{trials:,} trials are too many at once with {widest:,} arms, checkpoints or kept "
            f"losses. Run at most {_MOST_CELLS // widest:,}, and repeat with other seeds."
        )
    marks = np.arange(1, scores + 1) * rounds // scores
    seeds = checks.generator(seed).integers(2**63, size=2).tolist()
    mind = np.random.default_rng(seeds[1])
    kind = named(policy) if isinstance(policy, str) else policy
    batch = players_of(kind, environment.arms, trials, rounds, mind, settings, queues)

    def identity() -> dict[str, Any]:
        from qlearn.base.snapshot import Snapshot

        own = sorted(item for item in settings.items() if item[0] not in ("device", *Funds._fields))
        parts = {"policy": kind, "settings": own, "losses": environment}
        shape = {"trials": trials, "rounds": rounds, "delay": delay, "untold": untold}
        return shape | {name: Snapshot(part).digest for name, part in parts.items()}

    rows = np.arange(trials)
    totals = np.zeros((trials, environment.arms), order="F")
    plays = np.zeros(totals.size, dtype=np.intp)
    paid = np.zeros(trials)
    loss, regret = np.empty((2, trials, scores))
    waiting: deque[tuple[Any, Floats]] = deque()
    arm, kept = None, np.empty((rounds, trials)) if queues else None
    with (
        reporting(progress, "rounds", rounds) as report,
        _run(batch, journal, seed, identity, seeds) as world,
    ):
        (channel,) = world.spawn(1)
        step = environment.start(trials, rounds, world)
        if isinstance(batch, Routers) and isinstance(step, Traffic):
            batch.traffic = step
        for place, (start, stop) in enumerate(zip([0, *marks[:-1]], marks, strict=True)):
            for now in range(start, stop):
                round_losses = _checked(step(now, batch.law(), arm), totals.shape, bounds, now)
                arm, pending = batch.draw()
                # One index into the flat array is three times as fast as a row and a column.
                cells = arm * trials + rows
                suffered = round_losses.ravel(order="F")[cells]
                totals += round_losses if is_fixed else round_losses.min(axis=1, keepdims=True)
                paid += suffered
                plays[cells] += 1
                waiting.append((pending, suffered))
                if len(waiting) > delay:
                    oldest = waiting.popleft()
                    if not untold or channel.random() >= untold:
                        batch.tell(*oldest)
                if kept is not None:
                    kept[now] = suffered
            loss[:, place], regret[:, place] = paid, paid - totals.min(axis=1)
            report(int(stop))
        spent = batch.spending()
    plays = plays.reshape(totals.shape, order="F")
    if kept is not None:
        spent["percentile_99"] = np.quantile(kept, 0.99, axis=0)
    rival, name = "fixed" if is_fixed else "moment", getattr(kind, "__name__", "policy")
    return Simulation(marks, regret, loss, plays, batch.comparisons, rival, policy=name, **spent)


@contextmanager
def _run(
    batch: Together | Separate,
    journal: JournalPath,
    seed: checks.Seed,
    identity: Callable[[], dict[str, Any]],
    seeds: list[int],
) -> Iterator[np.random.Generator]:
    """Gives the environment's generator. A resumed run keeps its `seeds`: that and the policy's."""
    if isinstance(batch, Together) and (runner := batch.learner.runner):
        with runner.run("simulate", journal, seed, identity, seeds) as run:
            world, mind = map(np.random.default_rng, run.header["start"])
            batch.learner.rng.bit_generator.state = mind.bit_generator.state
            yield world
    elif journal is None:
        yield np.random.default_rng(seeds[0])
    else:
        raise InputError(
            "A journal holds the circuits of an amplifying policy on a device, whose ask and tell "
            "are its own. Set device=, or leave out journal=."
        )


def as_environment(losses: Any) -> environments.Environment:
    if isinstance(losses, str):
        return environments.make(losses)
    if isinstance(losses, type):
        raise InputError(f"Give an environment, not its class: write {losses.__name__}().")
    return losses if hasattr(losses, "start") else LossArray(losses)


def run_shape(environment: Any, trials: int | None, rounds: int | None) -> tuple[int, int]:
    """The trials and rounds of a run: the caller's, or else the environment's own."""
    if trials is None:
        trials = getattr(environment, "default_trials", 100)
    if rounds is None:
        rounds = getattr(environment, "default_rounds", environments.Environment.default_rounds)
    return checks.count("trials", trials), checks.count("rounds", rounds, 1, 1e10)


def _checked(losses: Any, shape: tuple[int, ...], bounds: tuple[float, float], now: int) -> Floats:
    losses = np.asarray(losses, dtype=float)
    low, high = bounds
    if losses.shape != shape or not (losses.min() >= low and losses.max() <= high):
        raise InputError(
            f"In round {now}, the environment must give losses in [{low:g}, {high:g}] shaped "
            f"{shape}. It gave values from {losses.min():g} to {losses.max():g}, shaped "
            f"{losses.shape}. loss_range= sets the range."
        )
    return losses
