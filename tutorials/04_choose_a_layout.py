# %% [markdown]
# # Choose a layout, and see the bill
#
# Which qubits of a 156-qubit processor should your circuit run on, and what does it cost to know?
#
# The qubits of one chip differ widely in their errors, and the errors move between calibrations.
# The sure way to choose among a few *layouts* is to run the circuit on each. This tutorial does so
# on a local model of IBM's Marrakesh, priced as the real machine [2], and needs no account.
#
# The model comes with the extra `ibm`, or with `qiskit`. Without either, the parts that use it are
# skipped, and five coins take the place of the layouts in the race and on the bill.

# %%
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from qiskit import QuantumCircuit, transpile
from scipy.stats import norm

import qlearn

DEVICE = "fake.marrakesh"  # "ibm.hardware" is the real machine, and charges your account
HAS_MODEL = bool(find_spec("qiskit_ibm_runtime") and find_spec("qiskit_aer"))

# %% [markdown]
# ## A circuit with a known answer
#
# To score a layout we need a circuit whose right answer we know. The Bernstein–Vazirani circuit
# finds a hidden bit string $s$ with one use of the function $x \mapsto s \cdot x$. Without noise it
# returns $s$ every time, so its chance of doing so measures the qubits that it ran on. We hide 111.

# %%
circuit = QuantumCircuit(4, 3)
circuit.x(3)
circuit.h(range(4))
circuit.cx([0, 1, 2], 3)
circuit.h(range(3))
circuit.measure(range(3), range(3))
print(circuit.draw("text"))

# %% [markdown]
# ## Five layouts
#
# Qubit 3 of the circuit meets each of the others, so a good layout is a star: a physical qubit with
# three neighbours. Marrakesh has dozens. We take five, and transpile the circuit for each. qlearn
# sends a transpiled circuit exactly as it is, on its own physical qubits.

# %%
if HAS_MODEL:
    from qiskit_ibm_runtime.fake_provider import FakeMarrakesh

    backend = FakeMarrakesh()
    neighbours = backend.coupling_map.neighbors
    centres = [qubit for qubit in range(backend.num_qubits) if len(neighbours(qubit)) == 3]
    layouts = {f"around {qubit}": [*sorted(neighbours(qubit)), qubit] for qubit in centres[::10]}
    placed = {
        name: transpile(circuit, backend, initial_layout=layout, seed_transpiler=1)
        for name, layout in layouts.items()
    }
    arms = {name: qlearn.Oracle(each, good="111") for name, each in placed.items()}
    machine = {"device": DEVICE}
    print(f"{len(centres)} stars, of which we compare:", ", ".join(arms))
else:
    print('Skipped: the model of Marrakesh needs pip install ".[ibm]". Coins stand in for it.')
    arms = {"coin A": 0.93, "coin B": 0.97, "coin C": 0.88, "coin D": 0.96, "coin E": 0.94}
    prices = qlearn.Tariff(job=3.2, shot=0.00041, unit="USD")
    machine = {"device": "exact", "noise": "any", "tariff": prices}

# %% [markdown]
# ## What a job costs
#
# IBM bills the time that a job holds the processor: about 2 seconds for the job itself, and for
# each shot a pause of 250 µs and the circuit's own time, here 6 µs. At 96 dollars a minute, a run
# of $J$ jobs and $N$ shots in all costs
#
# $$C = 3.2\,J + 0.00041\,N$$
#
# dollars. The fee for one job would buy $3.2 / 0.00041 \approx 7{,}800$ shots. Two habits are
# therefore dear.
#
# - **Many small jobs.** A bandit algorithm that looks after every few shots wastes none of them,
#   and pays the fee at every look.
# - **One job that is sure to be large enough.** Two means near $p$ that differ by $\Delta$ are told
#   apart at $z$ standard errors by $2 z^2 p (1 - p) / \Delta^2$ shots of each. You do not know
#   $\Delta$ beforehand, so you must buy these for every layout, for the smallest $\Delta$ that
#   matters to you.
#
# qlearn takes the way between. Each round is one job that holds all layouts still in the race [1],
# and is large enough to be worth its fee. A layout that is clearly behind gets no more shots.
# Layouts are compared only on shots of the same job, so it does no harm if the whole machine gets
# better or worse between jobs. [Comparing arms within jobs](../docs/theory/paired.md) has the
# proof.
#
# ## The race
#
# We accept a 5% chance of a wrong answer, and count layouts within half a percentage point as
# equally good. `max_cost` is a hard limit on the bill. The journal records each job as it leaves
# and as it returns; on a paid device there is always one, even if you name none.

# %%
folder = tempfile.TemporaryDirectory()
settings = {
    "delta": 0.05,
    "tolerance": 0.005,
    "max_cost": 100,
    "seed": 1,
    "journal": Path(folder.name, "layouts.jsonl"),
    **machine,
}
result = qlearn.best_arm(arms, **settings)
print(result)

# %% [markdown]
# The bill can be checked by hand, and `physical_qubits` confirms where the winner ran.

# %%
print(f"3.2 × {result.jobs} + 0.00041 × {result.shots:,} ≈ {result.cost:.2f} {result.unit}")
if HAS_MODEL:
    print(f"{result.arm} ran on the qubits {result.physical_qubits[result.arm]}")

# %% [markdown]
# ## Never pay twice
#
# A job can wait in a provider's queue for hours, and your laptop may not. Repeat the call, and it
# reads the journal in place of running anything again. On the real machine it also collects a job
# that was sent and not yet read.

# %%
again = qlearn.best_arm(arms, **settings)
print(f"{again.replayed_queries:,} of {again.queries:,} shots came from the journal.")
folder.cleanup()

# %% [markdown]
# ## What would the two habits have cost?
#
# For the small jobs, we run the same race with a tariff in which only shots count, and then apply
# IBM's prices. It runs on coins with the means that we have just measured, which takes no circuits.
# For the single job, we use the formula above with $\Delta$ equal to our tolerance, and with $z$
# set so that the best layout loses to any of its four rivals with a chance of 5% at most.


# %%
def bill(jobs, shots):
    return 3.2 * jobs, 0.00041 * shots


coins = {"tolerance": 0.005, "device": "exact", "noise": "any", "tariff": qlearn.Tariff(shot=1)}
thrifty = [qlearn.best_arm(result.estimates, seed=seed, **coins) for seed in range(10)]

p, z = result.estimates[result.arm], norm.isf(0.05 / (len(arms) - 1))
shots_each = 2 * z**2 * p * (1 - p) / 0.005**2

bills = {
    "many small jobs": np.mean([bill(run.jobs, run.shots) for run in thrifty], axis=0),
    "one large job": bill(1, len(arms) * shots_each),
    "qlearn": bill(result.jobs, result.shots),
}
for name, parts in bills.items():
    print(f"{name:16} {sum(parts):7.2f} USD")

fees, shots = np.transpose(list(bills.values()))
_, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
ax.barh(list(bills), fees, label="fees for jobs")
bars = ax.barh(list(bills), shots, left=fees, label="shots")
ax.bar_label(bars, [f" {total:.0f}" for total in fees + shots])
ax.set(xlabel="US dollars", xlim=(0, 1.1 * max(fees + shots)))
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# ## Does the calibration agree?
#
# A provider publishes an error rate for each gate and each readout. If the errors were independent
# and each spoilt the answer, the chance of success would be the product of $1 - \text{error}$ over
# the circuit. We put that forecast beside the measured intervals, which hold together with
# probability 95%.


# %%
def forecast(placed_circuit):
    chance = 1.0
    for step in placed_circuit.data:
        qubits = tuple(placed_circuit.find_bit(qubit).index for qubit in step.qubits)
        chance *= 1 - backend.target[step.name][qubits].error
    return chance


if HAS_MODEL:
    _, ax = plt.subplots(figsize=(7, 3), layout="constrained")
    names = list(arms)
    lower, upper = np.transpose([result.intervals[name] for name in names])
    ax.hlines(names, lower, upper, linewidth=6, label="measured")
    forecasts = [forecast(placed[name]) for name in names]
    ax.plot(forecasts, names, "k|", markersize=14, label="forecast")
    ax.set(xlabel="chance of the right answer")
    ax.margins(y=0.12)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    plt.show()
else:
    print('Skipped: the calibration of Marrakesh needs pip install ".[ibm]".')

# %% [markdown]
# ## Conclusion
#
# A few jobs picked a layout with a stated confidence, for a fraction of what either habit costs.
# Had you known the true gap beforehand, one job of just the right size would have been cheaper
# still. Not knowing it is what the further rounds pay for.
#
# On the model the forecast is close to the measurements, as it must be, because its noise is built
# from the same calibration. A real machine has also moved since it was calibrated, and has errors
# that the figures leave out, such as crosstalk. Use the forecast to make the short list, and the
# race to choose from it.
#
# To run this on the machine itself, set `DEVICE` to `"ibm.hardware"`, and take `backend` from your
# account. [Run on hardware](../docs/guide/hardware.md) covers accounts, Braket and IonQ.
#
# ## References
#
# 1. IBM Quantum, [Job limits](https://quantum.cloud.ibm.com/docs/guides/job-limits): how much one
#    job may hold.
# 2. The noise model is IBM's calibration snapshot `FakeMarrakesh`, from `qiskit-ibm-runtime`. The
#    prices are a third party's figures of January 2027, as in the profile `ibm.hardware`.
