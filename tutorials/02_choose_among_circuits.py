# %% [markdown]
# # Choosing among your own circuits
#
# You have several circuits for one job. Estimating each of them finely wastes calls on those that
# are plainly worse. `best_arm` spends its queries where the race is close, and stops as soon as it
# can name a winner with the confidence that you asked for.

# %%
from functools import partial

import matplotlib.pyplot as plt
import pennylane as qml

import qlearn

DEVICE = "lightning.qubit"

# %% [markdown]
# ## The candidates
#
# Each is one layer of QAOA for the maximum cut of a square. The two best cuts colour the corners
# alternately, so those outcomes count as success.

# %%
SQUARE = [(0, 1), (1, 2), (2, 3), (3, 0)]


def qaoa(cost_angle, mixer_angle):
    for wire in range(4):
        qml.Hadamard(wire)
    for edge in SQUARE:
        qml.IsingZZ(-cost_angle, edge)
    for wire in range(4):
        qml.RX(mixer_angle, wire)


angles = {"timid": (0.3, 0.3), "even": (0.8, 0.8), "cost": (1.2, 0.6), "mixer": (0.6, 1.1)}
arms = {
    name: qlearn.Oracle(partial(qaoa, *pair), good=["0101", "1010"])
    for name, pair in angles.items()
}
print(qml.draw(arms["even"].qnode(DEVICE), decimals=1)())

# %% [markdown]
# ## The race
#
# `separated` means that the winner is the best circuit, with probability 1 − δ. Notice how few
# queries the clear loser was given.

# %%
result = qlearn.best_arm(arms, delta=0.05, device=DEVICE, seed=1)
print(result)
result.plot()
plt.show()

# %% [markdown]
# The strongest method that only runs the circuits and counts is `top-two`.

# %%
classical = qlearn.best_arm(arms, delta=0.05, method="top-two", device="exact", seed=1)
print(f"{result.queries:,} queries against {classical.queries:,}")

# %% [markdown]
# ## Ties and budgets
#
# No number of queries can part two equal circuits. A `tolerance` says how close is close enough,
# and a `budget` caps the cost. The status tells you which of them ended the run.

# %%
twins = {"one": arms["even"], "other": arms["even"], "timid": arms["timid"]}
print(qlearn.best_arm(twins, tolerance=0.05, device=DEVICE, seed=1).verdict())
print(qlearn.best_arm(twins, budget=200, device=DEVICE, seed=1).verdict())

# %% [markdown]
# ## Rewards in place of success
#
# To rank by the expected size of the cut, give each outcome a value. `top_arms` picks several.

# %%
cut = qml.sum(*(0.5 * (qml.I(a) - qml.Z(a) @ qml.Z(b)) for a, b in SQUARE))
by_cut = {name: qlearn.Oracle(partial(qaoa, *pair), reward=cut) for name, pair in angles.items()}
print(qlearn.top_arms(by_cut, m=2, tolerance=0.1, device=DEVICE, seed=1))
