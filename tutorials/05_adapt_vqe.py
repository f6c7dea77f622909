# %% [markdown]
# # ADAPT-VQE from shots
#
# How many shots does it take to find a molecule's ground state, if every one is counted?
#
# ADAPT-VQE builds a molecule's ground state one gate at a time. Each step measures the energy's
# gradient for every gate of a pool, and keeps only the largest. Most of that work goes into
# gradients that are then thrown away. Here we treat the gates as the arms of a bandit, and grow a
# circuit for a chain of four hydrogen atoms to chemical accuracy. You need to know the variational
# eigensolver.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

# %% [markdown]
# ## The molecule and the pool
#
# Four hydrogen atoms, 1 Å apart, need eight qubits in the smallest basis. The pool holds every
# single and double excitation of the Hartree–Fock state that keeps the spin.

# %%
positions = np.array([[0.0, 0.0, z] for z in range(4)])
molecule = qml.qchem.Molecule(["H"] * 4, positions, unit="angstrom")
hamiltonian, qubits = qml.qchem.molecular_hamiltonian(molecule)
singles, doubles = qml.qchem.excitations(4, qubits)
pool = [qml.DoubleExcitation(0.0, wires) for wires in doubles]
pool += [qml.SingleExcitation(0.0, wires) for wires in singles]
print(f"{len(hamiltonian.pauli_rep)} Pauli terms, and {len(pool)} gates in the pool")


def hartree_fock():
    qml.BasisState(qml.qchem.hf_state(4, qubits), range(qubits))


# %% [markdown]
# On a simulator we can check each result against exact energies. qlearn never sees them.


# %%
@qml.qnode(qml.device("lightning.qubit", wires=qubits))
def exact_energy(gates):
    hartree_fock()
    for gate in gates:
        qml.apply(gate)
    return qml.expval(hamiltonian)


ground = np.linalg.eigvalsh(hamiltonian.sparse_matrix(range(qubits)).toarray())[0]
print(f"Hartree–Fock lies {1000 * (exact_energy([]) - ground):.0f} mHa above the ground state")

# %% [markdown]
# ## Every gradient is an observable of one state
#
# Add a gate $e^{i\varphi G}$ to a circuit that prepares $|\psi\rangle$. The energy becomes
# $E(\varphi) = \langle\psi| e^{-i\varphi G} H e^{i\varphi G} |\psi\rangle$, and its slope at zero
# is
#
# $$
# E'(0) = \langle\psi|\, i[H, G]\, |\psi\rangle .
# $$
#
# The gate itself has gone. All 26 gradients are expectation values in the state that we already
# have, and each is a sum of Pauli words. Words that commute can be measured in one circuit, so a
# single shot tells something about many gradients at once.
#
# We do not need the gradients' values either. We need one gate whose gradient is nearly the
# largest. A rival that trails by $\Delta$ can be dropped after about
#
# $$
# n \approx \frac{2 \sigma^2 \ln(1/\delta)}{(\Delta + \varepsilon)^2}
# $$
#
# shots, where $\sigma^2$ is the variance of the *difference* of the two gradients in one shot,
# $\varepsilon$ is the shortfall that we accept, and $\delta$ is the chance of a wrong choice. Weak
# gates go early, and the later shots move to the circuits that separate the few that are left.
#
# ## The first gate
#
# `method="paired"` keeps to plain runs of the circuit. By default $\delta$ is 5%, and $\varepsilon$
# is about a tenth of the largest gradient.

# %%
first = qlearn.adapt.select(hartree_fock, hamiltonian, pool, method="paired", seed=1)
print(f"{pool[first.arm]} after {first.shots:,} shots")
print(first.verdict())

# %% [markdown]
# The intervals below hold all together with 95% confidence. They are wide, and they overlap: the
# choice was settled by comparing gates shot by shot, long before any one gradient was known well.

# %%
nudged = [exact_energy([type(gate)(1e-6, gate.wires)]) for gate in pool]
exact = (np.array(nudged) - exact_energy([])) / 1e-6
order = np.argsort(-np.abs(exact))
estimates = np.array([first.estimates[place] for place in order])
lower, upper = np.array([first.intervals[place] for place in order]).T

figure, ax = plt.subplots(figsize=(8, 4), layout="constrained")
ax.errorbar(
    range(len(pool)), estimates, [estimates - lower, upper - estimates], fmt="o", label="from shots"
)
ax.plot(exact[order], "kx", zorder=3, label="exact")
ax.set_xticks(range(len(pool)), order)
ax.set(xlabel="place in the pool, largest gradient first", ylabel="gradient (hartree)")
ax.legend(loc="upper left", frameon=False)
plt.show()

# %% [markdown]
# ## Training an angle
#
# The chosen gate now needs its angle. An excitation's generator has the eigenvalues $0$ and
# $\pm 1/2$, so the energy is a Fourier series with only two frequencies:
#
# $$
# E(\varphi) = a_0 + a_1 \cos\frac{\varphi}{2} + b_1 \sin\frac{\varphi}{2}
# + a_2 \cos\varphi + b_2 \sin\varphi .
# $$
#
# Five energies settle the whole curve, and no gradient descent is needed. They need not be precise
# either. The curve is flat at its minimum, so an error in the angle costs energy only to second
# order.
#
# ## The whole run
#
# `ground_state` repeats these two stages. It trains earlier angles again when that promises more
# than a new gate. It stops when all gradients together promise less than half of `epsilon`, and
# then measures the energy to ±`epsilon`. We ask for chemical accuracy, 1.6 millihartree.

# %%
result = qlearn.adapt.ground_state(
    hartree_fock, hamiltonian, pool, epsilon=0.0016, method="paired", seed=1
)
print(result)

# %% [markdown]
# The report counts every shot, and says which stage it went to. One $\delta$ of 5% covers all the
# choices and the last interval together. That the circuit prepares the ground state is not proved,
# since shots cannot show that no lower state exists. Here we can look.

# %%
error = exact_energy(result.gates) - ground
print(f"{len(result.gates)} gates, {1000 * error:.2f} mHa above the ground state")
qml.draw_mpl(exact_energy, level="top", style="pennylane")(result.gates)
plt.show()

# %% [markdown]
# ## A limit on the whole run
#
# On hardware the money may end first. One `max_cost` covers all stages, and a quarter of it is kept
# for the last energy. So a run that is cut short still ends with an interval that holds.

# %%
prices = qlearn.Tariff(job=0.3, shot=0.0004, unit="USD")
short = qlearn.adapt.ground_state(
    hartree_fock, hamiltonian, pool, method="paired", tariff=prices, max_cost=200, seed=1
)
print(short.verdict())
print(f"It cost {short.cost:.2f} USD, and the exact energy is {exact_energy(short.gates):.4f}")

# %% [markdown]
# ## Where the shots went
#
# The first gates gain most, and take few shots. The last ones have small gradients, which are dear
# to find, and the interval at the end is dearer still. The points before it come from the fitted
# curves, so they are rough.

# %%
ax = result.plot()
ax.axhline(ground, color="black", linestyle=":", label="exact ground state")
ax.legend(frameon=False)
plt.show()

# %% [markdown]
# ## Conclusion
#
# Choosing a gate is a question about which gradient is the largest, and answering only that
# question takes far fewer shots than measuring them all. Training needs only a rough curve. Neither
# the choices nor the last interval rested on the normal law.
#
# Without `method`, a device that has no noise also takes Grover steps where they need fewer
# queries. [The guide](../docs/guide/adapt.md) shows that, and how to put
# `qlearn.adapt.AdaptiveOptimizer` in a script that uses PennyLane's. [The
# benchmarks](../docs/benchmarks/adapt.md) have larger molecules, and
# [the theory](../docs/theory/adapt.md) has the proof.
#
# ## References
#
# - R. Huang and A. F. Izmaylov,
#   [Quantum Gambling: Best-Arm Strategies for Generator Selection in Adaptive Variational
#   Algorithms](https://arxiv.org/abs/2509.14917), 2025.
# - PennyLane's documentation of
#   [`qml.AdaptiveOptimizer`](https://docs.pennylane.ai/en/latest/code/api/pennylane.AdaptiveOptimizer.html).
