# %% [markdown]
# # Training the phases of amplitude amplification
#
# If all we know of a circuit's chance of success is that it lies in a range, how rarely can
# amplitude amplification of a given depth fail? Grover's version must be told that chance, $p$, and
# overshoots if it is larger. Yet $p$ is often the very thing that is hard to compute.
#
# We derive the form of the answer, train the phases by gradient descent, and use them to prepare
# thermal states of a magnet.
#
# ## A circuit that succeeds sometimes
#
# Four spins on a ring have the energy $E$, which is 2 for each pair of neighbours that disagree. At
# the inverse temperature $\beta$, a configuration has the Boltzmann probability $e^{-\beta E}/Z$.
# To sample from that, we put the spins in an even superposition, and turn a flag qubit so that it
# reads 1 with probability $e^{-\beta E}$. A circuit with such a notion of success is an *oracle*.

# %%
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn
from qlearn import phase

SPINS, FLAG = [0, 1, 2, 3], 4

configurations = np.array(list(itertools.product([0, 1], repeat=len(SPINS))))
energies = 2 * (configurations != np.roll(configurations, 1, axis=1)).sum(axis=1)


def thermal(beta):
    def circuit():
        for spin in SPINS:
            qml.Hadamard(spin)
        turns = 2 * np.arcsin(np.exp(-beta * energies / 2))
        qml.SelectPauliRot(turns, SPINS, FLAG, rot_axis="Y")

    return qlearn.Oracle(circuit, flag=FLAG)


for beta in (0.4, 3.0):
    print(f"β = {beta}: p = {thermal(beta).qnode()()[1]:.3f}")

# %% [markdown]
# The flag reads 1 with probability $p = Z/16$, and the partition function $Z$ is what we could not
# compute for a large magnet. But for every $\beta$ above 0.4, $p$ is between 1/8 and 0.3. We want
# one *schedule* of phases that serves this whole *band*.
#
# ## Two phases for each step
#
# The oracle $A$ prepares $|\Psi_0\rangle = \sqrt{p}\,|\text{good}\rangle +
# \sqrt{1 - p}\,|\text{bad}\rangle$. One step of amplification [1] is
#
# $$G = -U(\varphi_2, \Psi_0)\,U(\varphi_1, \text{good}), \qquad
# U(\varphi, \psi) = I + (e^{i\varphi} - 1)\,|\psi\rangle\langle\psi| .$$
#
# The factor that acts first is a phase on the flag. The other is $A^\dagger$, a phase on
# $|0 \dots 0\rangle$, and $A$. Both only rescale the good and the bad part of $|\Psi_0\rangle$, so
# call their factors $g$ and $b$, which start at 1. The state's overlap with $|\Psi_0\rangle$ is
# $pg + (1 - p)b$. Up to a sign, a step therefore sets $g \leftarrow e^{i\varphi_1} g$, and then
# adds
#
# $$(e^{i\varphi_2} - 1)\,\bigl(pg + (1 - p)b\bigr)$$
#
# to both. Nothing of the oracle is left but $p$. After $n$ steps the circuit succeeds with
# probability $p\,|g|^2$, a polynomial in $p$ that the $2n$ phases shape. `phase.success` computes
# it.

# %%
BAND, STEPS = (0.125, 0.3), 3


@qml.qnode(qml.device("default.qubit"))
def amplified(phases, beta):
    qlearn.templates.AmplitudeAmplification(thermal(beta), phases)
    return qml.probs(wires=[FLAG, *SPINS])


# The magnet's oracle has dozens of gates, so we draw one step around an oracle that is one RY.
coin = qlearn.Oracle.bernoulli(0.2)
print(qml.draw(qlearn.templates.AmplitudeAmplification(coin, [[2.0, 1.0]]).decomposition)())

# %% [markdown]
# Two schedules are known. Grover's has every phase equal to $\pi$. The fixed-point schedule of
# Yoder, Low and Chuang is the best there is if $p$ may be anywhere above 1/8. But it spends some of
# its freedom on values above 0.3, which our magnet never has.
#
# ## Training
#
# `phase.success` is differentiable in Autograd, which comes with PennyLane, and likewise in JAX and
# Torch. We start near the fixed-point schedule, and let Adam lower a soft maximum of the logarithm
# of the failure over the band: the sum of its 30th powers is ruled by its largest term.

# %%
fixed_point = phase.fixed_point_schedule(STEPS, BAND[0])
grid = np.linspace(*BAND, 50)


def soft_worst(phases):
    failures = 1 - phase.success(phases, grid)
    return qml.math.log(qml.math.sum(failures**30))


start = fixed_point + np.random.default_rng(1).normal(0, 0.3, fixed_point.shape)
phases, adam = qml.numpy.array(start, requires_grad=True), qml.AdamOptimizer(0.05)
for _ in range(500):
    phases = adam.step(soft_worst, phases)
    adam.stepsize *= 0.99

schedules = {"Grover, 1 step": phase.grover_schedule(1), "fixed-point": fixed_point}
qlearn.plots.schedule_failures(schedules | {"trained": phases}, BAND)
plt.show()

# %% [markdown]
# The trained schedule gives up the right of the plot, and is far better inside the band.
# `learn_schedule` does the same training in one call, from a dozen starts.

# %%
learned = phase.learn_schedule(STEPS, band=BAND, seed=1)
print(learned)

# %% [markdown]
# The good and the bad state are the poles of a Bloch sphere. $\varphi_1$ turns the state about the
# poles, and $\varphi_2$ about the axis through $|\Psi_0\rangle$. From both ends of the band, the
# same six turns lead close to success.

# %%
figure = plt.figure(figsize=(10, 5.5), layout="constrained")
for place, end in enumerate(BAND, start=1):
    qlearn.plots.bloch_path(learned.phases, end, figure.add_subplot(1, 2, place, projection="3d"))
plt.show()

# %% [markdown]
# ## On the magnet
#
# Amplification multiplies all good amplitudes by the same $g$, so the spins should keep their
# Boltzmann distribution. We check that, and the failures, on the five-qubit circuit.

# %%
for beta in (0.4, 0.7, 3.0):
    failed, succeeded = amplified(np.array(phases), beta).reshape(2, -1)
    boltzmann = np.exp(-beta * energies) / np.exp(-beta * energies).sum()
    distance = np.abs(succeeded / succeeded.sum() - boltzmann).sum() / 2
    print(f"β = {beta}: fails {failed.sum():.2%}, distance from Boltzmann {distance:.0e}")

# %% [markdown]
# ## When the device's phases are off
#
# The closed form knows nothing of a device. Here is one whose phase gates turn 5% too far. Given a
# `device`, `learn_schedule` goes on from the ideal schedule with the values and parameter-shift
# gradients of circuits. Its default oracle is one qubit; `oracle=` takes yours.


# %%
def overshoot(gate, **_):
    qml.PhaseShift(0.05 * gate.data[0], gate.wires)


noise = qml.NoiseModel({qml.noise.op_eq(qml.PhaseShift): overshoot})
miscalibrated = qml.add_noise(qml.device("default.qubit", seed=1), noise)
tuned = phase.learn_schedule(STEPS, BAND, seed=1, device=miscalibrated, shots=10_000, rounds=3)
print(tuned)
tuned.plot()
plt.show()

# %% [markdown]
# ## Conclusion
#
# Whatever the oracle, $n$ steps turn $p$ into a polynomial. An upper bound on $p$ frees phases that
# the fixed-point schedule must spend elsewhere, and gradient descent finds how to use them. The
# price is poor results outside the band, so choose one that is sure to hold $p$. Because the
# circuit is differentiable too, training can also absorb a device's coherent errors.
#
# [The guide](../docs/guide/phases.md) has priors in place of bands, and the template as a Torch
# layer. [The theory](../docs/theory/phases.md) shows how to bound what any schedule can reach.
#
# ## References
#
# 1. B. Cho, Y. Xiao, P. Hui and D. Dong, "Quantum Bandit With Amplitude Amplification Exploration
#    in an Adversarial Environment", IEEE Transactions on Knowledge and Data Engineering (2023),
#    doi:10.1109/TKDE.2023.3279207.
