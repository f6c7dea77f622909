from typing import Annotated, Any

import typer

from qlearn.base.io.means_table import ObservedCountsError
from qlearn.cli import counts, options, output
from qlearn.cli.inputs import loaded, read_arms, read_tariff
from qlearn.methods.registry import ESTIMATORS, IDENTIFIERS
from qlearn.questions.options import FRINGES


def command(
    context: typer.Context,
    sources: options.Sources = None,
    good: options.Good = None,
    flag: options.Flag = None,
    means: options.Means = None,
    column: options.Column = None,
    skip: options.Skip = None,
    rank: options.Rank = "highest",
    top: options.Top = 1,
    delta: options.Delta = 0.05,
    tolerance: options.Tolerance = None,
    budget: options.Budget = None,
    tariff: options.Tariff = None,
    max_cost: options.MaxCost = None,
    method: Annotated[
        str, typer.Option(help=options.method_help([*IDENTIFIERS.names(), "strong", FRINGES]))
    ] = "auto",
    estimator: Annotated[
        str, typer.Option(help=options.method_help(ESTIMATORS.names(), "For q-elim and q-gape: "))
    ] = "auto",
    device: options.Device = None,
    noise: options.Noise = "auto",
    mitigate: options.Mitigate = False,
    shots: options.Shots = None,
    twirl: options.Twirl = True,
    two_qubit_error: options.TwoQubitError = None,
    max_depth: options.MaxDepth = None,
    journal: options.JournalFile = None,
    shortcut: options.Shortcut = True,
    dry_run: options.DryRun = False,
    gap: Annotated[
        float | None,
        typer.Option(
            help="With --dry-run: cost a whole run at this gap.", rich_help_panel="Device"
        ),
    ] = None,
    seed: output.SeedOption = None,
    as_json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Find the circuit that succeeds most often. With no arguments, a built-in QAOA problem.

    A table with a column of shots is taken as data: you get the verdict so far, and the next job.
    """
    import qlearn

    assumed = options.for_dry_run(dry_run, gap=gap, two_qubit_error=two_qubit_error)
    try:
        given = read_arms(sources, means, good, flag, column, skip)
    except ObservedCountsError:
        goal: dict[str, Any] = {"m": top, "delta": delta, "tolerance": tolerance, "rank": rank}
        goal["tariff"] = read_tariff(tariff)
        output.show_result(
            counts.race_so_far(context, sources or [], column, skip or [], **goal), as_json, plot
        )
        return
    arms = given.arms
    if not sources and means is None:
        arms = qlearn.examples.max_cut_oracles()
        if not as_json:
            output.say(
                "Which of six QAOA circuits finds a 5-node graph's maximum cut most often?\n\n"
            )
    settings: dict[str, Any] = {
        "m": top,
        "rank": rank,
        "delta": delta,
        "method": loaded(method),
        "estimator": loaded(estimator),
        "tolerance": tolerance,
        "budget": budget,
        "tariff": read_tariff(tariff),
        "max_cost": max_cost,
        "device": loaded(device),
        "noise": noise,
        "max_depth": max_depth,
        "seed": seed,
        "mitigate": mitigate,
        "shots": shots,
        "twirl": twirl,
    }
    if dry_run:
        output.show_result(qlearn.dry_run(arms, **assumed, **settings), as_json, plot)
        return
    result = qlearn.top_arms(
        arms, journal=journal, shortcut=shortcut, progress=output.progress(), **settings
    )
    output.show_result(given.explained(result), as_json, plot)
