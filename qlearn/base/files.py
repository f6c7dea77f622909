"""Writing files so that a crash leaves the old one or the new one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from qlearn.base.errors import InputError


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[TextIO]:
    """A file that takes the place of `path` once it is whole."""
    target = Path(path).resolve()
    with writing(path), tempfile.TemporaryDirectory(dir=target.parent) as folder:
        with open(Path(folder, "draft"), "w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, target)


@contextmanager
def writing(path: str | PathLike[str]) -> Iterator[None]:
    """Report a failure to write `path` as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Give another path.") from None
