from typing import Annotated, Any

import typer

from qlearn.base.errors import InputError
from qlearn.base.io.means_table import ObservedCountsError
from qlearn.cli import counts, options, output
from qlearn.cli.inputs import loaded, read_arms, read_tariff
from qlearn.methods.registry import THRESHOLDS


def command(
    context: typer.Context,
    threshold: Annotated[
        float,
        typer.Argument(
            help="The number to compare with, such as 0.99. Put -- before a negative one."
        ),
    ],
    sources: options.Sources = None,
    good: options.Good = None,
    flag: options.Flag = None,
    means: options.Means = None,
    column: options.Column = None,
    skip: options.Skip = None,
    delta: options.Delta = 0.05,
    tolerance: options.Tolerance = None,
    budget: options.Budget = None,
    tariff: options.Tariff = None,
    max_cost: options.MaxCost = None,
    method: Annotated[str, typer.Option(help=options.method_help(THRESHOLDS.names()))] = "auto",
    device: options.Device = None,
    noise: options.Noise = "auto",
    max_depth: options.MaxDepth = None,
    journal: options.JournalFile = None,
    shortcut: options.Shortcut = True,
    dry_run: options.DryRun = False,
    gap: Annotated[
        float | None,
        typer.Option(
            help="With --dry-run: cost a run on means this far from the threshold.",
            rich_help_panel="Device",
        ),
    ] = None,
    seed: output.SeedOption = None,
    as_json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Say which circuits succeed more often than a threshold, and which less.

    A table with a column of shots is taken as data: you get the verdicts so far, and the next job.
    """
    import qlearn

    assumed = options.for_dry_run(dry_run, gap=gap)
    if not sources and means is None:
        raise InputError("Name circuits or a table after the threshold, or give --means.")
    asked: dict[str, Any] = {"threshold": threshold, "delta": delta, "tolerance": tolerance}
    asked["tariff"] = read_tariff(tariff)
    try:
        given = read_arms(sources, means, good, flag, column, skip)
    except ObservedCountsError:
        so_far = counts.race_so_far(context, sources or [], column, skip or [], **asked)
        output.show_result(so_far, as_json, plot)
        return
    asked |= {"method": loaded(method), "device": loaded(device), "noise": noise, "seed": seed}
    asked |= {"budget": budget, "max_cost": max_cost, "max_depth": max_depth}
    if dry_run:
        output.show_result(qlearn.dry_run(given.arms, **assumed, **asked), as_json, plot)
        return
    result = qlearn.threshold(
        given.arms, journal=journal, shortcut=shortcut, progress=output.progress(), **asked
    )
    output.show_result(given.explained(result), as_json, plot)
