# %% [markdown]
# # Choosing a network path, and choosing a backend
#
# The best-arm paper motivates its model with two choices in which the options cannot be put in
# superposition: paths through a quantum network, and computers run by different providers.

# %%
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

DEVICE = "lightning.qubit"

# %% [markdown]
# ## Which path harms a qubit least?
#
# Each link turns a passing qubit by a small unknown rotation. We send half of a Bell pair down the
# path and undo the pair at the end. Reading 00 has the path's entanglement fidelity as its
# probability. The noise is unitary, so sending the qubit back undoes it, and Grover steps apply.

# %%
rng = np.random.default_rng(5)
links = {pair: rng.normal(0, 0.2, 3) for pair in ("AB", "BD", "AC", "CD", "BC")}


def transmit(path):
    qml.Hadamard("kept")
    qml.CNOT(["kept", "sent"])
    for link in path:
        for turn, angle in zip((qml.RX, qml.RY, qml.RZ), links[link], strict=True):
            turn(angle, "sent")
    qml.CNOT(["kept", "sent"])
    qml.Hadamard("kept")


routes = {"A-B-D": ["AB", "BD"], "A-C-D": ["AC", "CD"], "A-B-C-D": ["AB", "BC", "CD"]}
paths = {name: qlearn.Oracle(partial(transmit, path), good="00") for name, path in routes.items()}
print(qml.draw(paths["A-B-D"].qnode(DEVICE), decimals=1)())

# %%
result = qlearn.best_arm(paths, device=DEVICE, seed=1)
print(result)
result.plot()
plt.show()

# %% [markdown]
# ## Which backend runs my circuit best?
#
# An oracle can carry its own device, so one circuit on three devices makes three arms. Real
# backends would be named by their profiles; these are simulators with different faults.


# %%
def ghz():
    qml.Hadamard(0)
    qml.CNOT([0, 1])
    qml.CNOT([1, 2])


def faulty(channel, strength, position):
    return qml.noise.insert(qml.device("default.mixed"), channel, strength, position=position)


backends = {
    "noisy gates": faulty(qml.DepolarizingChannel, 0.05, "all"),
    "poor readout": faulty(qml.BitFlip, 0.08, "end"),
    "short-lived qubits": faulty(qml.AmplitudeDamping, 0.02, "all"),
}
arms = {name: qlearn.Oracle(ghz, good=["000", "111"], device=it) for name, it in backends.items()}

# %% [markdown]
# Here the noise is the very thing being compared, and it is not unitary. So qlearn uses plain runs,
# and ranks the chance that one run succeeds on each backend.

# %%
result = qlearn.best_arm(arms, seed=1)
print(result)
result.plot()
plt.show()
