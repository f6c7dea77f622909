"""Find the best arm from jobs that the user runs."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.api.race_circuits import (
    BitOrder,
    Circuits,
    Told,
    UsersJobs,
    has_circuits,
    names_or_oracles,
    plain_name,
)
from qlearn.api.race_repeats import Repeats
from qlearn.base.digests import digest
from qlearn.base.errors import InputError
from qlearn.base.io.files import StateFile
from qlearn.base.protocols import Arms, Cutoff, Goal, Job
from qlearn.base.tariff import amount
from qlearn.base.text import arm_label, counted, listed, printable
from qlearn.base.views import mirrored_counts
from qlearn.execution.allowance import DEAR_JOBS, checked_tariff
from qlearn.methods.paired import race as paired
from qlearn.methods.paired.threshold import plain_test
from qlearn.questions.options import Options, TariffLike
from qlearn.questions.ranking import Rank, Ranking
from qlearn.questions.results import Identification, Run
from qlearn.questions.selection import History, Selection, conclusion
from qlearn.questions.session import Setup
from qlearn.questions.threshold import Thresholding, ThresholdResult

if TYPE_CHECKING:
    from pennylane.tape import QuantumScript

    from qlearn.arms.oracle import Oracle

_VERSION = 2
_CIRCUITS_SHOWN = 100


@dataclass(frozen=True, kw_only=True)
class _WithNextJob(Run):
    next_job: dict[Hashable, int]
    next_cost: float | None

    def footer(self) -> list[str]:
        if not self.next_job:
            return super().footer()
        price = "" if self.next_cost is None else f", at {amount(self.next_cost, self.unit)}"
        each = [f"{shots:,} for {arm_label(key)}" for key, shots in self.next_job.items()]
        shots = listed(each, _CIRCUITS_SHOWN)
        return [printable(f"Shots of the next job{price}: {shots}."), *super().footer()]


@dataclass(frozen=True, kw_only=True)
class RaceResult(_WithNextJob, Identification):
    """An `Identification` from the jobs told so far. Until they suffice, it is "undecided".

    Attributes:
        next_job: What `Race.ask` gives: the shots of each circuit in the next job.
        next_cost: That job's price, or None without a tariff.

    Example:
        >>> race = qlearn.Race(["a", "b"])
        >>> race.tell({"a": (5, 10), "b": (6, 10)})
        >>> race.result.status, list(race.result.next_job)
        ('undecided', ['a', 'b'])
    """

    def table(self) -> list[tuple[str, ...]]:
        marks = {"chosen": "leading"} if self.status == "undecided" else {}
        return [(name, marks.get(mark, mark), *rest) for name, mark, *rest in super().table()]


@dataclass(frozen=True, kw_only=True)
class ThresholdRaceResult(_WithNextJob, ThresholdResult):
    """A `ThresholdResult` from the jobs told so far. Until they suffice, it is "undecided".

    Attributes:
        next_job, next_cost: As in a `RaceResult`.

    Example:
        >>> race = qlearn.Race(["a", "b"], threshold=0.9)
        >>> race.tell({"a": (990, 1000), "b": (905, 1000)})
        >>> race.result.above, list(race.result.next_job)
        (('a',), ['b'])
    """


class _Evidence:
    """Everything that is worked out from a race's jobs."""

    def __init__(self, arms: Arms, goal: Goal | Cutoff, ranking: Ranking, is_priced: bool) -> None:
        self._arms, self._is_mirrored = arms, ranking.mirrored
        self.race = (
            plain_test(arms, goal) if isinstance(goal, Cutoff) else paired.identify(arms, goal)
        )
        self.history, self.repeats = History(ranking, is_priced), Repeats()
        self.shots, self.cost, self.device_jobs = Counter[int](), 0.0, 0
        #: How often `add` has begun, whether or not it ended.
        self.begun = 0

    def add(self, job: Told) -> None:
        self.begun += 1
        requests, counts = [request for request, _ in job], [outcomes for _, outcomes in job]
        if self._is_mirrored:
            counts = [mirrored_counts(request.measurement, outcomes) for request, outcomes in job]
        devices = len({self._arms.job_group(request.arm) for request in requests})
        self.race.tell(Job(requests, counts, devices))
        self.repeats.add(job)
        self.device_jobs += devices
        self.cost += self._arms.price(requests)
        for request in requests:
            self.shots[request.arm] += request.shots
        self.history.add(self.race.standing(), self.shots.total(), self.cost)


class Race:
    """Find the `m` best arms from jobs that you run yourself: ask, run, and tell.

    The race says how many shots each arm should get in the next job, and you tell it the counts.
    It runs the method "paired" of `best_arm`, which compares arms only within a job, so the device
    may drift between jobs. A job may have other arms and shots than were asked for, as long as they
    were settled before its outcomes were seen. Threads may share a race.

    Args:
        arms: A list of names, which may be text, numbers or tuples of those. Or oracles, in a dict
            by name or in a list; the race then also hands out their circuits.
        m: How many arms to choose.
        delta: The greatest chance that any result of this race, at any time, is wrong.
        tolerance: Means closer than this are a tie. By default 1e-3, and finer near 0 and 1.
        tariff: The prices by which jobs are sized: a `Tariff`, or the name of a profile that has
            one. By default, a job's fee is taken to be worth 2,000 shots.
        rank: Which means are the best: the "highest", the "lowest", or the largest in "magnitude".
        reward_range: For names whose shots have values: the lowest and the highest that a shot
            could ever have. You then tell each arm's values.
        threshold: Ask which arms are above this number and which below, as `threshold` does with
            plain runs. One arm is then enough, and `m` and `rank` have no meaning.

    Raises:
        InputError: An argument cannot be used.

    Example:
        >>> race = qlearn.Race(["a", "b", "c"])
        >>> race.tell({"a": (412, 500), "b": (398, 500), "c": (301, 500)})
        >>> race.result.status, list(race.ask())
        ('undecided', ['a', 'b'])
        >>> race.tell({"a": (1660, 2000), "b": (1540, 2000)})
        >>> race.done, race.result.arm
        (True, 'a')
    """

    def __init__(
        self,
        arms: "Iterable[Hashable | Oracle] | Mapping[Any, Oracle]",
        m: int = 1,
        delta: float = 0.05,
        tolerance: float | None = None,
        tariff: TariffLike = None,
        *,
        rank: Rank = "highest",
        reward_range: tuple[float, float] | None = None,
        threshold: float | None = None,
    ) -> None:
        self._given, arm_set = names_or_oracles(arms, reward_range)
        has_oracles = has_circuits(arm_set)
        prices = None if tariff is None else checked_tariff(tariff)
        if prices and prices.counts_gates and not has_oracles:
            raise InputError(
                "The tariff has prices by gate, and names have no gates to count. Give oracles, or "
                "a tariff with the price of one whole shot."
            )
        device = None if has_oracles else "exact"
        setup = Setup(arm_set, Options(device=device, noise="any", rank=rank, tariff=prices))
        allowance = setup.allowance
        if allowance.unit is None:
            allowance = replace(allowance, tariffs=[DEAR_JOBS] * len(arm_set.names))
        ledger, rng = allowance.ledger(len(arm_set.names)), np.random.default_rng(0)
        handle = setup.handle(UsersJobs(setup), ledger, rng, allowance)
        # A key must mean one circuit, also to a job that is told after the race was loaded again.
        handle.rewards = handle.rewards and replace(handle.rewards, fixed_circuits=True)
        self._arms = setup.ranking.view(handle)
        self._setup, self._unit = setup, allowance.unit
        self._question: Selection | Thresholding
        if threshold is None:
            self._question = Selection(setup, m, delta, "paired", "auto", tolerance)
        else:
            self._question = Thresholding(setup, threshold, delta, tolerance, "classical", m)
        #: The record of the race: each job under its id, or under its place if it has none.
        self._jobs: dict[str | int, Told] = {}
        self._lock = threading.RLock()
        self._cached = self._replayed()
        self._circuits = Circuits(setup, self._cached.race.circuits)
        self._settings = {
            "m": int(m),
            "delta": self._question.goal.delta,
            "threshold": None if threshold is None else float(threshold),
            "tolerance": None if tolerance is None else float(tolerance),
            "tariff": prices and asdict(prices),
            "rank": setup.ranking.rank,
            "reward_range": None if reward_range is None else list(arm_set.scale),
        }
        self._file = StateFile("race", _VERSION)

    @property
    def done(self) -> bool:
        """Whether the jobs so far decide the race."""
        with self._lock:
            return self._evidence.race.standing().status is not None

    @property
    def result(self) -> RaceResult | ThresholdRaceResult:
        """What the jobs so far show. You may look at it as often as you like."""
        with self._lock:
            return self._result(self._evidence)

    def ask(self) -> dict[Hashable, int]:
        """The shots that each circuit should get in the next job. Asking changes nothing.

        All the numbers are multiples of one. If your provider gives all circuits of a job the same
        shots, put a circuit in several times and add up its counts. If it runs a job's circuits one
        after another, split each in two, and send the halves in a random order and then in reverse.

        Returns:
            Shots by the arm's name, or an empty dict once the race is done. An arm that takes
            several circuits has the keys (name, 0), (name, 1) and so on. If one of those is also an
            arm's name, every arm has keys of that form.
        """
        with self._lock:
            return self._circuits.shots(self._evidence.race.ask())

    def circuits(self) -> dict[Hashable, "QuantumScript"]:
        """The next job as tapes, if the race was given oracles.

        Returns:
            For each key of `ask`, a tape on the oracle's own wires that has those shots and ends
            in `qml.counts`. Run them with `qml.execute`, and tell the results as they are.

        Raises:
            InputError: The race has only names.
        """
        if not self._circuits.has_oracles:
            raise InputError("This race has only names. For circuits, give it a dict of oracles.")
        return {key: self._circuits.tape(key, shots) for key, shots in self.ask().items()}

    def tell(
        self, counts: Mapping[Any, Any], job_id: str | None = None, *, bit_order: BitOrder = None
    ) -> None:
        """Add the counts of one job, whether or not it was asked for.

        Tell each job once and by itself, and never totals over several jobs. A call that fails or
        is interrupted adds nothing.

        Args:
            counts: For each arm that ran, its (successes, shots). With oracles it may also be a
                dict of readings, as `qml.counts` or Qiskit's `get_counts` gives it. With
                `reward_range`, it is a list or an array with the value of each shot.
            job_id: Any name for the job. A job that was told under this name before is refused.
                Without one, a job is refused if it repeats earlier counts beyond chance.
            bit_order: "pennylane" if a reading has the first measured wire leftmost, or "qiskit"
                if it has classical bit 0 rightmost. It is needed for an oracle from Qiskit or
                OpenQASM, unless the counts' type shows their order or the order does not matter.

        Raises:
            InputError: The counts cannot be right, or could be read in two ways.
        """
        with self._lock:
            evidence, place = self._evidence, len(self._jobs)
            if job_id is not None and str(job_id) in self._jobs:
                raise InputError(f"The job {job_id!r} has been told already. Tell each job once.")
            job = self._circuits.read(counts, bit_order, np.random.default_rng(place))
            if job_id is None and (copies := self._copies(counts, job)):
                raise InputError(
                    f"This job repeats the very counts of {counted(copies, 'earlier job')}"
                    ", which chance cannot explain. Tell each job once, and give each run of a "
                    "simulator a new seed. If it is a new job, give it a job_id."
                )
            evidence.add(job)
            # This one step commits the job. If it is not reached, `_evidence` undoes the last.
            self._jobs[place if job_id is None else str(job_id)] = job

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the settings and all jobs as JSON. A crash leaves the old file or the new one.

        Args:
            path: The file to write.
            overwrite: Replace a saved race that this one does not continue.

        Raises:
            InputError: The file cannot be written, or holds something that would be lost.
        """
        with self._lock:
            self._file.save(path, self._stored(), overwrite)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        arms: "Iterable[Oracle] | Mapping[Any, Oracle] | None" = None,
    ) -> "Race":
        """The race that `save` wrote.

        Args:
            path: The file to read.
            arms: The oracles that the race was given, if any. A file holds no circuits.

        Returns:
            A race that goes on where the saved one stood.

        Raises:
            InputError: The file is no saved race, is damaged, or is of other arms.
        """
        file = StateFile("race", _VERSION)
        body, _ = file.load(path)
        if body["oracles"] and arms is None:
            raise InputError(f"{path} is a race of oracles. Give them again, as arms=.")
        return cls._restored(body, arms, file)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return self._restored, (self._stored(), self._given, replace(self._file))

    def __repr__(self) -> str:
        with self._lock:
            arms, jobs = len(self._setup.arm_set.names), len(self._jobs)
            status = self._evidence.race.standing().status or "undecided"
        return f"<Race of {arms:,} arms, {status} after {counted(jobs, 'job')}>"

    @property
    def _evidence(self) -> _Evidence:
        """That of exactly the recorded jobs. The caller holds the lock."""
        if self._cached.begun != len(self._jobs):
            self._cached = self._replayed()
        return self._cached

    def _copies(self, counts: Mapping[Any, Any], job: Told) -> int:
        """Values are rounded afresh in each job, so they are also read as each earlier job was."""
        readings = [job]
        if self._settings["reward_range"]:
            requests = [request for request, _ in job]
            readings += [
                self._circuits.read(counts, None, np.random.default_rng(place))
                for place, earlier in enumerate(self._jobs.values())
                if [request for request, _ in earlier] == requests
            ]
        return max(map(self._evidence.repeats.copies, readings))

    def _replayed(self) -> _Evidence:
        evidence = _Evidence(
            self._arms, self._question.goal, self._setup.ranking, self._unit is not None
        )
        for job in self._jobs.values():
            evidence.add(job)
        return evidence

    def _result(self, evidence: _Evidence) -> RaceResult | ThresholdRaceResult:
        standing, shots = evidence.race.standing(), evidence.shots.total()
        standing = replace(standing, status=standing.status or "undecided")
        kind: type[RaceResult | ThresholdRaceResult]
        if isinstance(question := self._question, Thresholding):
            kind, found = ThresholdRaceResult, question.conclusion(standing, "undecided")
        else:
            rounds = evidence.history.ending_with(standing, shots, evidence.cost)
            kind, found = (
                RaceResult,
                conclusion(standing, rounds, question.goal, self._setup.ranking),
            )
        next_job, is_priced = self.ask(), self._unit is not None
        next_cost = self._arms.price(self._circuits.requests(next_job)) if next_job else 0.0
        return kind(
            **found,
            queries_per_arm={
                name: evidence.shots[arm] for arm, name in enumerate(self._setup.arm_set.names)
            },
            method=question.method.name,
            queries=shots,
            shots=shots,
            batches=len(self._jobs),
            jobs=evidence.device_jobs,
            cost=evidence.cost if is_priced else None,
            unit=self._unit or "",
            device="your device",
            noise="any",
            assumes=f"{standing.assumes}. Each job's shots must be settled before it runs",
            seeded=False,
            journal=None,
            replayed_queries=0,
            notes=standing.notes,
            next_job=next_job,
            next_cost=next_cost if is_priced else None,
        )

    def _stored(self) -> dict[str, Any]:
        return {
            "arms": plain_name(list(self._setup.arm_set.names)),
            "oracles": self._fingerprint(),
            "settings": self._settings,
            "jobs": [self._circuits.stored(job) for job in self._jobs.values()],
            "job_ids": {key: place for place, key in enumerate(self._jobs) if isinstance(key, str)},
        }

    @classmethod
    def _restored(cls, body: dict[str, Any], arms: Any, file: StateFile) -> "Race":
        names = list(plain_name(body["arms"]))
        race = cls(names if arms is None else arms, **body["settings"])
        if (list(race._setup.arm_set.names), race._fingerprint()) != (names, body["oracles"]):
            raise InputError("The saved race is of other arms. Give the same ones, in their order.")
        ids = {place: job_id for job_id, place in body["job_ids"].items()}
        jobs = enumerate(race._circuits.restored(body["jobs"]))
        race._jobs, race._file = {ids.get(place, place): job for place, job in jobs}, file
        return race

    def _fingerprint(self) -> str | None:
        if not self._circuits.has_oracles:
            return None
        return digest([arm.fingerprint() for arm in self._setup.arms])
