"""The selections, trainings and estimates of one run, with their one journal and one account."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from qlearn.arms.arm_set import as_arm_set
from qlearn.arms.oracle import Oracle
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.execution.runs import Steps
from qlearn.methods.registry import NamedMethod
from qlearn.questions.options import Options
from qlearn.questions.question import Question
from qlearn.questions.session import Session, Setup

_Result = TypeVar("_Result")
KINDS = ("selection", "training", "energy")
_SUMMED = ("queries", "shots", "jobs", "batches", "replayed_queries", "cost", "quoted")


class Stages:
    """Each stage is one step of the journal, and ends with `keep`.

    A limit is an array of two: the queries and the cost that all stages together may come to.

    Args:
        settings: What a journal must share with the run that resumes it, besides each stage's own.
    """

    def __init__(self, options: Options, settings: dict[str, Any]) -> None:
        budget, most = options.budget, options.max_cost
        #: As the user gave them.
        self.limits = np.array(
            [
                math.inf if budget is None else checks.count("budget", budget, low=0),
                math.inf if most is None else checks.number("max_cost", most, low=0),
            ]
        )
        #: With the room that is kept for jobs whose bills may pass their quotes.
        self.spent = np.zeros(2)
        self.journal = Steps(options.journal)  # type: ignore[arg-type]
        #: If a limit ended the last stage, the `limits` of the call in which it did.
        self.cut: list[float] = []
        self._options, self._settings = options, settings
        self._seed = int(checks.generator(options.seed).integers(2**62))
        self._reports: list[tuple[str, dict[str, Any]]] = []

    @contextmanager
    def call(self) -> Iterator[None]:
        """Holds the journal open. After an error, the next call reads these stages from it."""
        number, spent = len(self._reports), self.spent
        try:
            yield
        except BaseException:
            if self.journal.path is not None:
                self.journal.number, self.spent = number, spent
                del self._reports[number:]
            raise
        finally:
            self.journal.close()

    def setup(self, oracles: Sequence[Oracle], limits: Floats, **changes: Any) -> Setup:
        """For the next stage."""
        budget, most = np.maximum(limits - self.spent, 0).tolist()
        given, before = self._options, int(self.spent[0])
        if callable(show := given.progress):
            changes["progress"] = lambda done: show(before + done)
        options = replace(
            given,
            budget=None if math.isinf(budget) else int(budget),
            max_cost=None if math.isinf(most) else most,
            # A journal knows its run by the seed, so an unseeded script must give none.
            seed=None if given.seed is None else self._seed + len(self._reports),
            journal=self.journal,
            **changes,
        )
        return Setup(as_arm_set(oracles), options)

    def answer(self, kind: str, question: Question[_Result]) -> _Result:
        return self.run(kind, question.setup, question.method, question.settings, question.result)

    def run(
        self,
        kind: str,
        setup: Setup,
        method: NamedMethod,
        settings: dict[str, Any],
        work: Callable[[Session], _Result],
    ) -> _Result:
        named = {"stage": kind, "method": method.name, "is_default": method.is_default}
        with setup.open(self._settings | settings | named) as session:
            result = work(session)
            self._reports.append((kind, session.report(method)))
        ledger, self.cut = session.ledger, self.limits.tolist() * session.ran_out
        held = 0.0 if math.isinf(ledger.max_cost) else ledger.max_cost - ledger.remaining_cost
        self.spent = self.spent + np.array([ledger.spent, max(ledger.cost, held)])
        return result

    def keep(self, values: dict[str, Any]) -> dict[str, Any]:
        """End the stage with what later ones rest on, or with what an earlier process kept."""
        cut = [None if math.isinf(each) else each for each in self.cut]
        kept = dict(self.journal.end_step(values | {"cut": cut}))
        self.cut = [math.inf if each is None else each for each in kept.pop("cut")]
        return kept

    def total(self, key: str, kind: str | None = None) -> Any:
        """Of one of a result's counts. A cost is None without a tariff."""
        counts = [each[key] for own, each in self._reports if kind in (None, own)]
        return None if None in counts else sum(counts)

    def report(self) -> dict[str, Any]:
        """The fields of `qlearn.questions.results.Run`. The qubits are those of the last stage."""
        reports = [each for _, each in self._reports]
        return (
            reports[-1]
            | {key: self.total(key) for key in _SUMMED}
            | {
                "method": ", ".join(dict.fromkeys(each["method"] for each in reports)),
                "shortcut": any(each["shortcut"] for each in reports),
                "notes": tuple(dict.fromkeys(note for each in reports for note in each["notes"])),
            }
        )
