# %% [markdown]
# # Swapping the device
#
# Everything so far ran on a simulator. One argument moves it to another plugin or to hardware. What
# changes is that shots cost money, jobs can fail, and deep circuits may not survive. This tutorial
# rehearses each of those on local simulators.

# %%
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pennylane as qml

import qlearn

# Try "qiskit.aer", "cirq.simulator" or "fake.manila". `qlearn devices` lists them all.
DEVICE = "default.mixed"


def entangle(angle):
    qml.RY(angle, 0)
    qml.CNOT([0, 1])


arms = {f"angle {a}": qlearn.Oracle(partial(entangle, a), good=["11"]) for a in (1.0, 1.5, 2.0)}
print(qml.draw(arms["angle 1.0"].qnode(DEVICE, steps=1, shots=10))())

# %% [markdown]
# ## Check the device first
#
# Plugins differ in bit order and seeding, and noise limits depth. `check_device` runs circuits
# with known answers. Its budget here ends the test of depth early.

# %%
checks = {name: qlearn.check_device(name, budget=25000, seed=1) for name in (DEVICE, "noisy.mixed")}
print(checks[DEVICE])

_, ax = plt.subplots(layout="constrained")
for name, check in checks.items():
    ax.plot(list(check.contrast), list(check.contrast.values()), "o-", label=name)
ax.set(xlabel="queries in one shot", ylabel="share of the signal left", ylim=(0, 1.05))
ax.legend()
plt.show()

# %% [markdown]
# ## See the bill before you pay it
#
# A dry run opens no device. Tell it the smallest gap that you care about.

# %%
print(qlearn.dry_run(arms, gap=0.2, device=DEVICE, seed=1))

# %% [markdown]
# ## Never pay twice
#
# A device that is not known to be local needs a budget, and keeps a journal by default. Here we
# name the journal ourselves, and press Ctrl-C part of the way through.


# %%
def impatient(queries):
    if queries > 30:
        raise KeyboardInterrupt


with tempfile.TemporaryDirectory() as folder:
    run = partial(
        qlearn.best_arm, arms, budget=5000, device=DEVICE, seed=1, journal=Path(folder, "run.jsonl")
    )
    try:
        run(progress=impatient)
    except KeyboardInterrupt:
        print("Interrupted.")
    result = run()

print(result.verdict())
print(f"{result.replayed_queries} of {result.queries} queries came from the journal.")

# %% [markdown]
# ## On a noisy device
#
# If a device is not known to be ideal, the default uses plain runs only, and says so. The next
# tutorial shows how to win back some of the speed-up.

# %%
print(qlearn.best_arm(arms, device="noisy.mixed", seed=1))
