# %% [markdown]
# # Noise
#
# Grover steps turn a small difference between two circuits into a large one. Noise wears the
# signal away with every step, and a method that ignores this is not slow but confidently wrong.
# The argument `noise` says what qlearn may assume.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

DEVICE = "noisy.mixed"  # default.mixed with 0.1% gate error and 1% readout error


def circuit(turn):
    qml.RY(turn, 0)
    qml.CNOT([0, 1])
    qml.RY(0.4, 1)


def oracle(turn):
    return qlearn.Oracle(lambda: circuit(turn), good=["11"])


print(qml.draw(circuit)(1.2))

# %% [markdown]
# ## Fringes fade
#
# On an ideal device, a shot of n queries succeeds with probability sin²(nθ). Here the fringes
# shrink towards ¼, which is the share of outcomes that count as a success.

# %%
steps = np.arange(0, 21)
ideal = [oracle(1.2).qnode("default.qubit", step)()[0b11] for step in steps]
noisy = [oracle(1.2).qnode(DEVICE, step, shots=1000)()[0b11] for step in steps]

figure, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.plot(2 * steps + 1, ideal, "o:", color="0.6", label="ideal")
axes.plot(2 * steps + 1, noisy, "o-", label=DEVICE)
axes.axhline(0.25, color="black", linewidth=0.8)
axes.set(xlabel="Queries in one shot", ylabel="Chance of success")
figure.legend(loc="outside upper center", ncols=2)
plt.show()

# %% [markdown]
# ## The default assumes nothing
#
# On a device that is not known to be ideal, qlearn makes only plain runs. It ranks the chance that
# one run succeeds on that device, noise and all, and the result says what its guarantee rests on.

# %%
arms = {"gentle": oracle(1.0), "firm": oracle(1.4)}
print(qlearn.best_arm(arms, device=DEVICE, seed=1))

# %% [markdown]
# ## Depth where it pays
#
# With `noise="decay"`, qlearn learns how fast the fringes fade and how good the readout is. It
# begins with plain runs, and stays deep only where the gap is small and the noise smaller still.
# These two arms are far apart and the device is noisy, so there is nothing to gain.

# %%
print(qlearn.best_arm(arms, device=DEVICE, noise="decay", seed=1))

# %% [markdown]
# The saving comes with close arms on a quiet device. The exact backend is the quietest of all,
# and the method is not told so.

# %%
for noise in "any", "decay", "none":
    result = qlearn.best_arm([0.30, 0.31], device="exact", noise=noise, seed=1)
    print(f"{noise:>5}: arm {result.arm} by {result.method}, {result.queries:,} queries")

# %% [markdown]
# If the deep shots contradict the model or do not pay, `decay` sets them aside, finishes with
# plain runs and says so in `result.notes`. docs/noise.md states the model, and what it cannot
# cover.
