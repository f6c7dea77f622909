# %% [markdown]
# # Regret with quantum oracles
#
# Suppose that every call to an arm is a round that counts: you earn that arm's mean. *Regret* is
# what you lose against always calling the best arm.
#
# To tell that an arm trails by Δ, a classical learner calls it about 1/Δ² times and loses Δ each
# time, so the arm costs 1/Δ. Amplitude estimation needs about 1/Δ calls, so the cost no longer
# depends on the gap. That is the idea of Quantum UCB, by Wan, Zhang, Li, Zhang and Sun.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

DEVICE = "lightning.qubit"

# %% [markdown]
# ## One stage
#
# Quantum UCB picks the arm with the highest upper bound, and halves that arm's interval with one
# shot of tapered phase estimation. Each use of the arm's circuit or its inverse is a round. Here is
# a very short stage, of five rounds: count the gates `RY`.

# %%
arms = {"old": qlearn.Oracle.bernoulli(0.50), "new": qlearn.Oracle.bernoulli(0.52)}
shot = qlearn.Tapered(size=4, half_width=0.6)
stage = qlearn.templates.TaperedAmplitudeEstimation(arms["old"], ["a", "b"], shot)
print(qml.draw(stage.decomposition, decimals=None, show_matrices=False, max_length=120)())

# %% [markdown]
# ## Playing
#
# The learner sees outcomes only. `play` scores it afterwards, from the true means.

# %%
print(qlearn.play(arms, horizon=20_000, method="q-ucb", device=DEVICE, seed=1))

# %% [markdown]
# ## Beside the classical learners
#
# For longer runs we use the exact backend, which draws each outcome from the circuit's law. Once
# Quantum UCB has told the arms apart, its regret stops growing.

# %%
ax = None
for method in "ucb1", "kl-ucb", "thompson", "q-ucb":
    ax = qlearn.play(arms, 200_000, method, device="exact", seed=1).plot(ax)
plt.show()

# %% [markdown]
# ## Where the classical learner wins
#
# A stage gives nothing until it ends, and it must be all but sure to be right. At a wide gap, a few
# plain samples settle the matter for less.


# %%
def mean_regret(gap, method):
    means = [0.5 - gap / 2, 0.5 + gap / 2]
    return np.mean([qlearn.play(means, 20_000, method, "exact", seed=n).total for n in range(5)])


for gap in 0.02, 0.6:
    quantum, classical = mean_regret(gap, "q-ucb"), mean_regret(gap, "thompson")
    print(f"gap {gap:4}: Quantum UCB {quantum:5.1f}, Thompson sampling {classical:5.1f}")
