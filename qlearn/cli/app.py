"""The entry point, which gathers the commands."""

import pkgutil
import sys
from importlib import import_module

import typer

from qlearn.base.errors import QlearnError
from qlearn.base.text import printable
from qlearn.cli import commands

app = typer.Typer(
    help="Quantum bandits for PennyLane.",
    no_args_is_help=True,
    add_completion=False,
    # A trace with local variables could show a credential.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
# With a callback, typer keeps command names even if there is only one.
app.callback()(lambda: None)
for _module in pkgutil.iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    app.command(_module.name.replace("_", "-"))(_command)


def main(arguments: list[str] | None = None) -> None:
    # A console that lacks a letter should not cost the user a result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="qlearn")
    except QlearnError as error:
        lines = [*str(error).splitlines(), *getattr(error, "__notes__", [])]
        print("Error:", "\n".join(map(printable, lines)), file=sys.stderr)
        sys.exit(2 if isinstance(error, ValueError) else 1)
