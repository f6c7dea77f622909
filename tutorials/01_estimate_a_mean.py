# %% [markdown]
# # Estimate a mean
#
# How likely is a network to fail, and how few uses of a circuit does it take to find out?
#
# If you run a circuit and count its successes, ten times the precision costs a hundred times the
# runs. If you can also run the circuit backwards, it costs only ten times as many. This tutorial
# derives that saving, and measures it on two problems whose answers we can check: a network, and
# the price of an option. You need to know PennyLane's basics, and nothing about qlearn.

# %%
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml
from scipy.stats import norm

import qlearn

# %% [markdown]
# ## The problem
#
# Five links join a source `s` to a target `t`, by way of two relays `a` and `b`. Each link is down
# with probability $q = 0.1$, independently of the others. We want the chance that no path is left.
# For large networks this is hard to compute, and engineers estimate it by sampling.
#
# ```text
#       a
#     ╱ │ ╲
#   s   │   t
#     ╲ │ ╱
#       b
# ```
#
# The circuit has a qubit for each link, which reads 1 when the link is down. Of its 32 outcomes,
# we list those that cut `s` off from `t`.

# %%
LINKS = ["sa", "sb", "ab", "at", "bt"]
PATHS = [{"sa", "at"}, {"sb", "bt"}, {"sa", "ab", "bt"}, {"sb", "ab", "at"}]
q = 0.1


def network():
    for link in LINKS:
        qml.RY(2 * np.arcsin(np.sqrt(q)), link)


def is_cut(bits):
    down = {link for link, bit in zip(LINKS, bits, strict=True) if bit}
    return all(path & down for path in PATHS)


cuts = [bits for bits in product((0, 1), repeat=5) if is_cut(bits)]
oracle = qlearn.Oracle(network, good=cuts, wires=LINKS)

truth = 2 * q**2 + 2 * q**3 - 5 * q**4 + 2 * q**5  # this small network has a closed form
print(qml.draw(network, wire_order=LINKS)())
print(f"\n{len(cuts)} outcomes are cuts, and their total probability is {truth:.5f}.")

# %% [markdown]
# An *oracle* is a circuit $A$ together with a set of *good* outcomes, which are the ones that we
# count. Its *mean* $\mu$ is the chance of a good outcome. We measure cost in *queries*, where a
# query is one use of $A$ or of its inverse $A^\dagger$ in one shot.
#
# ## What counting costs
#
# The share of good outcomes in $N$ plain runs has the standard deviation $\sqrt{\mu(1 - \mu)/N}$.
# An error of $\varepsilon$ therefore takes of the order of $1/\varepsilon^2$ queries.
#
# ## Grover steps magnify the angle
#
# Write $\mu = \sin^2\theta$, and split the circuit's state into its good and its bad part:
#
# $$A|0\rangle = \sin\theta\,|\text{good}\rangle + \cos\theta\,|\text{bad}\rangle.$$
#
# This is a unit vector in a plane, at the angle $\theta$ to $|\text{bad}\rangle$. Two operations
# keep the state in that plane.
#
# 1. $Z_\text{good}$ flips the sign of the good outcomes. It reflects the state in
#    $|\text{bad}\rangle$, and so takes an angle $\alpha$ to $-\alpha$.
# 2. $A\,(2|0\rangle\langle0| - I)\,A^\dagger$ reflects the state in $A|0\rangle$, and so takes
#    $-\alpha$ to $2\theta + \alpha$.
#
# Together they are a *Grover step* $Q$, which costs two queries and turns the state by $2\theta$
# [1]. After $k$ steps the shot has used $n = 2k + 1$ queries, the angle is $n\theta$, and
#
# $$P(\text{good}) = \sin^2(n\theta).$$
#
# Here is the circuit with two steps, and a check of the formula on a simulator.

# %%
qml.draw_mpl(oracle.qnode("default.qubit", steps=2), style="pennylane")()
plt.show()

# %%
steps = np.arange(16)
is_good = np.array([is_cut(bits) for bits in product((0, 1), repeat=5)])
chances = [oracle.qnode("default.qubit", steps=k)()[is_good].sum() for k in steps]

theta, n = np.arcsin(np.sqrt(truth)), np.linspace(0, 31, 300)
_, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
ax.plot(n, np.sin(n * theta) ** 2, label="sin²(nθ)")
ax.plot(n, np.sin(n * 1.05 * theta) ** 2, "--", label="if θ were 5% larger")
ax.plot(2 * steps + 1, chances, "ko", label="the circuit")
ax.set(xlabel="queries in one shot, n", ylabel="chance of a good outcome")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# At $n = 1$ the two curves can hardly be told apart, and by $n = 27$ they are far from each other.
# A change in $\theta$ moves the outcome $n$ times as much, so one deep shot says as much about
# $\theta$ as $n^2$ plain runs, for the price of $n$. With $n$ near $1/\varepsilon$, a few shots are
# enough, and the cost is of the order of $1/\varepsilon$.
#
# ## Reading the angle in one shot
#
# There is a catch: $\sin^2(n\theta)$ rises and falls, so many angles give the same outcome at any
# one depth. What tells them apart is the *frequency* of the wave. As a rotation by $2\theta$, $Q$
# has the eigenvalues $e^{\pm 2i\theta}$, so quantum phase estimation of $Q$ reads $\theta$ into a
# register of extra qubits.
#
# The textbook circuit starts that register in an even superposition. Its sharp edges leak
# probability into far-off readings, so it must be repeated and a median taken. qlearn's default
# tapers the edges with a smooth *window* [2]. Here are two shots of the same cost, and the chance
# that each misses $\theta$ by more than $\pi/128$, the spacing of the textbook's readings.

# %%
miss = np.pi / 128
shots = {"textbook": qlearn.Qpe(bits=7), "tapered": qlearn.Tapered(size=254, half_width=miss)}
angles = np.linspace(0.11, 0.19, 200)
_, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
for name, shot in shots.items():
    readings = shot.angle(np.arange(2**shot.extra_wires))
    chances = [shot.law(angle)[abs(readings - angle) > miss].sum() for angle in angles]
    colour = qlearn.plots.method_colour("qpe" if name == "textbook" else name)
    ax.semilogy(angles, chances, color=colour, label=f"{name}, {shot.queries} queries")
ax.set(xlabel="the true θ", ylabel="chance of a miss", ylim=(1e-6, 1))
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# The textbook circuit is exact when $\theta$ happens to be one of its readings, and misses almost
# one time in five halfway between two. The window is reliable at every angle.
#
# ## One call
#
# `"tapered"` chooses the size of the window, runs the circuit and turns the reading into an
# interval. The interval holds the mean with probability $1 - \delta$, whatever the mean is.

# %%
result = qlearn.estimate(oracle, epsilon=0.002, method="tapered", device="lightning.qubit", seed=1)
print(f"The true value is {truth:.5f}.")
print(result)

# %% [markdown]
# The interval is narrower than the $\pm 0.002$ that we asked for. The circuit bounds the error in
# $\theta$, and near $\mu = 0$ a change in $\theta$ moves $\mu = \sin^2\theta$ only a little.
#
# To use another simulator or hardware, change `device`. On one that may be noisy, the default
# falls back to plain runs, because noise would bend the deep shots.
#
# ## What each method pays
#
# The device `"exact"` draws outcomes from their known probabilities without running circuits, which
# suits a comparison. `"shallow"` needs no extra qubits: it uses only the circuits of the first
# plot, and raises their depth as it learns where $\theta$ is.

# %%
epsilons = [0.01, 0.003, 0.001, 0.0003, 0.0001]
methods = {"classical": "plain runs", "qpe": "textbook", "tapered": "tapered", "shallow": "shallow"}
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for (method, label), marker in zip(methods.items(), "os^v", strict=True):
    runs = [qlearn.estimate(oracle, e, method=method, device="exact", seed=1) for e in epsilons]
    colour = qlearn.plots.method_colour(method)
    ax.loglog(epsilons, [run.queries for run in runs], marker=marker, color=colour, label=label)
ax.set(xlabel="precision ε", ylabel="queries")
ax.invert_xaxis()
ax.legend(frameon=False)
plt.show()

# %% [markdown]
# The line for plain runs is twice as steep as the others. The textbook and the tapered estimator
# fix their shots in advance, so they pay for the hardest mean, which is ½. `"shallow"` and the
# plain runs adapt as they go, and so gain from our mean being small.
#
# ## The price of an option
#
# A mean need not be a chance. A *call option* pays $\max(S - K, 0)$, where $S$ is a share's price
# in a year and $K$ is fixed today. With no interest, its fair price is the mean of that payoff.
# In the model of Black and Scholes, $S = S_0\,e^{vz - v^2/2}$ for a standard normal $z$ and a
# volatility $v$.
#
# The circuit puts $z$ on a grid of 128 points, in seven qubits. The first qubit chooses a half of
# the grid. Each later one chooses a half of what is left, by a rotation that depends on the qubits
# before it. The oracle's *reward* is the payoff of each reading.

# %%
QUBITS, SPOT, STRIKE, VOLATILITY = 7, 100, 110, 0.5


def option(reach):
    """The oracle, for a grid of z from −reach to reach."""
    z = np.linspace(-reach, reach, 2**QUBITS)
    payoffs = np.maximum(SPOT * np.exp(VOLATILITY * z - VOLATILITY**2 / 2) - STRIKE, 0)

    def prepare():
        for wire in range(QUBITS):
            left, right = norm.pdf(z).reshape(2**wire, 2, -1).sum(axis=2).T
            turns = 2 * np.arctan2(np.sqrt(right), np.sqrt(left))
            if wire == 0:
                qml.RY(turns[0], 0)
            else:
                qml.SelectPauliRot(turns, range(wire), wire, rot_axis="Y")

    return qlearn.Oracle(prepare, reward=lambda bits: payoffs.reshape([2] * QUBITS)[bits])


call = option(reach=7)
d = np.log(SPOT / STRIKE) / VOLATILITY + VOLATILITY / 2
formula = SPOT * norm.cdf(d) - STRIKE * norm.cdf(d - VOLATILITY)
print(f"The formula gives {formula:.2f}, and a payoff can reach {call.reward_range[1]:,.0f}.")
print(qlearn.estimate(call, epsilon=0.25, seed=1))

# %% [markdown]
# Grover steps need a chance of success. So qlearn adds a qubit that reads 1 with the chance
# payoff / greatest payoff, and an error in that chance is then multiplied by the payoff's whole
# range. That range is set by the grid's last point, which practically never comes up.
#
# The default, `"bands"`, avoids this. It takes a few plain runs, and cuts the payoff into *bands*,
# such as the part up to 200 and the part above. Each band is an oracle of its own. The lower one
# has a small range. The upper one almost never succeeds, and near a chance of 0 an error in
# $\theta$ hardly moves the mean. It is still measured, so the interval holds even if the plain runs
# have missed a rare, huge payoff.
#
# A wider grid has a far larger range, and nearly the same mean and variance:

# %%
oracles = [option(reach) for reach in (4, 6, 8, 10)]
ranges = [each.reward_range[1] for each in oracles]
methods = {"classical": "plain runs", "tapered": "tapered, on the whole range", "bands": "bands"}
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for (method, label), marker in zip(methods.items(), "o^D", strict=True):
    runs = [
        [qlearn.estimate(each, 0.25, method=method, device="exact", seed=s) for s in range(5)]
        for each in oracles
    ]
    queries = [np.mean([run.queries for run in row]) for row in runs]
    ax.loglog(ranges, queries, marker=marker, color=qlearn.plots.method_colour(method), label=label)
ax.set(xlabel="greatest payoff", ylabel="queries for ±0.25")
ax.legend(frameon=False)
plt.show()

# %% [markdown]
# On the whole range, most of the quantum saving is gone by the widest grid. With bands it stays.
# These are counts of queries. This circuit has a rotation for each point of the grid, so preparing
# it is as much work as adding up the payoffs. A real saving needs a shorter circuit [3].
#
# ## Conclusion
#
# A Grover step turns the state by a fixed angle, so depth magnifies the quantity that we want.
# That lowers the cost of an estimate from $1/\varepsilon^2$ to $1/\varepsilon$ queries. The price
# is a circuit that is about $1/\varepsilon$ times deeper, which needs a device with little noise.
# For a reward, bands make that cost follow its standard deviation, and not its range.
#
# The [next tutorial](02_the_best_arm_paper.py) uses such estimates to choose among several
# circuits. The guide shows how to [make an oracle](../docs/guide/oracles.md) of your own circuit
# and how to [choose an estimator](../docs/guide/estimation.md), and the theory
# [proves the interval's confidence](../docs/theory/estimation.md).
#
# ## References
#
# 1. G. Brassard, P. Høyer, M. Mosca and A. Tapp, "Quantum Amplitude Amplification and Estimation",
#    arXiv:quant-ph/0005055.
# 2. D. Patel, S. J. S. Tan, Y. Subaşı and A. T. Sornborger, "Optimal Coherent Quantum Phase
#    Estimation via Tapering", arXiv:2403.18927.
# 3. S. Herbert, "The Problem with Grover-Rudolph State Preparation for Quantum Monte-Carlo
#    Integration", arXiv:2101.02240.
