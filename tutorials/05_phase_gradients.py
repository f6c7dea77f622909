# %% [markdown]
# # Gradients of the phase
#
# One Grover step with the phase φ multiplies every arm but the leader by
# ς = (1 − 2p(1 − cos φ))², where p is the leader's probability. The circuit is a QNode, so we can
# differentiate it: to check this formula, to tune φ on a noisy device, and to learn a better rule
# for φ than the paper's.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

from qlearn import phase
from qlearn.plots.phase import sigma_profiles, sigma_slope

DEVICE = "default.qubit"

_, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
sigma_profiles(ax=left)
sigma_slope(ax=right)
plt.show()

# %% [markdown]
# From φ = 0 leftwards, ς falls until it reaches its least value. Beyond that edge the step
# overshoots, so policies keep to this monotone range.
#
# ## The gradient of a circuit
#
# `qml.grad` needs a trainable `qml.numpy` value: for a plain float it returns `()`.

# %%
law = [0.4, 0.35, 0.25]
circuit = phase.qnode(law, target=0, device=DEVICE, shots=20_000, seed=1)
print(qml.draw(qml.decompose(circuit.func, max_expansion=1), show_matrices=False)(-1.0))


def measured_sigma(phi):
    return (1 - circuit(phi)[..., 0]) / (1 - law[0])


phi = qml.numpy.array(-1.0, requires_grad=True)
print(f"parameter-shift: {qml.grad(measured_sigma)(phi):.3f}")
print(f"closed form:     {qml.grad(phase.sigma)(phi, law[0]):.3f}")

# %% [markdown]
# `phase.gradient` does the same for a whole batch of phases.

# %%
few, many = np.linspace(-np.pi, 0, 13), np.linspace(-np.pi, 0, 200)
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(many, phase.sigma_derivative(many, law[0]), label="closed form")
ax.plot(few, phase.gradient(measured_sigma)(few), "o", label=f"{DEVICE}, with shots")
ax.set(xlabel="phase φ", ylabel="dς/dφ")
ax.legend()
plt.show()

# %% [markdown]
# ## Descending to a wanted ς
#
# `calibrate` follows that gradient until the device gives the ratio we ask for. Noise weakens the
# step, so a noisy device needs a larger phase.

# %%
for device in (DEVICE, "noisy.mixed"):
    found = phase.calibrate(law, 0, sigma=0.4, device=device, shots=20_000, seed=1)
    print(f"{device}: φ = {found.phi:.2f} gives ς = {found.sigma:.2f} ({found.status})")

# %% [markdown]
# ## Learning the rule
#
# The paper picks φ from p and the disparity by a fixed formula. We give that formula four weights,
# and descend the regret on the fog model. The result is judged on trials that training never saw.

# %%
learned = phase.learn_rule("fog", seed=1, trials=40, steps=8, test_trials=100)
print(f"Proposition 1: {learned.paper_regret:.1f}")
print(f"learned rule:  {learned.regret:.1f} (± {learned.standard_error:.1f} on the difference)")

p = np.linspace(0.2, 1, 200)
disparity = np.minimum((1 / p - 1) / 4, 1)
_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.plot(p, phase.sigma(phase.select(p, disparity), p), label="Proposition 1")
ax.plot(p, phase.sigma(learned.rule(p, disparity), p), label="learned")
ax.set(xlabel="the leader's probability p, of five arms", ylabel="ς")
ax.legend()
plt.show()

# %% [markdown]
# On this model it pays to amplify harder. Use the rule with `qlearn.Exp3QAA(5, rule=learned.rule)`,
# or with `qlearn.QAA`, whose guarantee holds for any rule.
