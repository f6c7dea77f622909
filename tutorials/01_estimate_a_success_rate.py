# %% [markdown]
# # Estimating a success rate
#
# A circuit succeeds with some probability μ. Running it and counting pins μ down to ±ε after about
# 1/ε² runs. If the circuit can also be run backwards, about 1/ε uses are enough. This tutorial
# shows where that saving comes from, and measures it.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

DEVICE = "lightning.qubit"

# %% [markdown]
# ## An oracle is a circuit and a notion of success
#
# Two biased coins are tossed, and a third qubit records whether both came up 1.


# %%
def both_heads():
    qml.RY(1.2, "first")
    qml.RY(0.9, "second")
    qml.Toffoli(["first", "second", "both"])


oracle = qlearn.Oracle(both_heads, flag="both")
true_mean = (np.sin(0.6) * np.sin(0.45)) ** 2
print(qml.draw(oracle.qnode(DEVICE, steps=2))())

# %% [markdown]
# ## Grover steps magnify the angle
#
# Write μ = sin²θ. Each Grover step uses the circuit twice, once forwards and once backwards, and
# after n uses in all the chance of success is sin²(nθ). A small change in θ now moves the outcome
# n times as much.

# %%
steps = np.arange(8)
seen = [oracle.qnode(DEVICE, steps=k, shots=200)()[1] for k in steps]
uses = np.linspace(0, 15, 200)

_, ax = plt.subplots(layout="constrained")
ax.plot(uses, np.sin(uses * np.arcsin(np.sqrt(true_mean))) ** 2, label="sin²(nθ)")
ax.plot(2 * steps + 1, seen, "o", color="black", label="200 shots")
ax.set(xlabel="queries in one shot, n", ylabel="chance of success")
ax.legend()
plt.show()

# %% [markdown]
# ## One call
#
# `estimate` reads the frequency of that wave in a single shot, with a register of extra qubits.
# A *query* is one use of the circuit or its inverse.

# %%
result = qlearn.estimate(oracle, epsilon=0.01, delta=0.05, device=DEVICE, seed=1)
print(result)
print(f"The true value is {true_mean:.4f}.")

# %% [markdown]
# ## What each method pays
#
# `device="exact"` draws outcomes from the same laws without running circuits, which suits
# comparisons. Plain runs lie on a line twice as steep as the others.

# %%
epsilons = [0.1, 0.03, 0.01, 0.003, 0.001]
_, ax = plt.subplots(layout="constrained")
for method, marker in zip(("classical", "qpe", "shallow", "tapered"), "osv^", strict=True):
    runs = [qlearn.estimate(oracle, e, method=method, device="exact", seed=1) for e in epsilons]
    ax.loglog(epsilons, [run.queries for run in runs], marker=marker, label=method)
ax.set(xlabel="precision ε", ylabel="queries")
ax.legend()
plt.show()
