# %% [markdown]
# # The best-arm paper
#
# Which path through a quantum network disturbs a qubit least, and how few trials can prove it?
#
# Wang and co-authors [1] showed that a choice like this needs quadratically fewer trials when each
# candidate is a quantum circuit. This tutorial builds their algorithm from its parts, runs it on
# their own motivating problem, and then shows what qlearn's default method adds. It builds on
# [the first tutorial](01_estimate_a_mean.py).

# %%
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

# %% [markdown]
# ## The problem
#
# Five paths lead through a network, from a sender to a receiver. Each link of a path turns a
# passing qubit by a small unknown rotation, as a fibre turns a photon's polarisation. The shortest
# path need not be the best, since rotations may add up or cancel.

# %%
rng = np.random.default_rng(7)
links_on = {"north": 3, "coast": 3, "city": 4, "river": 4, "south": 6}
turns = {name: rng.normal(0, 0.2, (links, 3)) for name, links in links_on.items()}

colours = dict(zip(turns, plt.color_sequences["petroff6"], strict=False))
_, ax = plt.subplots(figsize=(8, 3.8), layout="constrained")
for height, (name, links) in zip([2, 1, 0, -1, -2], links_on.items(), strict=True):
    x, y = [0, *np.linspace(0.22, 0.78, links - 1), 1], [0, *[height] * (links - 1), 0]
    ax.plot(x, y, "o-", color=colours[name], linewidth=2.5, markersize=11, markerfacecolor="white")
    ax.text(0.5, height + 0.22, f"{name}: {links} links", ha="center")
ax.plot([0, 1], [0, 0], "ks", markersize=18)
ax.text(-0.035, 0, "sender", ha="right", va="center")
ax.text(1.035, 0, "receiver", va="center")
ax.set(xlim=(-0.15, 1.15), ylim=(-2.3, 2.6), title="Which path disturbs a qubit least?")
ax.set_axis_off()
plt.show()

# %% [markdown]
# To test a path, we send half of a Bell pair along it and undo the pair. The test succeeds if both
# qubits then read 0, and its chance of success is the path's *entanglement fidelity*. Here is the
# test of the northern path, with a rotation for each link.


# %%
def send_pair(links):
    qml.Hadamard("kept")
    qml.CNOT(["kept", "sent"])
    for angles in links:
        qml.Rot(*angles, wires="sent")
    qml.CNOT(["kept", "sent"])
    qml.Hadamard("kept")


paths = {name: qlearn.Oracle(partial(send_pair, turns[name]), good=["00"]) for name in turns}
qml.draw_mpl(send_pair, style="pennylane")(turns["north"])
plt.show()

# %% [markdown]
# In the language of bandits, each path is an *arm*, and its chance of success $\mu_k$ is its
# *mean*. The task is to name the arm of the highest mean, and to be wrong with probability at most
# $\delta$. The cost is the number of *queries*: uses of an arm's circuit or of its inverse.
#
# On a simulator we can look at the means. No algorithm below is shown them.

# %%
means = {name: float(oracle.qnode("default.qubit")()[0]) for name, oracle in paths.items()}
print({name: round(mean, 3) for name, mean in means.items()})

# %% [markdown]
# ## The idea
#
# Let $\Delta_k$ be the *gap* by which arm $k$ trails the best. To rule that arm out, we need its
# mean only to a precision of about $\Delta_k$. Counting successes gives a precision $\varepsilon$
# for $1/\varepsilon^2$ queries, and quantum estimation gives it for $1/\varepsilon$. So, up to
# logarithms, the two costs are
#
# $$\sum_k \frac{1}{\Delta_k^2} \quad\text{by counting, and}\quad \sum_k \frac{1}{\Delta_k}
# \quad\text{with quantum estimates.}$$
#
# But we do not know the gaps. The paper's algorithm, *Q-Elim*, finds them by halving. In round $p$
# it does two things.
#
# 1. It estimates each of the $C$ remaining arms to $\pm\varepsilon$, where $\varepsilon = 2^{-p}$,
#    with a failure probability of $\delta/(2^p C)$ for each.
# 2. It drops every arm whose estimate is more than $2\varepsilon$ below the highest.
#
# **Why it is right.** The failure probabilities of round $p$ add up to $\delta/2^p$, and those of
# all rounds to $\delta$. If no estimate fails, the best arm's is never more than $2\varepsilon$
# below another's, so the best arm is never dropped.
#
# **What it costs.** Arm $k$ is gone once $4\varepsilon < \Delta_k$, so its last round has
# $1/\varepsilon \le 8/\Delta_k$. The cost about doubles from round to round, so all its rounds
# together cost about twice the last one, which is of the order of $1/\Delta_k$.
#
# ## Q-Elim in ten lines
#
# The device `"exact"` draws outcomes from their known probabilities, without running the circuits.

# %%
delta, epsilon, remaining, rounds = 0.05, 1.0, list(paths), []
while len(remaining) > 1:
    epsilon /= 2
    failure = delta * epsilon / len(remaining)
    found = {
        name: qlearn.estimate(paths[name], epsilon, failure, "qpe", device="exact", seed=rng)
        for name in remaining
    }
    highest = max(each.value for each in found.values())
    remaining = [name for name in remaining if found[name].value >= highest - 2 * epsilon]
    rounds.append(found)

spent = sum(each.queries for found in rounds for each in found.values())
print(f"{remaining[0]} wins after {len(rounds)} rounds and {spent:,} queries.")

# %%
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for place, name in enumerate(paths):
    numbers = np.array([p for p, found in enumerate(rounds, start=1) if name in found])
    values = [rounds[p - 1][name].value for p in numbers]
    beside = numbers + 0.12 * (place - 2)
    ax.errorbar(beside, values, 2.0**-numbers, fmt=".", color=colours[name], label=name)
ax.set(xlabel="round p", ylabel="estimate ± ε", xticks=range(1, len(rounds) + 1))
ax.legend(frameon=False, loc="lower right")
plt.show()

# %% [markdown]
# An arm leaves when its bar lies wholly below the leader's. Only the closest rival is there at the
# end, when estimates are dear.
#
# ## What qlearn's default adds
#
# Q-Elim has the right growth, but it is wasteful in three ways.
#
# - It throws away each round's outcomes, and starts the next estimate afresh.
# - It pays for both ends of every interval, though only a rival's upper end and the leader's lower
#   end matter.
# - Its estimator repeats a long circuit and takes a median.
#
# The default method uses only shots with Grover steps, which succeed with probability
# $\sin^2(n\theta)$ for $n$ queries, where $\mu = \sin^2\theta$. Since that law is known, every shot
# of every depth adds to one running total of evidence against the claim "this rival is as good as
# the leader". The total is an *e-value*: if the claim is true, it is unlikely ever to grow large.
# The race stops when the e-value against each rival has passed a threshold of about $1/\delta$.
#
# This time the paths' circuits run on PennyLane's simulator.

# %%
result = qlearn.best_arm(paths, delta=0.05, device="lightning.qubit", seed=1)
print(result)

# %%
result.plot()
plt.show()

# %% [markdown]
# Each line in the upper panel ends where its rival passes the threshold for the last time. Each
# compares its rival with the current leader, so all the lines dip when that leader has an
# unlucky shot. The lower panels show that most queries went to the winner and its closest rival.
# The intervals of those two may still overlap, because the method tests their difference and does
# not pay to pin down each mean.
#
# ## How the cost grows as the gap closes
#
# The paper compares its algorithm with successive elimination, a classical method from 2006 [2].
# We add `"top-two"`, a much stronger classical method that has the default's stopping rule and uses
# only plain runs. Each point is the mean of five runs on four arms.

# %%
methods = {
    "successive elimination (classical)": {"method": "succ-elim"},
    "top-two (classical)": {"method": "top-two"},
    "Q-Elim, as in the paper": {"method": "q-elim", "estimator": "qpe"},
    "qlearn's default": {"method": "auto"},
}
gaps = [0.1, 0.05, 0.02, 0.01, 0.005]
_, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
for (label, method), style in zip(methods.items(), ["s--", "o--", "s-", "o-"], strict=True):
    costs = []
    for gap in gaps:
        arms = [0.5, 0.5 - gap, 0.5 - 2 * gap, 0.5 - 3 * gap]
        runs = [
            qlearn.best_arm(rng.permutation(arms), device="exact", seed=rng, **method)
            for _ in range(5)
        ]
        costs.append(np.mean([run.queries for run in runs]))
    slope = np.polyfit(np.log(gaps), np.log(costs), 1)[0]
    colour = qlearn.plots.method_colour(method["method"])
    ax.loglog(gaps, costs, style, color=colour, label=f"{label}: slope {slope:.1f}")
ax.set(xlabel="gap Δ between neighbouring means", ylabel="queries")
ax.set_xticks(gaps, map(str, gaps))
ax.tick_params(axis="x", which="minor", labelbottom=False)
ax.invert_xaxis()
ax.legend(frameon=False)
plt.show()

# %% [markdown]
# The classical costs grow about as $1/\Delta^2$ and the quantum ones about as $1/\Delta$, as the
# paper says. But constants matter: a good classical method is cheaper than the paper's algorithm
# until the gap is very small.
#
# ## Three kinds of oracle
#
# The paper calls our circuits *weak* oracles, because each serves one arm. A *strong* oracle serves
# all arms in superposition, which would need every path of the network to be entangled with one
# control register. Where that is possible, a search over the arms lowers the cost again, to
# $\sqrt{\sum_k 1/\Delta_k^2}$ [3]. It pays when there are many arms.

# %%
many = rng.permutation([0.5] + [0.4] * 255)
for label, arms, method in [
    ("plain runs", many, "top-two"),
    ("weak oracles", many, "auto"),
    ("a strong oracle", qlearn.StrongOracle(many), "strong"),
]:
    run = qlearn.best_arm(arms, method=method, device="exact", seed=1)
    print(f"{label:<16}{run.queries:>8,} queries, and a winner of mean {many[run.arm]}")

# %% [markdown]
# ## Conclusion
#
# To rule an arm out, you need its mean only to within its gap, and a quantum estimate reaches that
# precision for $1/\Delta$ queries in place of $1/\Delta^2$. Keeping every outcome, and testing only
# what decides the race, turns that growth into a saving at gaps that occur in practice.
#
# All this needs circuits that survive many Grover steps. On a noisy device qlearn races with plain
# runs, as [the tutorial on hardware](04_choose_a_layout.py) shows. The manual has
# [the default's proof](../docs/theory/sequential.md), and
# [where qlearn departs from the paper](../docs/theory/papers.md).
#
# ## References
#
# 1. X. Wang, Y.-Z. J. Chen, M. Guedes de Andrade, J. Allcock, M. Hajiesmaili, J. C. S. Lui and
#    D. Towsley, "Quantum Best Arm Identification: Query Complexity Lower Bound and Near-optimal
#    Algorithm". The next two are cited as they appear there.
# 2. E. Even-Dar, S. Mannor and Y. Mansour, "Action Elimination and Stopping Conditions for the
#    Multi-Armed Bandit and Reinforcement Learning Problems", JMLR 7, 2006.
# 3. D. Wang, X. You, T. Li and A. M. Childs, "Quantum Exploration Algorithms for Multi-Armed
#    Bandits", AAAI 2021.
