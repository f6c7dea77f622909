"""What commands show: results on standard output, progress on standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from qlearn.base.errors import InputError
from qlearn.base.text import printable

PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def _writable_plot(path: Path | None) -> Path | None:
    """Refuse before the run, so that a paid result is not lost to a typing slip."""
    if path is None:
        return None
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise InputError(f"--plot needs a file name that ends in .png, .pdf or .svg, not {path}.")
    if not path.parent.is_dir():
        raise InputError(f"--plot: the folder {path.parent} does not exist. Create it first.")
    return path


SeedOption = Annotated[int | None, typer.Option("--seed", help="Makes the run repeatable.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
PlotOption = Annotated[
    Path | None,
    typer.Option("--plot", help="Write a plot to this file.", callback=_writable_plot),
]


def say(text: str = "") -> None:
    print("\n".join(map(printable, text.splitlines())))


def show_json(fields: Any) -> None:
    print(json.dumps(fields, indent=2, allow_nan=False))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """A table whose first `left` columns are text and whose others are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, title in enumerate(header):
        justify: Any = "left" if place < left else "right"
        table.add_column(Text(printable(title)), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        # In a pipe or a file, one row stays on one line.
        console.width = 10_000
    console.print(table)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yields `update(description=..., completed=..., advance=...)` for a live progress line."""
    console = Console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), text, BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(printable(label), total=total)
        yield lambda **fields: bar.update(task, **fields)


def show_result(result: Any, as_json: bool, plot: Path | None = None) -> None:
    """Print a result that has `to_dict` and `plot`. The figures go first: a plot can fail."""
    if as_json:
        show_json(result.to_dict())
    else:
        say(str(result))
    if plot is not None:
        from qlearn.plots.style import save

        save(result.plot(), plot)
