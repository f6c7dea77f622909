"""Races of 0.500 against 0.505 through the real drivers, while the signal fades within each job.

Usage: fading.py DEVICE RUNS, for ionq.hardware, a Braket profile, or pennylane. The providers' SDKs
run against the tests' stand-ins, and lose 6% of the signal from a job's start to its end.
"""

import contextlib
import logging
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

import qlearn

sys.path.insert(0, str(Path(__file__).parents[1]))
from drifting import fading_device
from stand_ins import BraketService, IonQService

LOSS = 0.06


def verdict(name, seed):
    with pytest.MonkeyPatch.context() as patch:
        if name != "pennylane":
            service = (IonQService if "ionq" in name else BraketService)(seed).install(patch)
            service.fading = LOSS
        device = fading_device(LOSS) if name == "pennylane" else name
        # The worse arm comes first, where a job in the arms' order would favour it.
        result = qlearn.best_arm([0.5, 0.505], device=device, budget=10**8, seed=seed)
    return result.status, "right" if result.arm == 1 else "wrong"


if __name__ == "__main__":
    logging.getLogger("qlearn").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(dict(Counter(verdict(sys.argv[1], seed) for seed in range(int(sys.argv[2])))))
