"""`qlearn reproduce`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qlearn.cli import output


def command(
    folder: Annotated[
        Path, Argument(help="A new folder, or that of an earlier run, which then resumes.")
    ] = Path("reproduction"),
    trials: Annotated[
        int, Option(help="Of each identifier on each instance. Policies get four times as many.")
    ] = 50,
    rounds: Annotated[int, Option(help="Of the fog model.")] = 3000,
    seed: Annotated[int, Option(help="Another seed gives other draws.")] = 0,
    workers: Annotated[
        int | None, Option(help="Local processes. Default: one for each core.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler to use instead.")
    ] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Write both papers' figures, their data, and each claim beside what is measured."""
    from qlearn.experiments.papers import reproduce

    with output.progress("Starting") as update:
        result = reproduce(
            folder,
            trials=trials,
            rounds=rounds,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=lambda name, done, total: update(
                description=f"{name}: {done:,} of {total:,} trials", completed=done, total=total
            ),
        )
    if as_json:
        output.show_json(result.to_dict())
        return
    for claim in result.claims:
        output.say(f"{claim.holds:<7}{claim.claim} ({claim.source})\n{'':<7}{claim.measured}")
    output.say(f"\nThe report is {result.report}, with the figures and their data beside it.")
