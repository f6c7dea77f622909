"""What the public calls have in common: each puts one question to some arms."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified
from qlearn.base.protocols import Arms
from qlearn.methods.registry import NamedMethod
from qlearn.questions.rehearsal import Rehearsal, dearest_means
from qlearn.questions.session import Session, Setup

_Result = TypeVar("_Result")


class Question(ABC, Generic[_Result]):
    """When the evidence is enough, and what is then claimed. Making one checks it, runs nothing."""

    setup: Setup
    #: The one that will look for the answer.
    method: NamedMethod
    #: How many calls of `run` the noise has left without a claim.
    without_claim = 0

    @property
    def answered_by(self) -> NamedMethod:
        """The method that gave the last answer, which after a pilot is not `method`."""
        return self.method

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """What is asked. A journal is evidence only for a question with the same settings."""

    @abstractmethod
    def run(self, arms: Arms, rng: np.random.Generator) -> object:
        """Spend what an answer takes, or raise `OutOfBudgetError`. Dry runs stop at this."""

    @abstractmethod
    def result(self, session: Session) -> _Result:
        """Run the method, and put what it found in the user's terms."""

    def answer(self, **more_settings: Any) -> _Result:
        method = {"method": self.method.name, "is_default": self.method.is_default}
        with self.setup.open(self.settings | more_settings | method) as session:
            return self.result(session)

    def rehearsal(self, gap: float | None) -> Rehearsal:
        """The case that a dry run costs. With nothing to go by, that is the first round."""
        return Rehearsal(dearest_means(self.setup), is_whole=False)

    def guessed_decays(self, two_qubit_error: float | None) -> list[float]:
        """For a dry run, the rate at which each arm's signal fades, if the cost follows that."""
        if two_qubit_error is not None:
            raise InputError("two_qubit_error only has a meaning with mitigate. Leave it out.")
        return []


# A run that goes over to Grover steps may well come to shots this deep.
_LIKELY_DEPTH = 201
# These read both signs of a reward from the same shots.
_KEEP_VALUES = ("hybrid", "paired", "top-two", "decay")


def can_amplify(setup: Setup) -> bool:
    """Whether Grover steps are sound, and their circuits fit the device and run in good time."""
    if setup.noise != "none" or setup.max_depth < 3:
        return False
    shot = Amplified(int(min(_LIKELY_DEPTH, setup.max_depth)))
    return all(setup.placed.runs_readily(arm, shot) for arm in range(len(setup.targets)))


def needs_both_signs(method: NamedMethod, setup: Setup) -> bool:
    """Whether magnitudes are ranked by a method that can only seek the highest mean."""
    is_built_in = method.name in _KEEP_VALUES and method.function.__module__.startswith("qlearn.")
    return setup.ranking.is_signed and not is_built_in
