"""Every policy over a million rounds and with 10,000 arms, with overflow as an error.

Names of policies as arguments run only those.
"""

import sys

import numpy as np

import qlearn
from qlearn.environments import Fog, Trace
from qlearn.policies import POLICIES

if __name__ == "__main__":
    np.seterr(over="raise", invalid="raise", divide="raise")
    # Losses of 0 and 1 drive the sums furthest apart, and a switch then calls on the rarest arms.
    cases = (Trace([[0, 1, 1, 1, 1], [1, 1, 1, 1, 0]]), 10**6), (Fog(10_000), 12_000)
    for name in sys.argv[1:] or POLICIES:
        for world, rounds in cases:
            regret = qlearn.simulate(name, world, 1, trials=1, rounds=rounds).regret
            print(
                f"{name:15} {world.arms:6,} arms {rounds:9,} rounds: "
                f"finite {np.isfinite(regret).all()}, regret {regret[0, -1]:,.0f}",
                flush=True,
            )
