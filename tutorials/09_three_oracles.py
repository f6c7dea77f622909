# %% [markdown]
# # Three oracles
#
# How many calls does it take to find the best of K arms, if it leads by Δ? That depends on what a
# call may do.
#
# | Oracle | One call | Calls |
# |---|---|---|
# | classical | draws one reward from one arm | K/Δ² |
# | weak quantum | runs one arm's circuit, forwards or backwards | K/Δ |
# | strong quantum | runs the arm that an index register names, even in superposition | √K/Δ |

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

DEVICE = "lightning.qubit"

# %% [markdown]
# ## A strong oracle
#
# The wires `i` and `j` hold the number of an arm, and the circuit turns `coin` by an angle that
# depends on it. It reads the index and never changes it.


# %%
def coins():
    qml.RY(1.0, "coin")
    qml.CRY(0.3, ["i", "coin"])
    qml.CRY(0.5, ["j", "coin"])


print(qml.draw(coins, wire_order=["i", "j", "coin"])())
oracle = qlearn.StrongOracle(coins, index=["i", "j"], flag="coin")

# %% [markdown]
# ## The search
#
# With the index in superposition, one run of phase estimation estimates every arm. A threshold
# marks the arms that read higher than the best one known, and amplitude amplification brings one of
# them out. When a search that is long enough finds nothing, the leader is the best.

# %%
print(qlearn.best_arm(oracle, method="strong", device=DEVICE, seed=1))

# %% [markdown]
# Strong queries are counted apart from those on single arms. An arm that never turned up in a
# search has no estimate, only a bound.
#
# With the index fixed, the same circuit is a weak oracle, and measured at once it is a classical
# one. Among four arms a search does not pay, and the default method, `"auto"`, does not try it.

# %%
models = {"classical": "top-two", "weak": "shallow", "strong": "strong"}
for name, method in (models | {"auto": "auto"}).items():
    result = qlearn.best_arm(oracle, method=method, device=DEVICE, seed=1)
    print(f"{name:10} arm {result.arm}, {result.queries:5,} queries")

# %% [markdown]
# ## Many arms
#
# Now hide one arm of mean 0.5 among others of 0.4. The exact backend draws each outcome from the
# circuit's law, so it reaches sizes that no simulator does.


# %%
def queries(count, method):
    means = np.full(count, 0.4)
    means[count // 3] = 0.5
    return qlearn.best_arm(
        qlearn.StrongOracle(means), method=method, device="exact", seed=1
    ).queries


for name, method in models.items():
    counts = [4, 16, 64, 256] + [1024, 4096, 16384] * (name == "strong")
    plt.loglog(counts, [queries(count, method) for count in counts], "o-", label=name)
plt.xlabel("arms")
plt.ylabel("queries, in one run")
plt.legend()
plt.show()

# %% [markdown]
# The strong oracle's line has half the slope, and crosses the weak one below a hundred arms.
#
# That holds if one call really serves all arms, as it does when they share one circuit and the
# index sets its parameters. A strong oracle that is put together from K separate circuits runs all
# of them in each call, and `result.uses_per_oracle` counts that.
