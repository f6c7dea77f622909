# %% [markdown]
# # Run a study
#
# One run says little about a randomised method. A study is a grid of instances, methods and
# devices, with many trials in each cell. qlearn stores each trial as it finishes, so a study can be
# interrupted, extended and moved to a cluster, and still give the same numbers.

# %%
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pennylane as qml

import qlearn
from qlearn.experiments import load_results, run_study

DEVICE = "exact"  # or "lightning.qubit", to run each circuit

scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)

# %% [markdown]
# ## The question
#
# Each arm is an oracle. For a plain mean it is one rotation, shown here with one Grover step. How
# many queries does it take to find the best of three arms, as their gap shrinks?

# %%
circuit = qlearn.Oracle.bernoulli(0.5).qnode(steps=1)
print(qml.draw(qml.decompose(circuit, max_expansion=1))())

# %% [markdown]
# ## The study
#
# A study is a TOML file, or a dict with the same keys. We compare the default method, the paper's
# Q-Elim and the strongest classical method. Each trial shuffles the arms.

# %%
study = {
    "kind": "identification",
    "instances": {f"gap {gap}": [0.5, 0.5 - gap, 0.5 - 2 * gap] for gap in (0.1, 0.03, 0.01)},
    "methods": ["auto", {"method": "q-elim", "estimator": "qpe"}, "top-two"],
    "devices": [DEVICE],
    "settings": {"delta": 0.1},
    "trials": 4,
    "seed": 1,
}
file = folder / "gaps.results.jsonl"
results = run_study(study, file, workers=0)
print(results)

# %% [markdown]
# `workers=0` runs the trials in this process, which suits a study this small. Without it there is
# a worker process for each core, and `scheduler="tcp://…"` uses a Dask cluster.
#
# ## Extend it
#
# Trials are stored under a digest of all that decides them. If we ask for more, or add a method,
# only what is missing runs.

# %%
study["trials"] = 6
study["methods"].append("q-elim")
results = run_study(study, file, workers=0)
print(f"{results.new_trials} new trials: 2 more in each of 9 cells, and 6 in each of 3 new ones")

results.plot()
plt.show()

# %% [markdown]
# The classical cost grows as 1/Δ² and the quantum costs as 1/Δ. Yet the paper's estimator is so
# costly that a good classical method keeps up with it even at the smallest gap.
#
# ## Read the results
#
# The file stands alone. `rows()` has a dict for each trial, ready for `pandas.DataFrame`, and
# `to_csv` writes the same.

# %%
stored = load_results(file)
print(next(stored.rows()))
cell = stored.summary("auto", "gap 0.01")
print(f"{cell.mean['queries']:,.0f} ± {cell.standard_error('queries'):,.0f} queries")
stored.to_csv(folder / "gaps.csv")

# %% [markdown]
# ## The same from a file
#
# This study sweeps a setting, which becomes the plot's axis. In a terminal, you would run it with
# `qlearn run precision.toml` and draw it with `qlearn plot precision.toml`.

# %%
(folder / "precision.toml").write_text(f"""
kind = "estimation"
instances = [0.3]
methods = ["tapered", "qpe", "classical"]
devices = ["{DEVICE}"]
trials = 10

[sweep]
epsilon = [0.1, 0.03, 0.01, 0.003]
""")
run_study(folder / "precision.toml", workers=0).plot()
plt.show()

scratch.cleanup()

# %% [markdown]
# Your own methods go in the same list, as objects in a dict or as `"mine.py:name"` in a file. If
# you edit one, its cells run anew and the others stay. [Studies](../docs/studies.md) has all the
# kinds and keys.
