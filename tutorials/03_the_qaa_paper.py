# %% [markdown]
# # The QAA paper from first principles
#
# Can one step of amplitude amplification make a bandit learn faster? Cho, Xiao, Hui and Dong [1]
# put a classical learner's probabilities into the amplitudes of a quantum state, amplify the
# favourite, and measure to choose. We derive their algorithm, build it in a few lines, reproduce
# their result, and then find the adversary that defeats it and the guard that repairs it.
#
# ## The problem
#
# A phone sends each task to one of $K$ servers, and learns only how long that one took. The delay,
# scaled into $[0, 1]$, is the *loss*. Loads change without notice, so we assume nothing about the
# losses: this is the *adversarial bandit*. We want low *regret*, which is our total loss less that
# of the best single server.
#
# In the paper's *fog* model, five servers stand within 400 m of the phone. A task is uploaded over
# a fading radio channel, and runs on the share of the server's CPU that its other clients leave
# free, from 20% to 50%. The paper does not say how often those shares change, so qlearn redraws
# them ten times in a run. The sketch shows the system, and the table beside it one run's losses.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn
from qlearn.templates import AmplifiedChoice

fog, rounds = qlearn.environments.Fog(), 3000
servers = [f"{name}: {ghz:g} GHz" for name, ghz in zip("ABCDE", fog.frequencies_ghz, strict=True)]
_, (sketch, table) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")

sketch.add_patch(plt.Circle((0, 0), fog.range_m, color="0.93"))
sketch.text(0, -360, f"radio range, {fog.range_m:g} m", ha="center", color="0.3")
places = [(-230, 170), (20, 290), (270, 90), (150, -220), (-220, -170)]
for server, place in zip(servers, places, strict=True):
    sketch.plot(*np.transpose([(0, 0), place]), ":", color="0.5")
    sketch.text(*place, server, ha="center", va="center", bbox={"facecolor": "white"})
for start, end, bend in ((35, 30), (175, 110), -0.3), ((230, 55), (60, -15), -0.3):
    arrow = {"arrowstyle": "-|>", "color": "black", "connectionstyle": f"arc3,rad={bend}"}
    sketch.annotate("", end, start, arrowprops=arrow)
sketch.text(85, 135, "task", ha="center")
sketch.text(215, -55, "its delay", ha="center")
phone = {"boxstyle": "round", "facecolor": "black"}
sketch.text(0, 0, "phone", color="white", ha="center", va="center", bbox=phone)
sketch.set(aspect="equal", title="Each task goes to one server")
sketch.set_axis_off()

step = fog.start(1, rounds, np.random.default_rng(1))
losses = np.array([step(now, None, None)[0] for now in range(rounds)])
means = losses.reshape(fog.phases, -1, fog.arms).mean(axis=1)
edges = np.linspace(0, rounds, fog.phases + 1)
cells = table.pcolormesh(edges, np.arange(fog.arms + 1) - 0.5, means.T, cmap="Oranges")
table.plot((edges[:-1] + edges[1:]) / 2, means.argmin(axis=1), "k*", markersize=12)
table.set(yticks=range(fog.arms), yticklabels=servers, ylim=(fog.arms - 0.5, -0.5))
table.set(xlabel="task", title="The best server (★) keeps changing")
plt.colorbar(cells, label="mean loss")
plt.show()

# %% [markdown]
# The paper starts from the classical learner Exp3-IX. It keeps an estimate $L_k$ of each server's
# total loss, and chooses server $k$ with probability $p_k \propto e^{-\eta L_k}$. When that server
# returns the loss $\ell$, it adds $\ell / (p_k + \gamma)$ to $L_k$. Dividing by $p_k$ makes up for
# the rounds in which the server was not seen, and the small $\gamma$ keeps the quotient bounded.
#
# ## One step of amplification
#
# Prepare $|\Psi_0\rangle = \sum_k \sqrt{p_k}\,|k\rangle$. Measuring it would be Exp3-IX again. So
# first take the *leader* $m$, the server of largest probability $p$, and apply
#
# $$G = -U(\varphi, \Psi_0)\,U(\varphi, m), \qquad
# U(\varphi, \psi) = I + (e^{i\varphi} - 1)\,|\psi\rangle\langle\psi| .$$
#
# With $\varphi = \pi$ this is a step of Grover's search. Write $z = e^{i\varphi}$. The first factor
# multiplies the leader's amplitude by $z$, so the overlap with $|\Psi_0\rangle$ becomes
# $1 + (z - 1)p$. The second adds $z - 1$ times that overlap, times $|\Psi_0\rangle$. The amplitude
# of every other server is therefore multiplied by
#
# $$1 + (z - 1)(1 + (z - 1)p) = z + (z - 1)^2 p = z\,(1 - 2p(1 - \cos\varphi)),$$
#
# and its probability by
#
# $$\varsigma = \bigl(1 - 2p(1 - \cos\varphi)\bigr)^2 .$$
#
# The leader receives all that the others give up. This is the paper's Lemma 1, and a circuit on
# three qubits confirms it for five servers.

# %%
before, phi = np.array([0.4, 0.25, 0.15, 0.1, 0.1]), -1.0


@qml.qnode(qml.device("default.qubit"))
def circuit(phi):
    AmplifiedChoice(phi, phi, before, leader=0, wires=range(3))
    return qml.probs(wires=range(3))


print(
    qml.draw(qml.decompose(circuit.func, max_expansion=1), show_matrices=False, max_length=120)(phi)
)
print("after / before:", (circuit(phi)[:5] / before).round(4))
print("ς =", round((1 - 2 * 0.4 * (1 - np.cos(phi))) ** 2, 4))

# %% [markdown]
# ## Choosing the phase
#
# As $\varphi$ falls from 0, $\varsigma$ falls from 1 to its least value,
# $\varsigma_{\min} = \max(1 - 4p, 0)^2$. On that stretch, bold in the plot, each $\varsigma$ has
# exactly one phase. (The paper prints $\max((1 - 4p)^2, 0)$, which is wrong above $p = 1/4$.)

# %%
qlearn.plots.sigma_profiles()
plt.show()

# %% [markdown]
# The paper's Proposition 1 amplifies more when the leader is further ahead. Its *disparity* $D$ is
# the other servers' mean probability over the leader's, and it takes the phase at which
#
# $$\varsigma = \varsigma_{\min} + (1 - \varsigma_{\min})\,D .$$
#
# Both $\varsigma$ and the circuit are differentiable, so we can also ask how sensitive that choice
# is to an error in the phase. The parameter-shift rule gives the same slope as the formula.

# %%
phi = qlearn.phase.select(p=0.4, disparity=0.15 / 0.4)
slope = qlearn.phase.gradient(qlearn.phase.circuit_sigma)
print(f"φ = {phi:.3f}, ς = {qlearn.phase.sigma(phi, 0.4):.3f}")
print(f"dς/dφ from circuits: {slope(phi, before, diff_method='parameter-shift'):.6f}")
print(f"dς/dφ in closed form: {qlearn.phase.sigma_derivative(phi, 0.4):.6f}")

# %% [markdown]
# ## Algorithm 1 in a few lines
#
# We now have all the parts. A `Learner` plays many independent trials at once, one in each row of
# its arrays. Since we know the circuit's law, we can draw from it without running the circuit.
#
# One detail matters. A loss must be divided by the probability with which the server was really
# drawn, which is the amplified one. The paper's formula has the probability before the step, and
# with it the estimates are biased for ever.


# %%
class Algorithm1(qlearn.policies.Learner):
    def start(self):
        self.estimates, self.rows = self.zeros(), np.arange(self.trials)
        self.eta = np.sqrt(2 * np.log(self.arms) / (self.arms * self.horizon))

    def law(self):
        weights = np.exp(-self.eta * (self.estimates - self.estimates.min(axis=1, keepdims=True)))
        base = weights / weights.sum(axis=1, keepdims=True)
        p = base.max(axis=1)
        disparity, least = (1 / p - 1) / (self.arms - 1), np.maximum(1 - 4 * p, 0) ** 2
        sigma = least + (1 - least) * disparity
        law = sigma[:, None] * base
        law[self.rows, base.argmax(axis=1)] += 1 - sigma
        return law

    def update(self, arm, loss, probability):
        self.estimates[self.rows, arm] += loss / (probability + self.eta / 2)


# %% [markdown]
# ## The paper's experiment
#
# On the fog model, we compare our class with Exp3-IX and with the paper's other baseline, which
# amplifies the leader alone and then renormalises.


# %%
def compare(policies, environment, title):
    runs = {
        name: qlearn.simulate(policy, environment, trials=50, seed=1)
        for name, policy in policies.items()
    }
    for name, run in runs.items():
        print(f"{name:20} regret {run.mean[-1]:7.1f} ± {run.standard_error[-1]:.1f}")
    qlearn.plots.regret_curves(runs, title=title)
    plt.show()


classical = {"Exp3-IX": qlearn.Exp3IX}
papers = {"sole ratio": qlearn.SoleRatioQAA, "Algorithm 1": Algorithm1}
compare(classical | papers, "fog", "The fog model")

# %% [markdown]
# Amplification halves the regret of Exp3-IX, as the paper reports. This is no quantum speed-up,
# because a classical computer draws from the same law. The gain comes from trusting the leader
# sooner, and a higher rate $\eta$ buys most of it too. qlearn ships this algorithm as `Exp3QAA`.
#
# ## An adversary
#
# Proposition 2 claims that amplification always lowers the regret. But look at a tie between two
# of five servers. Then $p = 1/2$ and $D = 1/4$, so $\varsigma = 1/4$, and the leader is played
# seven times in eight. An adversary can give the loss 0 to whichever of the two is less likely, and
# the loss 1 to all others. The two stay tied, and each loses half the time, while we lose seven
# rounds in eight. Regret then grows by about $3/8$ in every round.
#
# qlearn's default policy, `QAA`, repairs this with a guard. If $q$ is the amplified law, a draw $a$
# with the loss $\ell$ gives $(1 - p_a / q_a)\,\ell$, whose mean is exactly what amplification cost
# in that round. `QAA` adds these up as a *debt*, and stops amplifying while the debt is above a
# multiple of $\sqrt{Kt}$. Its base learner is Tsallis-INF, and
# [its regret grows as $\sqrt{T}$](../docs/theory/qaa.md) against any adversary, if each loss is
# told before the next `ask`.

# %%
contenders = classical | {"Algorithm 1": Algorithm1, "QAA": qlearn.QAA}
compare(contenders, "leader-punishing", "An adversary who punishes the leader")

# %% [markdown]
# The guard makes *any* choice of leader safe. `QAA` uses that freedom to amplify the server that
# has been fastest of late, and not the one with the best record over the whole run. On the fog
# model its regret is then negative: it does better than every fixed server.

# %%
compare(contenders, "fog", "The fog model again")

# %% [markdown]
# ## Conclusion
#
# One step with matched phases scales all servers but the leader by one factor $\varsigma$, which
# the phase sets smoothly. Used as the paper does, it halves the regret on the fog model, but an
# adversary can turn it into a steady loss. An account of what it has cost keeps the gain and
# restores the guarantee. [The two papers](../docs/theory/papers.md) lists every place where qlearn
# departs from the text, and [Live routing](08_live_routing.py) puts `QAA` into a service.
#
# ## References
#
# 1. B. Cho, Y. Xiao, P. Hui and D. Dong, "Quantum Bandit With Amplitude Amplification Exploration
#    in an Adversarial Environment", IEEE Transactions on Knowledge and Data Engineering (2023),
#    doi:10.1109/TKDE.2023.3279207.
