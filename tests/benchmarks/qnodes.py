"""The share of random QNodes that qlearn reads: python tests/benchmarks/qnodes.py [draws]"""

import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from drawn_qnodes import Drawn, verdict

if __name__ == "__main__":
    draws = int(sys.argv[1]) if sys.argv[1:] else 5000
    every, plain = Counter(), Counter()
    for seed in range(draws):
        drawn = Drawn(random.Random(seed).choice)
        every[found := verdict(drawn)] += 1
        if not drawn.measure and drawn.wrapper in ("none", "lambda") and len(drawn.finals) == 1:
            plain[found] += 1
    print("All:", dict(every))
    print("One return, no mid-circuit measurement, no arithmetic:", dict(plain))
