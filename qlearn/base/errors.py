"""The errors that qlearn raises on purpose. Each message names the cause and the mend."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qlearn.base.protocols import Interval


class QlearnError(Exception):
    """The root of qlearn's errors."""


class InputError(QlearnError, ValueError):
    """An argument or a file that cannot be used."""


class TooLargeError(InputError):
    """A circuit that is past a device's limits, or would not fit in memory."""


class DeviceError(QlearnError, RuntimeError):
    """A device that could not be opened, or a job that failed on it."""


class MissingExtraError(QlearnError, ImportError):
    """An optional dependency that is not installed."""

    @classmethod
    def of(cls, extra: str, purpose: str) -> "MissingExtraError":
        return cls(
            f"{purpose} needs qlearn's `{extra}` extra. "
            f'In your clone of qlearn, run: pip install ".[{extra}]"'
        )


class OutOfBudgetError(QlearnError):
    """A batch that the budget cannot pay for. Nothing of it was charged or run."""

    #: An estimator whose intervals hold at all times leaves them here as it passes the error on.
    partial: "Sequence[Interval] | None" = None
