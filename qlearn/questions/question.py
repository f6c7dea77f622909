"""What the public calls have in common: each puts one question to some arms."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from qlearn.base.measurements import Amplified
from qlearn.base.protocols import Arms
from qlearn.methods.registry import NamedMethod
from qlearn.questions.session import Session, Setup

_Result = TypeVar("_Result")


class Question(ABC, Generic[_Result]):
    """When the evidence is enough, and what is then claimed. Making one checks it, runs nothing."""

    setup: Setup
    #: The one that will look for the answer.
    method: NamedMethod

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
