"""The one loop of ask, run and tell."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from qlearn.base.errors import OutOfBudgetError
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Interval, Job, Standing
from qlearn.base.views import ArmsView


class Method(ABC):
    """A way to answer a question, which is asked for shots and is told their outcomes.

    Pass the class as a call's `method`. It is made with the arguments that a function of your own
    would get there. A journal's jobs are told to it first, whichever method bought them. Give the
    class a `NOISE` of "none", "decay" or "any", to have it refused on a noisier device.

    Example:
        >>> class TenShots(qlearn.Method):
        ...     def __init__(self, arms, rng):
        ...         self.wins, self.shots = np.zeros((2, len(arms)))
        ...
        ...     def ask(self):
        ...         few = np.flatnonzero(self.shots < 10).tolist()
        ...         return [qlearn.Request(arm, qlearn.Amplified(1), 10) for arm in few]
        ...
        ...     def reads(self, request):
        ...         return request.measurement == qlearn.Amplified(1)
        ...
        ...     def tell(self, job):
        ...         for request, counts in zip(job.requests, job.counts):
        ...             self.wins[request.arm] += counts.get(1, 0)
        ...             self.shots[request.arm] += sum(counts.values())
        ...
        ...     def standing(self):
        ...         means = self.wins / np.maximum(self.shots, 1)
        ...         return qlearn.Standing(means, 0 * means, 0 * means + 1)
        >>> qlearn.likeliest_best([0.1, 0.9], 20, TenShots, device="exact", seed=1).arm
        1
    """

    @abstractmethod
    def ask(self) -> list[Request]:
        """The next batch, or none if the question is answered or the limits leave too little."""

    @abstractmethod
    def reads(self, request: Request) -> bool:
        """Whether `tell` can use the outcomes of this measurement on this arm."""

    @abstractmethod
    def tell(self, job: Job) -> None:
        """Take in a job of requests that it `reads`. It may not be the one that was asked for."""

    @abstractmethod
    def standing(self) -> Standing:
        """What the jobs so far show. Its status is None while the question is open."""


class OnView(Method):
    """A method that was made for a `view` of some arms, as a method for those arms."""

    def __init__(self, method: Method, view: ArmsView) -> None:
        self._method, self._view = method, view
        self._asked: list[Request] = []

    def ask(self) -> list[Request]:
        self._asked = self._method.ask()
        return list(self._view.passed_on(self._asked))

    def reads(self, request: Request) -> bool:
        return self._view.is_read_by(self._method.reads, request)

    def tell(self, job: Job) -> None:
        self._method.tell(self._view.seen(job, self._asked))

    def standing(self) -> Standing:
        return self._method.standing()


def run(method: Method, arms: Arms, resumes: bool = False) -> Iterator[Standing]:
    """The standing after each job, and last the one with a status.

    A method that `resumes` is told the journal's rounds first. It is asked before each of them, as
    before a new one, so the method that wrote a journal comes to the very state that it had.
    """
    while True:
        asked = method.ask()
        job = arms.stored_job(asked, method.reads) if resumes else None
        if job is None:
            if not asked:
                break
            before = arms.jobs
            job = Job(asked, arms.measure(asked), arms.jobs - before)
        if job.requests:
            method.tell(job)
            standing = method.standing()
            yield standing if standing.status is None else replace(standing, status=None)
    standing = method.standing()
    yield replace(standing, status=standing.status or "out-of-budget")


# A family's entry either gives a `Method`, or calls `arms.measure` itself as the papers' algorithms
# do. These three give the latter's kind of answer for both. Only a run's outermost method resumes.


def standings(identify: Callable[..., Any], arms: Arms, *given: Any, resumes: bool = False) -> Any:
    started = identify(arms, *given)
    return run(started, arms, resumes) if isinstance(started, Method) else started


def intervals(estimate: Callable[..., Any], arms: Arms, *given: Any, resumes: bool = False) -> Any:
    started = estimate(arms, *given)
    if not isinstance(started, Method):
        return started
    (last,) = deque(run(started, arms, resumes), maxlen=1)
    found = [Interval(*each) for each in np.c_[last.values, last.lower, last.upper].tolist()]
    if last.status == "out-of-budget":
        error = OutOfBudgetError("The budget ran out before the interval was narrow enough.")
        error.partial = found
        raise error
    return found


def choice(choose: Callable[..., Any], arms: Arms, *given: Any, resumes: bool = False) -> Any:
    started = choose(arms, *given)
    if not isinstance(started, Method):
        return started
    (last,) = deque(run(started, arms, resumes), maxlen=1)
    return int(np.argmax(last.values) if last.top is None else last.top[0]), last.values
