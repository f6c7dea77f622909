"""The share of wrong answers against the budget, and the budget at which it falls to 5%."""

import argparse

import numpy as np
from _runs import header, row

from qlearn.instances import INSTANCES
from qlearn.questions.likeliest_best import likeliest_best

METHODS = ["shallow", "top-two", "sequential-halving", "successive-rejects"]
TARGET = 0.05


def error_rate(means, budget, method, runs):
    wrong = 0
    for seed in range(runs):
        rng = np.random.default_rng([seed, budget])
        shuffled = rng.permutation(means)
        wrong += shuffled[likeliest_best(shuffled, budget, method, "exact", seed=rng).arm] < max(
            means
        )
    return wrong / runs


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=200, help="The two quick methods get five times.")
runs = parser.parse_args().runs

header("Instance", "Method", "budget: wrong answers", "budget for 5%")
for name in "setting 3", "setting 5":
    for method in METHODS:
        count = runs if method in METHODS[:2] else 5 * runs
        budget, rates = 200 if method == "shallow" else 1600, {}
        while len(rates) < 2 or rates[budget // 2] > TARGET:
            rates[budget] = error_rate(INSTANCES[name], budget, method, count)
            budget *= 2
        # Between the last two budgets, the logarithm of the rate is taken to be linear.
        (before, high), (after, low) = list(rates.items())[-2:]
        needed = np.interp(-np.log(TARGET), -np.log([high, max(low, 0.5 / count)]), [before, after])
        curve = ", ".join(f"{each:,}: {rate:.1%}" for each, rate in rates.items())
        row(name, method, curve, f"{needed:,.0f}")
