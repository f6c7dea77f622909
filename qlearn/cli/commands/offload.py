"""`qlearn offload`"""

import math
import secrets
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.io.tables import parse_number
from qlearn.base.progress import reporting
from qlearn.base.text import listed, table
from qlearn.cli import output

_TRACE = "How the trace is read"
_SOURCES = {"fog": "the fog model", "queues": "the model of queues", "trace": "the trace"}
_PLAY = "How the policies play and are scored"


def command(
    trace: Annotated[
        Path | None,
        Option(help="A table of costs: a column for each provider, or a row for each cost."),
    ] = None,
    policy: Annotated[
        list[str] | None,
        Option(help="A policy, such as qaa or exp3-ix. Repeat it, or use commas. Default: all."),
    ] = None,
    arms: Annotated[
        int | None,
        Option(help="Providers: 5 on the fog model. Of a trace: all, or this many at random."),
    ] = None,
    rounds: Annotated[
        int | None, Option(help="Default: 3,000 on the fog model, or the rows of a trace.")
    ] = None,
    trials: Annotated[
        int | None, Option(help="Independent runs of each policy. Default: 100, or 10 on queues.")
    ] = None,
    fog: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="A setting of the fog model, such as phases=none."),
    ] = None,
    queues: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="Simulate providers that queue, with a setting such as load=0.8 or slots=2,4,8,8.",
        ),
    ] = None,
    cap: Annotated[
        float | None,
        Option(
            help="The cost that counts as loss 1. Default: the 99th percentile.",
            rich_help_panel=_TRACE,
        ),
    ] = None,
    index: Annotated[
        bool | None,
        Option(
            help="Whether the first column is an index or a time. Default: recognised.",
            rich_help_panel=_TRACE,
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            help="In long form, the column of costs. Otherwise, repeat it for each provider.",
            rich_help_panel=_TRACE,
        ),
    ] = None,
    by: Annotated[
        str | None,
        Option(help="In long form, the column that names the providers.", rich_help_panel=_TRACE),
    ] = None,
    skip: Annotated[
        list[str] | None,
        Option(help="A column to leave out. It may be repeated.", rich_help_panel=_TRACE),
    ] = None,
    failure: Annotated[
        list[str] | None,
        Option(
            help="What marks a failed task, such as -1 or timeout. It may be repeated.",
            rich_help_panel=_TRACE,
        ),
    ] = None,
    no_failures: Annotated[
        bool,
        Option("--no-failures", help="Every number is a cost, also -1.", rich_help_panel=_TRACE),
    ] = False,
    memory: Annotated[
        float | None,
        Option(
            help="Remember about this many losses, to follow change. Default: all.",
            rich_help_panel=_PLAY,
        ),
    ] = None,
    floor: Annotated[
        float, Option(help="The least probability of each provider.", rich_help_panel=_PLAY)
    ] = 0.0,
    no_range: Annotated[
        bool,
        Option(
            "--no-range",
            help="Hide from the policies that losses lie in 0 to 1.",
            rich_help_panel=_PLAY,
        ),
    ] = False,
    delay: Annotated[
        int, Option(help="Tell each loss this many rounds late.", rich_help_panel=_PLAY)
    ] = 0,
    untold: Annotated[
        float, Option(help="The share of losses that are never told.", rich_help_panel=_PLAY)
    ] = 0.0,
    against: Annotated[
        str,
        Option(
            help="Regret against the best fixed provider, or the best of each moment.",
            metavar="fixed|moment",
            rich_help_panel=_PLAY,
        ),
    ] = "fixed",
    seed: output.SeedOption = None,
    plot: output.PlotOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Compare routing policies on the fog model, on queues, or on your own table of costs."""
    from qlearn import policies
    from qlearn.policies.simulation import RIVALS, run_shape, simulate

    balancers = {} if memory or not queues else policies.BALANCERS
    names = [name for given in policy or policies.POLICIES | balancers for name in given.split(",")]
    kinds = dict.fromkeys(policies.named(name) for name in names)
    if failure and no_failures:
        raise InputError("--failure and --no-failures contradict each other. Give one.")
    reading = {"cap": cap, "index": index, "column": column, "by": by, "skip": skip}
    environment, about = _environment(
        trace, arms, fog or [], queues or [], reading | {"failure": [] if no_failures else failure}
    )
    trials, rounds = run_shape(environment, trials, rounds)
    # One seed for all policies, so that they meet the same losses.
    seed = secrets.randbelow(10**6) if seed is None else seed
    play: dict[str, Any] = {"memory": memory, "floor": floor, "delay": delay, "untold": untold}
    play |= {
        "loss_range": None if no_range else (0, 1),
        "against": checks.choice("--against", against, RIVALS),
    }
    results = {}
    with reporting(output.progress(), "rounds", len(kinds) * rounds) as show:
        for place, kind in enumerate(kinds):

            def advance(done: int, before: int = place * rounds) -> None:
                show(before + done)

            results[kind.__name__] = simulate(
                kind, environment, seed, trials=trials, rounds=rounds, progress=advance, **play
            )

    # On queues a policy changes what the other providers would have cost, so regret does not rank.
    ranks = {
        name: run.loss[:, -1].mean() if queues else run.mean[-1] for name, run in results.items()
    }
    ranked = {name: results[name] for name in sorted(ranks, key=ranks.__getitem__)}
    fields = about | {"arms": environment.arms, "rounds": rounds, "trials": trials, "seed": seed}
    fields |= play
    fields["policies"] = {name: _summary(result) for name, result in ranked.items()}
    (output.show_json if as_json else _show)(fields)
    if plot:
        from qlearn.plots import offloading, style

        source = trace.name if trace else "Queues" if queues else "Fog model"
        title = f"{source}, {environment.arms} providers"
        if queues:
            style.save(offloading.latency_curves(ranked, environment.timeout_ms, title), plot)
        else:
            style.save(offloading.regret_curves(ranked, title=title), plot)


def _environment(
    trace: Path | None, arms: int | None, fog: list[str], queues: list[str], reading: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    from qlearn import environments

    if queues and (trace or fog or arms is not None):
        raise InputError(
            "--queues goes with none of --trace, --fog and --arms. List its providers as in "
            "--queues means_ms=20,30,45."
        )
    if trace is None:
        if given := [name for name, value in reading.items() if value is not None]:
            raise InputError(f"--{given[0]} describes a trace. Add --trace FILE.")
        if queues:
            given_settings = [_setting("--queues", text) for text in queues]
            outages = [value for name, value in given_settings if name == "outages"]
            model: Any = environments.make("queues", **dict(given_settings) | {"outages": outages})
            mapping = f"loss = milliseconds a task / {model.timeout_ms:g}, the time-out"
            about = {"environment": "queues", "mapping": mapping, "timeout_ms": model.timeout_ms}
            return model, about
        settings = dict(_setting("--fog", text) for text in fog)
        model = environments.make("fog", **settings | ({} if arms is None else {"arms": arms}))
        mapping = f"loss = min(seconds a task / {model.deadline_s:g}, 1)"
        return model, {"environment": "fog", "mapping": mapping}
    if fog:
        raise InputError("--fog sets the fog model, which --trace replaces. Give one of the two.")
    recorded = environments.Trace.read(trace, arms=arms, **reading)
    about = {"environment": "trace", "mapping": recorded.mapping}
    return recorded, about | {"names": recorded.names, "skipped": recorded.skipped}


def _setting(option: str, text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.partition("="))
    name = name.lower().replace("-", "_")
    if value.lower() == "none":
        return name, None
    numbers = [parse_number(part) for part in value.split(",")]
    if None in numbers:
        raise InputError(f"{option} {text}: write NAME=NUMBER, or a list as in NAME=0.2,0.5.")
    is_list = len(numbers) > 1 or name in ("frequencies_ghz", "shares")
    return name, numbers if is_list else numbers[0]


def _summary(result: Any) -> dict[str, Any]:
    error = float(result.standard_error[-1])
    tail = result.percentile_99
    return ({} if tail is None else {"percentile_99": float(tail.mean())}) | {
        "regret": float(result.mean[-1]),
        "standard_error": None if math.isnan(error) else error,
        "loss": float(result.loss[:, -1].mean()),
    }


def _show(fields: dict[str, Any]) -> None:
    source = _SOURCES[fields["environment"]]
    if len(fields.get("names", ())) > fields["arms"]:
        source += f", drawn in each trial from its {len(fields['names']):,}"
    output.say(
        f"{fields['arms']:,} providers from {source}, {fields['rounds']:,} rounds, "
        f"{fields['trials']:,} trials, seed {fields['seed']}."
    )
    if "names" in fields:
        output.say(f"Providers: {listed(list(fields['names']))}.")
    if fields.get("skipped"):
        output.say(f"Not read as costs: {', '.join(fields['skipped'])}.")
    output.say(f"Map into [0, 1]: {fields['mapping']}.\n\n")
    if timeout := fields.get("timeout_ms"):
        latencies = [
            (
                name,
                f"{timeout * each['loss'] / fields['rounds']:,.1f}",
                f"{timeout * each['percentile_99']:,.1f}",
            )
            for name, each in fields["policies"].items()
        ]
        output.say(table(("policy", "mean, ms", "99th percentile, ms"), latencies))
        return
    rows = [
        (
            name,
            f"{each['regret']:,.1f}",
            "-" if each["standard_error"] is None else f"{each['standard_error']:,.1f}",
            f"{each['loss'] / fields['rounds']:.4f}",
        )
        for name, each in fields["policies"].items()
    ]
    output.say(table(("policy", "regret", "standard error", "loss a round"), rows))
    best = "fixed provider" if fields["against"] == "fixed" else "provider of each round"
    output.say(f"\nRegret is the total loss beyond that of the best {best}. Less is better.")
