"""`qlearn run`"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from qlearn.base.text import printable
from qlearn.cli import output

_WHERE = "Where trials run"


def command(
    study: Annotated[Path, Argument(help="The study's TOML file.", show_default=False)],
    results: Annotated[
        Path | None,
        Option(help="The file that trials are added to. Default: NAME.results.jsonl beside it."),
    ] = None,
    trials: Annotated[int | None, Option(help="In place of the study's own number.")] = None,
    seed: Annotated[int | None, Option(help="In place of the study's own seed.")] = None,
    workers: Annotated[
        int | None,
        Option(
            help="Local processes. Default: one for each core. 0 runs trials in this process.",
            rich_help_panel=_WHERE,
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="A Dask scheduler to use instead.", rich_help_panel=_WHERE),
    ] = None,
    csv: Annotated[Path | None, Option(help="Write a row for each trial to this file.")] = None,
    plot: output.PlotOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Run a study: a grid of instances, methods and devices. Run it again to resume or extend."""
    from qlearn.experiments import run_study
    from qlearn.experiments.export import check_csv_path

    if csv:
        check_csv_path(csv)
    try:
        with output.progress("Checking the study") as update:
            found = run_study(
                study,
                results,
                trials=trials,
                seed=seed,
                workers=workers,
                scheduler=scheduler,
                progress=lambda done, total: update(
                    description=f"{done:,} of {total:,} trials", completed=done, total=total
                ),
            )
    except KeyboardInterrupt as stop:
        print("Interrupted.", *map(printable, getattr(stop, "__notes__", [])), file=sys.stderr)
        raise Exit(130) from None
    if as_json:
        output.show_json(found.to_dict())
    else:
        output.say(str(found))
        output.say(f"{found.new_trials:,} new trials were added to {found.path}.")
    if csv:
        found.to_csv(csv)
    if plot:
        from qlearn.plots import studies, style

        style.save(studies.plot_panels(found)[0], plot)
