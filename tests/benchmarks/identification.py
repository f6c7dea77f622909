"""Mean queries of every identifier, with standard errors and error rates, at δ = 0.1."""

import argparse

from _runs import header, random_means, row, sample

from qlearn.instances import INSTANCES

METHODS = {
    "auto": {},
    "top-two": {"method": "top-two"},
    "kl-lucb": {"method": "kl-lucb"},
    "q-elim": {"method": "q-elim"},
    "q-gape": {"method": "q-gape"},
    "q-elim-qpe": {"method": "q-elim", "estimator": "qpe"},
    "q-gape-qpe": {"method": "q-gape", "estimator": "qpe"},
    "succ-elim": {"method": "succ-elim"},
    "ugape": {"method": "ugape"},
}
ALL = INSTANCES | {f"random, K = {count}": random_means(count, 0.5) for count in (5, 20)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
parser.add_argument("--instances", nargs="+", choices=ALL, default=list(ALL), metavar="NAME")
parser.add_argument("--runs", type=int, default=200)
options = parser.parse_args()

has_ratio = {"auto", "top-two"} <= set(options.methods)
header("Instance", *options.methods, *["top-two / auto"] * has_ratio)
for name in options.instances:
    found = {each: sample(ALL[name], options.runs, **METHODS[each]) for each in options.methods}
    cells = [f"{runs} ({runs.wrong.mean():.1%})" for runs in found.values()]
    if has_ratio:
        cells.append(f"{found['top-two'].mean / found['auto'].mean:.1f}")
    row(name, *cells)
print(f"\nMean ± standard error (share of wrong answers), over {options.runs} shuffled runs.")
