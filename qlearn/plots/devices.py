"""What a device does to a signal, and what a run would send to it."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from qlearn.api.check_device import DeviceCheck
from qlearn.api.dry_run import DryRun
from qlearn.api.paid_jobs import JournalContents
from qlearn.base.tariff import amount
from qlearn.plots import style
from qlearn.plots.labels import legible

_ARMS_SHOWN = 10


@legible
def plot_contrast(check: DeviceCheck, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, "queries in one shot", "share of the signal that is left")
    label, look = style.plain(check.device), style.series(len(ax.lines))
    ax.plot(list(check.contrast), list(check.contrast.values()), marker="o", label=label, **look)
    ax.set_ylim(-0.1, 1.05)
    ax.legend(frameon=False)
    return ax


@legible
def plot_dry_run(run: DryRun, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, "", "count", style.plain(f"{run.method} on {run.device}"))
    counts = ("jobs", "circuits", "shots", "queries")
    width = 0.84 / max(len(run.columns()), 3)
    for index, (title, cost) in enumerate(run.columns().items()):
        places, heights = np.arange(4) + width * index, [getattr(cost, name) for name in counts]
        if cost.cost is not None:
            title = style.plain(f"{title}: {amount(cost.cost, run.unit)}")
        bars = ax.bar(places, heights, width, label=title, color=style.series(index)["color"])
        ax.bar_label(bars, fmt="{:,.0f}", fontsize="x-small", rotation=90, padding=2)
    ax.set_xticks(np.arange(4) + width / 2 * index, counts)
    ax.set_yscale("log")
    ax.set_ylim(0.5, ax.get_ylim()[1] ** 1.25)
    ax.legend(frameon=False)
    return ax


@legible
def plot_journal(journal: JournalContents, ax: Axes | None = None) -> Axes:
    ax = style.axes(ax, "jobs", "shots so far")
    shots: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(journal.jobs) + 1))
    for number, job in enumerate(journal.jobs, 1):
        for circuit in job.circuits:
            shots[circuit.name][number] += circuit.shots
    busiest = sorted(shots, key=lambda name: -shots[name].sum())[:_ARMS_SHOWN]
    for place, name in enumerate(busiest):
        ax.plot(shots[name].cumsum(), marker=".", label=style.plain(name), **style.series(place))
    ax.locator_params(axis="x", integer=True)
    style.counts(ax.yaxis)
    if busiest:
        ax.legend(frameon=False, title="arm")
    return ax
