"""What the public calls have in common: each puts one question to some arms."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import numpy as np

from qlearn.api.methods import Method
from qlearn.api.session import Session, Setup
from qlearn.base.protocols import Arms

_Result = TypeVar("_Result")


class Question(ABC, Generic[_Result]):
    """When the evidence is enough, and what is then claimed. Making one checks it, runs nothing."""

    setup: Setup
    #: The one that will look for the answer.
    method: Method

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
