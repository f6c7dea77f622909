"""Which journal a run keeps, and what tells that run from any other."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qlearn.backends.journal import Journal, JournalState, Line
from qlearn.base.errors import InputError
from qlearn.base.io.logs import to_json
from qlearn.base.text import printable

if TYPE_CHECKING:
    from qlearn.backends.arm_circuits import ArmCircuits

JOURNAL_FOLDER = "qlearn-journals"


@dataclass
class Steps:
    """One journal for a run of several calls. Give it to each as its `journal`, then `end_step`."""

    #: The user's, or else the default one once a step has needed it.
    path: str | PathLike[str] | None = None
    number: int = 0
    #: What an earlier process gave `end_step` for the step that has just run.
    kept: Line | None = None

    def end_step(self, values: Line, is_last: bool = False) -> None:
        """`values` are what the next step rests on, and could not be found again for free."""
        if self.path is not None and self.kept is None:
            with closing(Journal(Path(self.path), {})) as journal:
                journal.keep(values)
                if is_last:
                    journal.finish()
        self.number += self.path is not None
        self.kept = None


def open_journal(given: Any, header: Line, placement: "Placement") -> tuple[Journal, int]:
    """The journal that the call names or else the default one, and the call's step in it."""
    steps = given if isinstance(given, Steps) else Steps(given)
    if not isinstance(steps.path, str | PathLike | None):
        raise InputError(f"journal must be a file's path, not {steps.path!r}.")
    run = header["run"] | placement.settings | ({"steps": True} if steps is given else {})
    header = json.loads(to_json(header | {"run": run, "qubits": placement.chosen()}))
    if steps.path is None:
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
    steps.path, steps.kept = journal.path, step.kept
    return journal, steps.number


class Placement:
    """Where the arms run on devices that are not ideal, on which the qubits matter.

    Args:
        circuits: None on the exact backend.
        identities: The digest of each device's settings.
    """

    def __init__(self, circuits: "ArmCircuits | None", identities: list[str]) -> None:
        is_noisy = circuits and not all(target.ideal for target in circuits.targets)
        self._circuits = circuits if is_noisy else None
        self.settings: dict[str, str] = {}
        self._fixed: dict[int, Any] = {}
        if self._circuits:
            placed = list(self._placed())
            self._fixed = {arm: target.fixed_layout(original) for arm, target, original in placed}
            layouts = self._fixed, [original.outline for _, _, original in placed]
            self.settings = {"device settings": digest(identities), "layouts": digest(layouts)}

    def chosen(self) -> list[Any]:
        """A provider's best qubits change with each calibration, so a journal keeps its choice."""
        free = [arm for arm, layout in self._fixed.items() if layout is None]
        layouts = [(arm, self._circuits.layout(arm)) for arm in free] if self._circuits else []
        return [each for each in layouts if all(type(wire) is int for wire in each[1])]

    def suits_first_wires(self) -> bool:
        """Whether these circuits measure the same on the first wires of their devices."""
        return all(target.suits_version_1(original) for _, target, original in self._placed())

    def follow(self, header: Line) -> None:
        """Run each arm where, and as, the journal's circuits ran."""
        if not (circuits := self._circuits):
            return
        circuits.layouts |= {arm: tuple(qubits) for arm, qubits in header.get("qubits", ())}
        if header.get("on_first_wires"):
            for arm, target, original in self._placed():
                circuits.layouts[arm] = target.driver.first_wires(len(original.labels))

    def _placed(self) -> Iterator[tuple[int, Any, Any]]:
        if circuits := self._circuits:
            for arm, target in enumerate(circuits.targets):
                if not target.ideal and (original := circuits.builders[arm].original):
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


def digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()
