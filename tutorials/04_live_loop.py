# %% [markdown]
# # A live loop
#
# In a real service you do not hand over a table of losses. You `ask` the policy for a server, send
# the task, and `tell` it the delay whenever the answer comes. Here each decision is one shot of a
# quantum circuit.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn
from qlearn.templates import AmplifiedChoice

DEVICE = "lightning.qubit"

policy = qlearn.QAA(["edge", "fog", "cloud"], loss_range=(0, 200), device=DEVICE, seed=1)

# %% [markdown]
# Three servers need two qubits. This is the circuit of a round in which `fog` leads. The measured
# bits are the server's number.

# %%
one_round = qml.decompose(AmplifiedChoice, max_expansion=1)
print(qml.draw(one_round, show_matrices=False)(-0.8, -0.8, [0.3, 0.5, 0.2], 1, wires=[0, 1]))

# %% [markdown]
# ## Answers come late
#
# In our pretend service, `edge` is fastest until it is overloaded at task 100. A slow answer takes
# several rounds to arrive, so answers come out of order. Each decision remembers the probability
# that it was drawn with, which is all that the policy needs to weigh its loss.

# %%
rng = np.random.default_rng(1)
in_flight, laws = [], []


def serve(policy, tasks):
    for task in tasks:
        laws.append(policy.probabilities)
        decision = policy.ask()
        typical = {"edge": 30 if task < 100 else 180, "fog": 70, "cloud": 120}[decision.arm]
        delay_ms = min(rng.gamma(20, typical / 20), 200)  # a timeout counts as the worst loss
        in_flight.append((task + delay_ms / 40, decision, delay_ms))
        for answer in [each for each in in_flight if each[0] <= task]:
            in_flight.remove(answer)
            policy.tell(*answer[1:])


serve(policy, range(150))
print(policy.shots_spent, "shots,", len(policy.pending), "answers still to come")

# %% [markdown]
# ## Mistakes change nothing

# %%
try:
    policy.tell(policy.pending[0], float("nan"))
except qlearn.InputError as error:
    print(error)

# %% [markdown]
# ## A restart
#
# The saved state holds the waiting decisions and the random generator, so the restored policy goes
# on exactly as the old one would have. `save` and `load` do the same with a file.

# %%
policy = qlearn.QAA.from_json(policy.to_json())
serve(policy, range(150, 300))

_, ax = plt.subplots(figsize=(7, 4), layout="constrained")
ax.stackplot(range(300), np.transpose(laws), labels=policy.arms)
ax.axvline(100, color="black", linestyle="--", label="edge is overloaded")
ax.set(xlabel="task", ylabel="probability of each server", xlim=(0, 299), ylim=(0, 1))
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# The policy moves to `fog` once that has become the better server over the whole run.
#
# Set `DEVICE = "noisy.mixed"` to add noise. Each round then takes 100 shots and draws from their
# counts, so the weights stay right. On hardware, also give the policy a `budget=` of shots.
