# %% [markdown]
# # Offloading with amplitude amplification
#
# A phone sends each task to one of five fog servers, and learns only how long that one took. The
# servers' loads change without notice. This is an adversarial bandit, and the aim is low *regret*:
# little more total delay than the best single server would have given.
#
# Cho, Xiao, Hui and Dong keep a classical learner's probabilities in the amplitudes of a quantum
# state, apply one Grover step that favours the leading server, and measure.

# %%
import matplotlib.pyplot as plt
import pennylane as qml

import qlearn
from qlearn.environments import Fog, LeaderPunishing
from qlearn.plots.offloading import regret_curves

DEVICE = "default.qubit"

# %% [markdown]
# ## One round
#
# Say that the learner has these probabilities. The *disparity* is the others' mean over the
# leader's. The smaller it is, the further the paper's Proposition 1 turns the phase φ.

# %%
law = [0.4, 0.25, 0.15, 0.1, 0.1]
phi = qlearn.phase.select(p=0.4, disparity=0.15 / 0.4)

circuit = qlearn.phase.qnode(law, target=0, device=DEVICE, shots=10_000, seed=1)
print(qml.draw(qml.decompose(circuit.func, max_expansion=1), show_matrices=False)(phi))
print("before:", law)
print("after: ", circuit(phi).round(2))

# %% [markdown]
# The circuit prepares the state, turns the leader's phase, and turns the phase about the prepared
# state. Every other server's probability shrinks by one factor, ς.
#
# ## Many rounds
#
# We compare the paper's algorithm, `Exp3QAA`, with the learner that it amplifies, and with qlearn's
# default, `QAA`. For speed, `simulate` draws from the circuit's law in closed form.

# %%
policies = [qlearn.Exp3IX, qlearn.SoleRatioQAA, qlearn.Exp3QAA, qlearn.TsallisINF, qlearn.QAA]


def compare(environment):
    results = {}
    for policy in policies:
        results[policy.__name__] = run = qlearn.simulate(policy, environment, trials=40, seed=1)
        print(f"{policy.__name__:13} {run.mean[-1]:7.1f} ± {run.standard_error[-1]:.1f}")
    return results


regret_curves(compare(Fog()), title="The fog model")
plt.show()

# %% [markdown]
# Amplification about halves the regret of Exp3-IX, as the paper reports.
#
# ## An adversary
#
# Amplification has a weak spot. When two servers are tied, it still plays one of them most of the
# time. So let an adversary always make the less likely of the two the fast one.

# %%
regret_curves(compare(LeaderPunishing()), title="The leader is punished")
plt.show()

# %% [markdown]
# The paper's algorithm now loses a fixed share of every round. `QAA` keeps an account of what
# amplification has cost, and stops when that grows too large, so its regret grows as √T against
# any adversary.
#
# To try your own measurements, save them with a row for each round and a column for each server,
# and run `qlearn offload --trace FILE`.
