# %% [markdown]
# # The noiseless mean
#
# Can a noisy device tell you what your circuit would do without noise?
#
# Counting successes cannot, because every shot has the same bias. This tutorial shows that deep
# circuits can, although they are far noisier. Noise changes the height of their oscillations and
# leaves the frequency, which is all that we need. It builds on
# [Estimate a mean](01_estimate_a_mean.py).

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

DEVICE = "noisy.mixed"  # 0.1% error on each wire after each gate, and 1% readout error

# %% [markdown]
# ## The problem
#
# A variational circuit should prepare the Bell state $(|00\rangle + |11\rangle)/\sqrt2$. We want
# its fidelity, to judge the parameters and not the device. The circuit below prepares the state and
# then undoes the Bell state's own preparation, so the fidelity is the chance of reading `00`.


# %%
def overlap(angles, layers=1):
    for _ in range(layers):
        qml.RY(angles[0] / layers, 0)
        qml.CNOT([0, 1])
        qml.CNOT([0, 1])
    qml.CNOT([0, 1])
    qml.RY(angles[1], 1)
    qml.CNOT([0, 1])
    qml.Hadamard(0)


def oracle(angles, layers=1):
    return qlearn.Oracle(lambda: overlap(angles, layers), good="00")


def fidelity(angles):
    return abs(qml.matrix(overlap, wire_order=[0, 1])(angles)[0, 0]) ** 2


angles = [1.1, 0.4]
print(qml.draw(overlap)(angles))
print(f"\nFidelity: {fidelity(angles):.4f}")

# %% [markdown]
# The first two CNOTs cancel. They stand for the gates that routing adds on hardware, which change
# nothing but the noise. Plain runs give a narrow interval around the wrong number.

# %%
plain = qlearn.estimate(oracle(angles), epsilon=0.005, device=DEVICE, seed=1)
print(plain)

# %% [markdown]
# ## The idea
#
# Write the fidelity as $\sin^2\theta$. A shot that runs the circuit $n$ times, forwards and
# backwards with a reflection between, succeeds with chance $\sin^2 n\theta$.
#
# Now let each pass spoil the state with some small chance. The state survives $n$ passes with
# chance $S \approx e^{-\gamma n}$, and a spoilt state succeeds with a chance $a$ that has nothing
# to do with $\theta$. Readout errors squeeze the result a little more, into the range from $t$ to
# $c$. So the chance on the device is
#
# $$P_n = S \left(t \cos^2 n\theta + c \sin^2 n\theta\right) + (1 - S)\, a.$$
#
# These oscillations are called *fringes*. The noise is in $\gamma$, $a$, $t$ and $c$, and the
# frequency $2\theta$ is untouched. The slope in $\theta$ is about $nS$, which is greatest at
# $n = 1/\gamma$. So a shot at that depth is worth about $1/(e\gamma)^2$ plain ones.
#
# Real noise can spoil some states faster than others, which shifts the frequency slightly. So the
# model that qlearn fits has a second rate of decay, and its interval allows for the shift.
#
# `mitigate=True` measures the decay in a first job, and then goes to the depths that tell most.

# %%
result = qlearn.estimate(oracle(angles), epsilon=0.005, device=DEVICE, mitigate=True, seed=1)
print(result)

# %%
print(f"Plain runs: error {plain.value - fidelity(angles):+.4f} from {plain.shots:,} shots")
print(f"Fringes:    error {result.value - fidelity(angles):+.4f} from {result.shots:,} shots")
result.plot()
plt.show()

# %% [markdown]
# The dots are the measured rates, and the shading is the room that the noise leaves for the wave.
# Odd and even depths read different things, so each has its own panel and its own levels. They
# share the frequency and the decay.
#
# ## Noise can reverse an order
#
# Here is a better state from a longer circuit, beside a worse state from a short one. Which is
# best depends on the question.

# %%
candidates = {"long": ([1.3, 0.2], 13), "short": ([1.2, 0.3], 1)}
arms = {name: oracle(*each) for name, each in candidates.items()}
on_device = qlearn.best_arm(arms, device=DEVICE, seed=1)
noiseless = qlearn.best_arm(arms, device=DEVICE, mitigate=True, twirl=False, seed=1)
for answer in on_device, noiseless:
    print(f"By the {answer.about}: {answer.arm}, {answer.status} after {answer.shots:,} shots")

# %% [markdown]
# We set `twirl=False` only to keep the simulation short, knowing that this device only
# depolarises. On hardware, leave it on. A coherent error adds the same small rotation in every
# pass, and so passes for a change of $\theta$. Twirling surrounds each two-qubit gate with random
# Pauli gates that cancel in the ideal circuit. The error then has a random sign, and shows as
# decay.
#
# A race stops as soon as the order is clear, so for the picture we estimate each mean on its own.

# %%
_, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
for shift, options in (-0.1, {}), (0.1, {"mitigate": True, "twirl": False}):
    found = [qlearn.estimate(arm, 0.005, device=DEVICE, seed=2, **options) for arm in arms.values()]
    values = np.array([each.value for each in found])
    errors = np.abs(np.transpose([each.interval for each in found]) - values)
    look = {"color": qlearn.plots.method_colour(found[0].method), "label": found[0].about}
    ax.errorbar(values, np.arange(2) + shift, xerr=errors, fmt="o", capsize=4, **look)
exact = [fidelity(each) for each, _ in candidates.values()]
ax.plot(exact, np.arange(2) + 0.1, "k|", markersize=20, zorder=3, label="exact fidelity")
ax.set(xlabel="chance of success", yticks=[0, 1], yticklabels=candidates, ylim=(-0.5, 1.5))
ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
plt.show()

# %% [markdown]
# ## When it cannot work
#
# If a few passes destroy the signal, there are no fringes to fit. qlearn then makes no claim. It
# does not hand you the mean on the device in place of what you asked for.

# %%
deep = oracle(angles, layers=150)
print(qlearn.estimate(deep, 0.02, device=DEVICE, mitigate=True, twirl=False, max_depth=7, seed=1))

# %% [markdown]
# ## Conclusion
#
# On today's noise, Grover steps do not make the mean on the device any cheaper to find. They do
# give the noiseless mean, in far fewer shots than plain runs need for their biased answer, as long
# as the signal outlasts some passes of the circuit. One error stays hidden: a miscalibrated
# one-qubit rotation makes another circuit, whose mean we would find.
#
# The guide explains [the options and the statuses](../docs/guide/noise.md), and the theory gives
# [the model and the proof](../docs/theory/mitigation.md).
#
# ## References
#
# 1. A. A. Kunitsa and others, "Experimental demonstration of Robust Amplitude Estimation on
#    near-term quantum devices for chemistry applications", arXiv:2410.00686.
# 2. T. Tanaka and others, "Amplitude estimation via maximum likelihood on noisy quantum computer",
#    arXiv:2006.16223.
