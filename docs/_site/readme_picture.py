"""Draws docs/readme.png: qlearn's two questions, each from one seeded run."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml
from matplotlib.axes import Axes

import qlearn
from qlearn.plots import style

ANGLES = {"A": 1.9, "B": 1.2, "C": 1.7, "D": 1.5}
LATENCIES_MS = {"fast": 30, "medium": 55, "slow": 90}
TASKS, OUTAGE, TIMEOUT_MS, WINDOW = 1000, (300, 550), 300, 25


def circuit(angle: float) -> None:
    qml.RY(angle, 0)
    qml.CNOT([0, 1])


def race(ax: Axes) -> None:
    arms = {name: qlearn.Oracle(partial(circuit, a), good=["11"]) for name, a in ANGLES.items()}
    # The paper's method stops when the intervals part. The default stops before they do.
    result = qlearn.best_arm(arms, delta=0.05, method="q-elim", seed=1)
    style.axes(
        ax, "round of measurements", "chance of success, as an interval", "Which circuit is best?"
    )
    rounds = np.arange(1, len(result.history) + 1)
    for place, name in enumerate(arms):
        lower, upper = np.transpose([(r.lower[place], r.upper[place]) for r in result.history])
        # An interval stays as it is once its circuit has left the race.
        ran = np.diff(upper - lower, prepend=2) != 0
        beside, colour = rounds[ran] + 0.17 * (place - 1.5), style.series(place)["color"]
        ax.vlines(beside, lower[ran], upper[ran], color=colour, linewidth=5, label=name)
        if name == result.arm:
            verdict = f"{name} is best,\nwith 95% confidence"
            ax.text(rounds[-1] + 0.45, upper[-1] + 0.12, verdict, color=colour, ha="right")
    ax.set(xticks=rounds, ylim=(0, 1))
    spacing = {"handlelength": 0.6, "handletextpad": 0.4, "columnspacing": 0.9}
    ax.legend(loc="lower right", ncols=4, frameon=False, title="circuit", borderpad=0, **spacing)
    ax.grid(False)


def routing(ax: Axes) -> None:
    policy = qlearn.QAA(list(LATENCIES_MS), loss_range=None, seed=1)
    rng, chosen = np.random.default_rng(1), []
    for task in range(TASKS):
        decision = policy.ask()
        is_down = decision.arm == "fast" and OUTAGE[0] <= task < OUTAGE[1]
        latency = LATENCIES_MS[decision.arm] * rng.lognormal(0, 0.3)
        policy.tell(decision, TIMEOUT_MS if is_down else latency)
        chosen.append(decision.arm)
    style.axes(ax, "tasks so far", "share of the tasks", "Which provider is next?")
    windows, edges = np.reshape(chosen, (-1, WINDOW)), np.arange(0, TASKS + 1, WINDOW)
    shares = [(windows == name).mean(axis=1) for name in LATENCIES_MS]
    shares = [[*each, each[-1]] for each in shares]
    colours = "#0072B2", "#F2C879", "#BBBBBB"
    ax.stackplot(edges, shares, step="post", colors=colours, labels=list(LATENCIES_MS))
    ax.legend(loc="lower right", title="provider", handlelength=1, framealpha=1)
    ax.vlines(OUTAGE, 0, 1.12, color="black", linestyle="--", linewidth=1)
    ax.text(OUTAGE[0], 1.06, "fast fails ", ha="right", va="center")
    ax.text(OUTAGE[1], 1.06, " and recovers", va="center")
    ax.set(xlim=(0, TASKS), ylim=(0, 1.12))
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.grid(False)


if __name__ == "__main__":
    plt.rcParams.update({"font.size": 10.5, "axes.titleweight": "bold", "axes.titlesize": 11.5})
    # Shown 800 pixels wide. The white ground keeps it readable on a dark page.
    figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.1, h_pad=0.08)
    race(left)
    routing(right)
    figure.savefig(Path(__file__).parents[1] / "readme.png", dpi=200, facecolor="white")
