from typing import Annotated, Any

import typer

from qlearn.base.errors import InputError
from qlearn.cli import options, output
from qlearn.cli.inputs import loaded, read_arms, read_tariff
from qlearn.methods.registry import ESTIMATORS
from qlearn.questions.options import FRINGES


def command(
    source: Annotated[
        str | None,
        typer.Argument(help="An OpenQASM file, or an oracle as file.py:name.", show_default=False),
    ] = None,
    good: options.Good = None,
    flag: options.Flag = None,
    mean: Annotated[
        str | None, typer.Option("--mean", "--means", help="A plain mean in place of a circuit.")
    ] = None,
    column: options.Column = None,
    skip: options.Skip = None,
    epsilon: Annotated[
        float | None, typer.Option(help="The largest error. By default 0.01, without --relative.")
    ] = None,
    relative: Annotated[
        float | None, typer.Option(help="The largest error as a share of the mean, such as 0.1.")
    ] = None,
    delta: options.Delta = 0.05,
    budget: options.Budget = None,
    tariff: options.Tariff = None,
    max_cost: options.MaxCost = None,
    method: Annotated[
        str,
        typer.Option(
            "--method", "--estimator", help=options.method_help([*ESTIMATORS.names(), FRINGES])
        ),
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
    seed: output.SeedOption = None,
    as_json: output.JsonOption = False,
    plot: output.PlotOption = None,
) -> None:
    """Estimate how often one circuit succeeds. With no arguments, a built-in QAOA circuit."""
    import qlearn

    given = read_arms([source] if source else None, mean, good, flag, column, skip)
    arms = given.arms
    if source is None and mean is None:
        arms = dict([qlearn.examples.max_cut_oracles().popitem()])
        if not as_json:
            output.say(
                f"How often does QAOA ({next(iter(arms))}) find a 5-node graph's maximum cut?"
            )
    if not isinstance(arms, dict) or len(arms) != 1:
        raise InputError(
            f"estimate takes one circuit, and {source or mean} has several. Use best-arm."
        )
    (oracle,) = arms.values()
    settings: dict[str, Any] = {
        "epsilon": epsilon,
        "relative": relative,
        "delta": delta,
        "method": loaded(method),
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
        **options.for_dry_run(dry_run, two_qubit_error=two_qubit_error),
    }
    if dry_run:
        output.show_result(qlearn.dry_run(oracle, **settings), as_json, plot)
        return
    result = qlearn.estimate(
        oracle, journal=journal, shortcut=shortcut, progress=output.progress(), **settings
    )
    output.show_result(given.explained(result), as_json, plot)
