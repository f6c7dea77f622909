"""Opens a run: its random numbers, which journal it keeps, and what tells it from any other."""

import json
import logging
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from qlearn.backends.backend import Backend
from qlearn.base import checks
from qlearn.base.digests import digest
from qlearn.base.errors import InputError
from qlearn.base.io.logs import to_json
from qlearn.base.text import printable
from qlearn.execution.journal import Journal, JournalState, Line
from qlearn.execution.replay import Replay

if TYPE_CHECKING:
    from qlearn.backends.drivers.target import Target
    from qlearn.backends.placed_arms import PlacedArms

JournalPath: TypeAlias = str | PathLike[str] | None

JOURNAL_FOLDER = "qlearn-journals"


@dataclass
class Steps:
    """One journal for a run of several calls. Give it to each as its `journal`, then `end_step`.

    The file stays open from one call to the next, until `close`.
    """

    #: The user's, or else the default one once a step has needed it.
    path: JournalPath = None
    number: int = 0
    #: What an earlier process gave `end_step` for the step that has just run.
    kept: Line | None = None
    journal: Journal | None = None

    def end_step(self, values: Line) -> Line:
        """`values` are what the next step rests on. Those of an earlier process prevail."""
        kept, self.kept = self.kept, None
        if self.journal:
            if kept is None:
                self.journal.keep(values)
            self.number += 1
        return values if kept is None else kept

    def finish(self) -> None:
        if self.journal:
            self.journal.finish()

    def close(self) -> None:
        if self.journal:
            self.journal.close()
        self.journal = None


@dataclass
class OpenRun:
    """A run under way. All its random numbers follow from the entropy in its `header`."""

    #: The journal's, if an earlier call began the run.
    header: Line
    method: Any
    journal: Journal | None = None
    step: int = 0
    #: Set this if a limit on spending ended the run, so that its journal stays open to more.
    ran_out: bool = False

    @property
    def tag(self) -> str:
        return tag_of(self.journal) if self.journal else "qlearn"

    def replay(self, backend: Backend) -> Replay | None:
        return Replay(backend, self.journal, self.step) if self.journal else None

    def method_rng(self) -> np.random.Generator:
        """Another method must not repeat the random numbers that chose the stored jobs."""
        is_same = self.header["method"] == self.method
        salt = [] if is_same else [zlib.crc32(str(self.method).encode())]
        return np.random.default_rng([self.header["entropy"], 0, *salt])

    def device_rng(self) -> np.random.Generator:
        """A resumed simulator must not repeat the draws that are already in the journal."""
        earlier = len(self.journal.steps[self.step].jobs) if self.journal else 0
        return np.random.default_rng([self.header["entropy"], 1, earlier])

    def executor_rng(self) -> np.random.Generator:
        return np.random.default_rng([self.header["entropy"], 2])


@contextmanager
def open_run(
    given: JournalPath | Steps,
    header: Line,
    seed: checks.Seed,
    targets: Sequence["Target"],
    describe: Callable[[], tuple[Line, "PlacedArms | None"]],
) -> Iterator[OpenRun]:
    """Keeps a journal if one is `given`, or if a device is not known to be local.

    Args:
        header: The "method", whether it "is_default", and what else the first call settles.
        targets: One for each arm.
        describe: Gives what a journal must share with the run that resumes it, and the placed
            arms. It is called only for a journal, since fingerprints take time.
    """
    header = header | {"entropy": int(checks.generator(seed).integers(2**63))}
    distinct, path = list(dict.fromkeys(targets)), given.path if isinstance(given, Steps) else given
    if path is None and all(target.local for target in distinct):
        yield OpenRun(header, header["method"])
        return
    with ExitStack() as stack:
        identities = [stack.enter_context(target.identity()) for target in distinct]
        settings, placed = describe()
        profiles = [target.profile for target in targets]
        devices = [
            (each.name, each.plugin, each.options, each.channels.stored()) for each in profiles
        ]
        number = int(seed) if isinstance(seed, int | np.integer) else None
        header |= {
            "run": settings | {"devices": digest(devices), "seed": number},
            "devices": [target.name for target in (targets if distinct[1:] else distinct)],
        }
        is_ideal = all(target.ideal for target in distinct)
        placement = Placement(None if is_ideal else placed, None if is_ideal else identities)
        journal, step = _open_journal(given, header, placement)
        if not isinstance(given, Steps):
            stack.callback(journal.close)
        run = OpenRun(journal.steps[step].header, header["method"], journal, step)
        try:
            yield run
        except BaseException as error:
            error.add_note(_how_to_go_on(journal))
            raise
        if not (run.ran_out or isinstance(given, Steps)):
            journal.finish()


def _how_to_go_on(journal: Journal) -> str:
    note = f"Outcomes so far are in {journal.path}. Repeat the call to go on."
    if any(job.is_pending for job in journal.steps[-1].jobs):
        note += " Jobs are still with the provider: qlearn.cancel(journal) cancels the queued ones."
    return note


def _open_journal(given: Any, header: Line, placement: "Placement") -> tuple[Journal, int]:
    """The journal that the call names or else the default one, and the call's step in it."""
    steps = given if isinstance(given, Steps) else Steps(given)
    if not isinstance(steps.path, str | PathLike | None):
        raise InputError(f"journal must be a file's path, not {steps.path!r}.")
    run = header["run"] | placement.settings | ({"steps": True} if steps is given else {})
    header = json.loads(to_json(header | {"run": run, "qubits": placement.chosen()}))
    if steps.journal:
        journal = steps.journal
    elif steps.path is None:
        journal = _unfinished(header, placement)
    else:
        journal = Journal(Path(steps.path), header)
    try:
        if steps.number == len(journal.steps):
            journal.begin_step(header)
        step = journal.steps[steps.number]
        if reason := _mismatch(step.header, header, placement):
            raise InputError(
                f"The journal {journal.path} {reason}. Repeat that call, or give another path."
            )
    except BaseException:
        journal.close()
        raise
    # What it does not record, it is held to from now on.
    step.header["run"] = header["run"]
    step.header.pop("unrecorded", None)
    placement.follow(step.header)
    steps.path, steps.kept, steps.journal = journal.path, step.kept, journal
    return journal, steps.number


class Placement:
    """Where the arms run on devices that are not ideal, on which the qubits matter.

    Args:
        arms: None on ideal devices, and for QNodes, whose circuits each name their qubits.
        identities: The digest of each device's settings, or None on ideal devices.
    """

    def __init__(self, arms: "PlacedArms | None", identities: list[str] | None) -> None:
        self._arms = arms
        self.settings = {"device settings": digest(identities)} if identities else {}
        self._fixed: dict[int, Any] = {}
        if self._arms:
            placed = list(self._placed())
            self._fixed = {arm: target.fixed_layout(original) for arm, target, original in placed}
            layouts = self._fixed, [original.outline for _, _, original in placed]
            self.settings["layouts"] = digest(layouts)

    def chosen(self) -> list[Any]:
        """A provider's best qubits change with each calibration, so a journal keeps its choice."""
        free = [arm for arm, layout in self._fixed.items() if layout is None]
        layouts = [(arm, self._arms.layout(arm)) for arm in free] if self._arms else []
        return [each for each in layouts if all(type(wire) is int for wire in each[1])]

    def suits_first_wires(self) -> bool:
        """Whether these circuits measure the same on the first wires of their devices."""
        return all(
            target.measures_alike_on_first_wires(original) for _, target, original in self._placed()
        )

    def follow(self, header: Line) -> None:
        """Run each arm where, and as, the journal's circuits ran."""
        if not (placed := self._arms):
            return
        placed.layouts |= {arm: tuple(qubits) for arm, qubits in header.get("qubits", ())}
        if header.get("on_first_wires"):
            for arm, target, original in self._placed():
                placed.layouts[arm] = target.driver.first_wires(len(original.labels))

    def _placed(self) -> Iterator[tuple[int, Any, Any]]:
        if placed := self._arms:
            for arm, target in enumerate(placed.targets):
                if not target.ideal and (original := placed.arms[arm].original):
                    yield arm, target, original


def _mismatch(stored: Line, header: Line, placement: Placement) -> str | None:
    """Why the outcomes under the header `stored` are no evidence for this run, if they are not."""
    ours, theirs = header["run"], stored["run"]
    keys = (key for key in ours | theirs if key not in stored.get("unrecorded", ()))
    if differences := [key for key in keys if theirs.get(key) != ours.get(key)]:
        return f"is of a run with other {', '.join(differences)}"
    if stored.get("on_first_wires") and not placement.suits_first_wires():
        return "ran these circuits on other wires, or does not tell this device from others"
    return None


def _unfinished(header: Line, placement: Placement) -> Journal:
    """The default journal. A finished run is not resumed: calling again asks for new evidence."""
    folder = Path(JOURNAL_FOLDER).absolute()
    for path in sorted(folder.glob("*.jsonl")):
        if _is_of_this_call(path, header, placement):
            journal = Journal(path, header)
            if not journal.finished:
                break
            journal.close()
    else:
        stem = digest(to_json([header["run"], header["method"]]))[:12]
        paths = (folder / f"{stem}-{number}.jsonl" for number in count(1))
        journal = Journal(next(each for each in paths if not each.exists()), header)
    logging.getLogger("qlearn").warning(
        "qlearn keeps this run's journal in %s", printable(journal.path)
    )
    return journal


def _is_of_this_call(path: Path, header: Line, placement: Placement) -> bool:
    with suppress(InputError):
        stored = JournalState.read(path, header_only=True).steps[0].header
        # The default method may have changed since, but a call that names another is another call.
        is_default = stored.get("is_default") and header["is_default"]
        is_same = is_default or stored.get("method") == header["method"]
        return bool(is_same) and _mismatch(stored, header, placement) is None
    return False


def tag_of(journal: JournalState) -> str:
    """The name under which a provider lists the jobs of this journal's run."""
    header = journal.steps[0].header
    return "qlearn-" + digest((header["entropy"], header["run"].get("oracles")))[:12]
