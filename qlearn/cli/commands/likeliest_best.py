from typing import Annotated

import typer

from qlearn.base.errors import InputError
from qlearn.cli import options, output
from qlearn.cli.inputs import loaded, read_arms, read_tariff
from qlearn.methods.registry import FIXED_BUDGET


def command(
    sources: options.Sources = None,
    good: options.Good = None,
    flag: options.Flag = None,
    means: options.Means = None,
    column: options.Column = None,
    skip: options.Skip = None,
    rank: options.Rank = "highest",
    budget: Annotated[int | None, typer.Option(help="The queries to spend.")] = None,
    tariff: options.Tariff = None,
    max_cost: options.MaxCost = None,
    method: Annotated[str, typer.Option(help=options.method_help(FIXED_BUDGET.names()))] = "auto",
    device: options.Device = None,
    noise: options.Noise = "auto",
    max_depth: options.MaxDepth = None,
    journal: options.JournalFile = None,
    shortcut: options.Shortcut = True,
    seed: output.SeedOption = None,
    as_json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Spend a fixed --budget or --max-cost, and name the circuit likeliest to be the best."""
    from qlearn.questions.likeliest_best import likeliest_best

    given = read_arms(sources, means, good, flag, column, skip)
    if not given.arms:
        raise InputError("There are no arms. Name circuits or a table, or give --means 0.5,0.4.")
    result = likeliest_best(
        given.arms,
        budget,
        loaded(method),
        loaded(device),
        noise,
        seed,
        rank=rank,
        max_depth=max_depth,
        tariff=read_tariff(tariff),
        max_cost=max_cost,
        journal=journal,
        shortcut=shortcut,
        progress=output.progress(),
    )
    output.show_result(given.explained(result), as_json, plot)
