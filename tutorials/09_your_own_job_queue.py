# %% [markdown]
# # Your own job queue
#
# Which qubits should your circuit run on, if you send the jobs yourself and the device keeps
# drifting?
#
# Many groups reach their hardware through a queue of their own, where a job may wait for hours and
# has a fee. This tutorial shows how drift misleads the obvious comparison, derives a test that it
# cannot mislead, and runs that test with `qlearn.Race`, which only says what to run next and reads
# the counts. You need to know PennyLane's basics.

# %%
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

# %% [markdown]
# ## Four places for one circuit
#
# We want a GHZ state on three neighbouring qubits of a line of six. A shot succeeds if all three
# bits agree. There are four places to put the circuit, and each is an *arm* of our race.


# %%
def ghz(first):
    qml.Hadamard(first)
    qml.CNOT([first, first + 1])
    qml.CNOT([first + 1, first + 2])


arms = {
    f"qubits {first}-{first + 2}": qlearn.Oracle(partial(ghz, first), good=["000", "111"])
    for first in range(4)
}
print(qml.draw(ghz)(2))

# %% [markdown]
# ## A device that drifts
#
# The class below stands in for your provider. Each qubit has its own chance of a flipped reading.
# On top of that comes an error that all qubits share, and that wanders from one job to the next.

# %%
FLIPS = [0.050, 0.018, 0.020, 0.016, 0.030, 0.060]


class Queue:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.shared = 0.03

    def wait(self):
        self.shared = abs(0.03 + 0.8 * (self.shared - 0.03) + self.rng.normal(0, 0.01))

    def mean(self, first):
        flips = self.shared + np.array(FLIPS[first : first + 3])
        return np.prod(flips) + np.prod(1 - flips)

    def run(self, tapes):
        """One job: a dict of tapes goes in, and a dict of counts comes out."""
        self.wait()
        counts = {}
        for name, tape in tapes.items():
            flips = [qml.BitFlip(self.shared + FLIPS[wire], wire) for wire in tape.wires]
            device = qml.device("default.mixed", wires=tape.wires, seed=self.rng.integers(2**31))
            (counts[name],) = qml.execute([tape.copy(operations=tape.operations + flips)], device)
        return counts


queue, means = Queue(seed=0), []
for _ in range(40):
    queue.wait()
    means.append([queue.mean(first) for first in range(4)])

for name, line, marker in zip(arms, np.transpose(means), "os^v", strict=True):
    plt.plot(line, marker=marker, markersize=4, label=name)
plt.xlabel("job")
plt.ylabel("true chance of success")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.tight_layout()
plt.show()

# %% [markdown]
# Qubits 1-3 are the best in every job, but the drift is larger than their lead. Suppose that we
# gave each arm a job of its own, with so many shots that only the drift is left to mislead us.

# %%
queue, wrong = Queue(seed=1), 0
for _ in range(1000):
    seen = []
    for first in range(4):
        queue.wait()
        seen.append(queue.mean(first))
    wrong += np.argmax(seen) != 1
print(f"One job for each arm picks the wrong qubits {wrong / 1000:.0%} of the time.")

# %% [markdown]
# More shots cannot help. They only shrink the error bars around the wrong answer.
#
# ## A test that drift cannot fool
#
# Put two arms $i$ and $j$ in the same job, with $n$ shots each, and let them have $x_i$ and $x_j$
# successes. Choose a number $\lambda > 0$ before the job runs, and work out
#
# $$
# e = \exp\left(\lambda (x_i - x_j) - n \lambda^2 / 4\right).
# $$
#
# By Hoeffding's lemma, the mean of $e$ is at most $\exp(\lambda n (\mu_i - \mu_j))$, where $\mu_i$
# and $\mu_j$ are the arms' chances of success in that job. Only their difference appears, so it
# does not matter how well the device is doing that day. If $j$ is at least as good as $i$, the mean
# of $e$ is at most 1. Such a number is an *e-value*: think of it as the return on a bet against
# $j$ that cannot be expected to win if $j$ is the best.
#
# Now multiply the e-values of all jobs. If $j$ is the best in each of them, Ville's inequality says
# that the product ever reaches $1/\delta$ with probability at most $\delta$. So we may look after
# every job, size the next one as we like, and rule $j$ out once the product gets there.
#
# qlearn uses a [sharper e-value](../docs/theory/paired.md), which pays for the variance that a job
# shows in place of Hoeffding's worst case, and it learns $\lambda$ and the opponent $i$ as it goes.
#
# ## Ask, run and tell
#
# A tariff tells the race what a job and a shot cost. `ask` gives the shots of the next job, and
# `circuits` gives the same job as tapes.

# %%
tariff = qlearn.Tariff(job=0.30, shot=0.00145, unit="USD")
race = qlearn.Race(arms, delta=0.05, tariff=tariff)
print(race.ask())

queue = Queue(seed=2)
race.tell(queue.run(race.circuits()))
print(race.result)

# %% [markdown]
# One small job decides little, but the result is already valid: with 95% confidence, the best arm
# is among those still in the running.
#
# A real job may wait for hours, and your program need not. Each pass of this loop could be a run of
# a script, which loads the race, tells it one job, and saves it again.

# %%
folder = tempfile.TemporaryDirectory()
path = Path(folder.name, "race.json")
race.save(path)

while not (race := qlearn.Race.load(path, arms)).done:
    print(race.ask())
    race.tell(queue.run(race.circuits()))
    race.save(path)

folder.cleanup()
print(race.result)

# %% [markdown]
# The weaker arms got fewer shots and then left, and most of the money went to the best two.
# Their intervals may overlap, since those are for each arm's own average over a drifting run. The
# verdict comes from the differences within jobs.
#
# ## The price decides the size of the jobs
#
# A race needs no circuits: names and counts are enough. Here we replay the same choice under three
# tariffs, with coins in place of the circuits.


# %%
def replay(tariff, seed):
    race, queue = qlearn.Race(range(4), tariff=tariff), Queue(seed)
    while shots := race.ask():
        queue.wait()
        race.tell({arm: (queue.rng.binomial(n, queue.mean(arm)), n) for arm, n in shots.items()})
    return race.result


for job, shot in (3.20, 0.00056), (0.30, 0.00145), (0.30, 0.08):
    runs = [replay(qlearn.Tariff(job, shot), seed) for seed in range(20)]
    jobs, shots, cost = np.mean([(run.jobs, run.shots, run.cost) for run in runs], axis=0)
    print(
        f"{job:.2f} a job and {shot:.5f} a shot: {jobs:4.1f} jobs, {shots:6,.0f} shots, "
        f"{cost:7,.2f} in all; right in {sum(run.arm == 1 for run in runs)} of {len(runs)} runs"
    )

# %% [markdown]
# Where a job is worth thousands of shots, the race sends a few large ones. Where shots are dear, it
# sends many small jobs, so as to stop at the first moment that it can.
#
# ## The evidence
#
# The plot shows the logarithm of each rival's product of e-values in our first race, as it climbs
# to the line at $\ln(1/\delta)$.

# %%
race.result.plot()
plt.show()

# %% [markdown]
# ## Conclusion
#
# On a drifting device, compare circuits only within a job, and tell the race each job by itself.
# The answer then holds however the means move, as long as the same arm stays ahead. It is about
# the time at which the jobs ran, so race again after a calibration. If qlearn can reach your
# device, `qlearn.best_arm` runs this same loop for you. The guide to
# [running the jobs yourself](../docs/guide/own-jobs.md) also shows how to read a table of counts
# from the command line.
#
# ## References
#
# - A. Ramdas, P. Grünwald, V. Vovk and G. Shafer,
#   [Game-theoretic statistics and safe anytime-valid inference](https://arxiv.org/abs/2210.01948).
