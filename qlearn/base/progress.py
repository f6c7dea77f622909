"""The `progress` argument of every long call."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from qlearn.base.errors import InputError

if TYPE_CHECKING:
    from tqdm import tqdm

#: True for a progress bar, False for none, or a function that is told how much is done. With None,
#: a terminal or a notebook shows a bar while a long call runs.
Progress = bool | Callable[..., object] | None

_LONG_SECONDS = 2.0
# A run that has outlasted its forecast is shown as this far along.
_MOST_SHARE = 0.95


class Reporter:
    """Call it with `(done)` or `(done, total)`, as the user's function would be called."""

    def __init__(
        self, function: Callable[..., object] | None = None, bar: "tqdm | None" = None
    ) -> None:
        self._function, self._bar = function, bar
        self._limit = bar.total if bar is not None else None

    def __call__(self, done: float, *total: float) -> None:
        if self._function:
            self._function(done, *total)
        if self._bar is not None and total:
            self._bar.total = total[0]
        if self._bar is not None:
            self.add(max(done - self._bar.n, 0))

    def add(self, more: float) -> None:
        """Move the bar alone, between two calls of the user's function."""
        if (bar := self._bar) is not None:
            if bar.total and (done := bar.n + more) > bar.total:
                self.expect(lambda: done / _MOST_SHARE)
            bar.update(more)

    def expect(self, total: Callable[[], float]) -> None:
        """Show an estimate of the total, within any budget. Only a bar asks for it."""
        if (bar := self._bar) is not None:
            bar.total = min(max(total(), bar.n / _MOST_SHARE), self._limit or float("inf"))
            bar.set_postfix_str("total estimated", refresh=False)


@contextmanager
def reporting(progress: Progress, unit: str, total: float | None = None) -> Iterator[Reporter]:
    """The bar is plain text on standard error, which a terminal and a notebook both show."""
    if callable(progress):
        yield Reporter(progress)
    elif progress is False or (progress is None and not _is_watched()):
        yield Reporter()
    elif progress is True or progress is None:
        # Imported here, so that the workers of a study, which show no bar, stay small.
        from tqdm import tqdm

        delay = 0 if progress else _LONG_SECONDS
        style = {"unit": f" {unit}", "unit_scale": True, "leave": bool(progress), "miniters": 0}
        with tqdm(total=total, delay=delay, **style) as bar:
            # With TQDM_DISABLE set, a bar lacks most of its attributes.
            yield Reporter(bar=None if bar.disable else bar)
            if not bar.disable and bar.postfix:
                bar.total, bar.postfix = bar.n, None
    else:
        raise InputError(
            f"progress must be True for a progress bar, or a function, not {progress!r}."
        )


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook, and not a log."""
    return type(sys.stderr).__module__.startswith("ipykernel") or (
        sys.stderr is not None and sys.stderr.isatty()
    )
