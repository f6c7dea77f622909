"""What the metered handle needs of whatever gives it outcomes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from qlearn.base.measurements import Amplified, Counts, Measurement, Request
from qlearn.base.search import Search

if TYPE_CHECKING:
    from qlearn.backends.drivers.profiles import Limits

_Result = TypeVar("_Result")
# A deep shot's size grows in a line with its queries. It is found from shots of these depths.
_BUILT_DEPTHS = 5, 11


def _unknown() -> None:
    return None


class Dispatch(NamedTuple):
    """What a provider is told of a job besides its circuits."""

    #: Names the run, so that its jobs can be found in the provider's console.
    tag: str = ""
    #: What `max_cost` leaves for this job, for a provider that can stop a job at a limit.
    most_cost: float = math.inf


class SentJob(NamedTuple, Generic[_Result]):
    """A job that has been sent."""

    #: Waits, and gives one result for each circuit. Raises `JobLostError` if none will ever come.
    results: Callable[[], Sequence[_Result]]
    #: The provider's name for it, if `fetch` can find it again from another process.
    id: str | None = None
    #: After the results, or their loss: what the provider charged, in the tariff's unit, or None if
    #: it does not say. Never raises.
    bill: Callable[[], float | None] = _unknown


class PreparedJob(NamedTuple):
    """A job that is compiled, and has cost nothing yet."""

    send: Callable[[Dispatch], SentJob[Counts]]
    #: The provider's own quote, in the tariff's unit, or None if it gives none. Never raises.
    quote: Callable[[], float | None] = _unknown


@dataclass(frozen=True, eq=False)
class JobRules:
    """The jobs that one device takes. Arms on one device share one of these."""

    #: None where no circuits run, and any number of shots can be drawn at once.
    limits: "Limits | None" = None
    #: Whether all circuits of a job have one number of shots.
    equal_shots: bool = False
    #: Whether a job that is sent may be billed, even if its results never come.
    is_remote: bool = False
    #: Whether the order of a job's circuits cannot matter: the device interleaves their shots, or
    #: cannot drift.
    interleaves: bool = True


_UNLIMITED = JobRules()


class Backend(ABC):
    """A job is a list of circuits for one device, within its `terms`."""

    #: For each kind of shortcut that it has taken, a sentence that tells the user.
    shortcuts: Collection[str] = ()
    #: Told the queries of each job that a device has run, since one batch may be many jobs.
    watch: Callable[[int], object] | None = None

    def terms(self, arm: int) -> JobRules:
        return _UNLIMITED

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        """Why the measurement cannot run, with the remedy, or None if it can."""
        return None

    def takes_whole(self, requests: Sequence[Request]) -> bool:
        """Whether `run` takes this batch as it is, whatever its `terms` say of shots."""
        return False

    @abstractmethod
    def run(self, circuits: Sequence[Request]) -> Sequence[Counts]:
        """Run one job, and wait for each circuit's counts."""

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        """Do all that can fail before anything is paid for."""
        return PreparedJob(lambda _: SentJob(lambda: self.run(circuits)))

    def fetch(self, job_id: str, circuits: Sequence[Request]) -> SentJob[Counts]:
        """The job that was sent with these circuits. Needed only if sent jobs have ids.

        If the provider has forgotten the job, this or its `results` raises `JobLostError`.
        """
        raise NotImplementedError

    def add_arm(self, arm: Any, qubits: Sequence[int] = ()) -> Sequence[int]:
        """Put one more `Arm` on the first arm's device, on `qubits` if any are given.

        Returns the qubits that a journal must keep for it.
        """
        raise NotImplementedError


def extrapolated(size: Callable[[Measurement], float], measurement: Measurement) -> float:
    """A shot's gates or seconds, without building its circuit if that is deep."""
    low, high = _BUILT_DEPTHS
    if measurement.queries <= high:
        return size(measurement)

    def like(queries: int) -> Measurement:
        if isinstance(measurement, Search):
            return Search(measurement.arms, replace(measurement.threshold, size=queries - 1))
        return Amplified(queries)

    first, second = size(like(low)), size(like(high))
    return second + (second - first) * (measurement.queries - high) / (high - low)
