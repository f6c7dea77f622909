from pathlib import Path
from typing import Annotated

import typer

from qlearn.base.errors import InputError
from qlearn.base.text import counted
from qlearn.cli import output
from qlearn.cli.inputs import loaded


def command(
    file: Annotated[Path, typer.Argument(help="A run's journal.")],
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Cancel its jobs that are still queued.")
    ] = False,
    device: Annotated[
        str | None,
        typer.Option(help="With --cancel: the run's device, unless it is one of `qlearn devices`."),
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """List the jobs that a run has paid for, or cancel those that are queued."""
    import qlearn

    if device and not cancel:
        raise InputError("--device only has a meaning with --cancel. Leave it out.")
    if not cancel:
        output.show_result(qlearn.load_journal(file), as_json)
        return
    ids = qlearn.cancel(file, device and loaded(device))
    if as_json:
        output.show_json({"cancelled": ids})
    else:
        output.say("\n".join([f"Cancelled {counted(len(ids), 'job')}.", *ids]))
