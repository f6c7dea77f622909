# %% [markdown]
# # Write your own estimator and policy
#
# A method in qlearn is a plain function or class. It pays queries, gets outcomes and never sees a
# true mean, so its cost can be set beside that of any built-in method. Here we write a quantum
# estimator in twenty lines, hand it to an identifier, and then write a policy.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn
from qlearn.plots import style
from qlearn.plots.offloading import regret_curves

DEVICE = "lightning.qubit"

# %% [markdown]
# ## The idea
#
# An oracle succeeds with probability μ = sin²θ. After k Grover steps, a shot costs n = 2k + 1
# queries and succeeds with probability sin²(nθ). Here is the circuit for n = 3.

# %%
oracle = qlearn.Oracle.bernoulli(0.3)
print(qml.draw(qml.decompose(oracle.qnode(DEVICE, steps=1), max_expansion=1))())

# %% [markdown]
# The larger n is, the more a shot says about θ. But sin²(nθ) rises and falls, so a shot can be read
# only if we already know which slope θ is on. That suggests a loop: keep an interval for θ, take
# the largest n for which the interval lies on one slope, and narrow the interval with some shots.

# %%
QUARTER = np.pi / 2


def deepest(low, high, limit):
    """The largest n for which sin²(nθ) only rises, or only falls, from `low` to `high`."""
    depths = range(int(min(QUARTER / (high - low), limit)), 1, -1)
    return next((n for n in depths if n * low // QUARTER == n * high // QUARTER), 1)


# %% [markdown]
# ## The estimator
#
# An estimator gets `arms`, on which it calls `measure`, and returns an interval for each arm in
# `which`. Round r uses Hoeffding's bound with failure δ/(r(r + 1)). These sum to δ, so with
# probability 1 − δ no round ever loses the truth.


# %%
def zoom_in(arms, arm, epsilon, delta):
    low, high, rounds, depth, shots = 0.0, QUARTER, 0, 0, 0
    while high - low > 2 * epsilon:
        rounds += 1
        before, depth = depth, deepest(low, high, arms.max_depth)
        shots = 2 * shots if depth <= before else 100  # if we cannot go deeper, look harder
        (counts,) = arms.measure([qlearn.Request(arm, qlearn.Amplified(depth), shots)])
        runs = sum(counts.values())
        radius = np.sqrt(np.log(2 * rounds * (rounds + 1) / delta) / (2 * runs))
        chances = np.clip(counts.get(1, 0) / runs + np.array([-radius, radius]), 0, 1)
        turns, slope = np.arcsin(np.sqrt(chances)), depth * low // QUARTER
        turns = QUARTER - turns[::-1] if slope % 2 else turns
        low, high = np.clip((slope * QUARTER + turns) / depth, low, high)
    return qlearn.Interval.around_angle((low + high) / 2, (high - low) / 2)


def zoom(arms, which, epsilon, delta, rng):
    return [zoom_in(arms, arm, epsilon, delta) for arm in which]


zoom.NOISE = "none"  # The argument needs an ideal device, and qlearn will hold us to that.

print(qlearn.estimate(oracle, epsilon=0.01, method=zoom, device=DEVICE, seed=1))

# %% [markdown]
# Does it have the quantum speed-up? The device `"exact"` draws outcomes from their known laws, so
# we can try a fine ε at once. Our estimator's cost grows about as 1/ε, and that of plain runs as
# 1/ε². The built-in `tapered` shows how much is left to gain in the constant.

# %%
epsilons = np.geomspace(0.03, 1e-4, 6)
ax = style.axes(None, "ε", "queries")
for index, method in enumerate([zoom, "classical", "tapered"]):
    runs = [qlearn.estimate(0.3, eps, method=method, device="exact", seed=1) for eps in epsilons]
    ax.loglog(epsilons, [run.queries for run in runs], label=runs[0].method, **style.series(index))
ax.legend()
plt.show()

# %% [markdown]
# Any estimator can drive the paper's Q-Elim.

# %%
means = {"a": 0.42, "b": 0.5, "c": 0.35}
print(qlearn.best_arm(means, method="q-elim", estimator=zoom, device="exact", seed=1))

# %% [markdown]
# ## The policy
#
# In the adversarial bandit, a policy picks an arm in each round and is told its loss. A `Learner`
# plays many trials at once: it gives a law for each, and qlearn draws the arms. This one is Exp3
# with a fading memory, which should help when the best arm changes.


# %%
class Forgetful(qlearn.policies.Learner):
    def start(self, rate=0.1, memory=200):
        self.rate, self.keep = rate, 1 - 1 / memory
        self.losses = self.zeros()  # shaped (trials, arms)

    def law(self):
        weights = np.exp(-self.rate * (self.losses - self.losses.min(axis=1, keepdims=True)))
        return weights / weights.sum(axis=1, keepdims=True)

    def update(self, arm, loss, probability):
        self.losses *= self.keep
        self.losses[np.arange(self.trials), arm] += loss / (probability + self.rate / 2)


# %% [markdown]
# With one seed, all policies meet the same losses. In the `"switching"` environment the best arm is
# dealt afresh twice. Regret is measured against the best *fixed* arm, so a policy that follows the
# changes can go below zero.

# %%
policies = {"Forgetful": Forgetful, "Exp3-IX": qlearn.Exp3IX, "QAA": qlearn.QAA}
results = {
    name: qlearn.simulate(policy, "switching", trials=50, seed=1)
    for name, policy in policies.items()
}
regret_curves(results)
plt.show()

# %% [markdown]
# A few runs prove little. The next tutorial runs many, in parallel, as a study.
# [Your own methods](../docs/extending.md) has all the interfaces, for identifiers too.
