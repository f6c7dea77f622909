"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from qlearn.base.errors import InputError
from qlearn.cli.output import PLOT_SUFFIXES
from qlearn.questions import ranking


def _not_a_plot(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() in PLOT_SUFFIXES:
        raise InputError(f"A plot could overwrite the journal {path}. End its name in .jsonl.")
    return path


def for_dry_run(dry_run: bool, **keywords: float | None) -> dict[str, Any]:
    """The keywords that only a dry run takes. Without one, they are refused."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if given and not dry_run:
        option = next(iter(given)).replace("_", "-")
        raise InputError(f"--{option} goes with --dry-run. Add that, or leave it out.")
    return given


def method_help(names: Iterable[str], before: str = "") -> str:
    return f"{before}auto, {', '.join(names)}, or your own as file.py:name."


_SUCCESS, _DEVICE = "What counts as success, for a circuit that is no Oracle", "Device"
_WHERE, _PRICES = "Where trials run", "Prices"

Good = Annotated[
    list[str] | None,
    typer.Option(
        "--good",
        help="An outcome that succeeds: the classical bits, bit 0 first, or the qubits if none "
        "is measured. Repeat it, or separate with commas.",
        rich_help_panel=_SUCCESS,
    ),
]
Flag = Annotated[
    int | None,
    typer.Option(
        "--flag",
        help="Success is that this classical bit reads 1, or this qubit if none is measured.",
        rich_help_panel=_SUCCESS,
    ),
]
Means = Annotated[
    str | None, typer.Option("--means", help="Plain means in place of circuits, as in 0.5,0.4.")
]
Sources = Annotated[
    list[str] | None,
    typer.Argument(
        help="OpenQASM files, oracles or circuits as file.py:name, or a CSV table.",
        show_default=False,
    ),
]
Column = Annotated[
    str | None,
    typer.Option("--column", help="The table's column to read: its heading, or its number."),
]
Skip = Annotated[
    list[str] | None,
    typer.Option("--skip", help="A column of the table to leave out. It may be repeated."),
]
Rank = Annotated[
    ranking.Rank, typer.Option("--rank", case_sensitive=False, help="Which mean is the best.")
]
Top = Annotated[int, typer.Option("--top", help="How many arms to choose.")]
Tolerance = Annotated[
    float | None,
    typer.Option(
        "--tolerance", help="Means closer than this tie. By default 1e-3, and finer near 0 and 1."
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        "--workers",
        help="Local processes. Default: one for each core. 0 runs trials in this process.",
        rich_help_panel=_WHERE,
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        help="A Dask scheduler to use instead.",
        rich_help_panel=_WHERE,
    ),
]
Delta = Annotated[float, typer.Option("--delta", help="The chance of a wrong answer.")]
Budget = Annotated[int | None, typer.Option("--budget", help="The most queries to spend.")]
Tariff = Annotated[
    str | None,
    typer.Option(
        "--tariff",
        help="The prices to plan by: a profile's name or path, such as ibm.hardware, or a list "
        "such as job=3.2,shot=0.00056,unit=USD.",
        rich_help_panel=_PRICES,
    ),
]
MaxCost = Annotated[
    float | None,
    typer.Option(
        "--max-cost",
        help="The most to spend, in the unit of the tariff or of the device's own.",
        rich_help_panel=_PRICES,
    ),
]
Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        help="exact, a name from `qlearn devices`, a profile's path, or a PennyLane device or "
        "Qiskit backend as file.py:name. Default: an oracle's own, or else lightning.qubit.",
        rich_help_panel=_DEVICE,
    ),
]
Noise = Annotated[
    str,
    typer.Option(
        "--noise", help="What may be assumed: auto, none, decay or any.", rich_help_panel=_DEVICE
    ),
]
MaxDepth = Annotated[
    int | None,
    typer.Option("--max-depth", help="The most queries in one shot.", rich_help_panel=_DEVICE),
]
Shortcut = Annotated[
    bool,
    typer.Option(
        "--shortcut/--no-shortcut",
        help="Let a simulator run each circuit once, or make it run every gate and shot.",
        rich_help_panel=_DEVICE,
    ),
]
_NOISELESS = "The noiseless mean"
Mitigate = Annotated[
    bool,
    typer.Option(
        "--mitigate",
        help="Find the mean that a circuit would have without noise, not its mean on the device.",
        rich_help_panel=_NOISELESS,
    ),
]
Shots = Annotated[
    int | None,
    typer.Option(
        "--shots",
        help="With --mitigate: run a single job, of this many shots for each circuit.",
        rich_help_panel=_NOISELESS,
    ),
]
Twirl = Annotated[
    bool,
    typer.Option(
        "--twirl/--no-twirl",
        help="With --mitigate: add random Pauli gates, against coherent errors.",
        rich_help_panel=_NOISELESS,
    ),
]
TwoQubitError = Annotated[
    float | None,
    typer.Option(
        "--two-qubit-error",
        help="With --mitigate and --dry-run: the gate error to assume. Default: 0.003.",
        rich_help_panel=_NOISELESS,
    ),
]
JournalFile = Annotated[
    Path | None,
    typer.Option(
        "--journal",
        callback=_not_a_plot,
        help="Keep outcomes in this file as they arrive, and continue from it.",
        rich_help_panel=_DEVICE,
    ),
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Show the cost, and run nothing.", rich_help_panel=_DEVICE),
]
