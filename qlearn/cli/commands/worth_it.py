from typing import Annotated

import typer

from qlearn.base.errors import InputError
from qlearn.cli import options, output
from qlearn.cli.inputs import read_arms, read_tariff


def command(
    sources: options.Sources = None,
    good: options.Good = None,
    flag: options.Flag = None,
    means: options.Means = None,
    column: options.Column = None,
    skip: options.Skip = None,
    rank: options.Rank = "highest",
    max_depth: options.MaxDepth = None,
    top: options.Top = 1,
    delta: options.Delta = 0.05,
    tolerance: options.Tolerance = None,
    tariff: options.Tariff = None,
    max_cost: Annotated[
        float | None,
        typer.Option(help="Tell how often each ends within this cost.", rich_help_panel="Prices"),
    ] = None,
    overhead: Annotated[
        float, typer.Option(help="What one quantum query costs you, in plain runs.")
    ] = 1.0,
    runs: Annotated[
        int | None,
        typer.Option(help="Simulated runs for each figure. Default: as many as take two seconds."),
    ] = None,
    seed: output.SeedOption = None,
    as_json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Compare what the quantum and the classical default would cost, for your rough means."""
    from qlearn.api.worth_it import worth_it

    arms = read_arms(sources, means, good, flag, column, skip).arms
    if not arms:
        raise InputError("There are no arms. Give your rough means, as in --means 0.5,0.45,0.4.")
    result = worth_it(
        arms,
        max_depth,
        m=top,
        rank=rank,
        delta=delta,
        tolerance=tolerance,
        tariff=read_tariff(tariff),
        max_cost=max_cost,
        overhead=overhead,
        runs=runs,
        seed=seed,
        progress=output.progress(),
    )
    output.show_result(result, as_json, plot)
