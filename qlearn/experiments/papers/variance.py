"""Wang et al., "Quantum Best Arm Identification": Remark 3, on rewards of bounded variance."""

from typing import Any

import numpy as np

from qlearn.experiments.papers.report import Claim, Section, span, verdict
from qlearn.questions.top_arms import best_arm

DELTA = 0.1
#: Each arm's rare values are ±R, for each R here. Its usual value is one of `_USUAL`.
RARE = (8, 32, 128)
_USUAL = (0.0, -0.2, -0.4)
_METHODS = {"Q-Elim": "q-elim", "Q-GapE": "q-gape"}
_ESTIMATORS = {"on the whole range": "tapered", "on bands": "bands"}
# The differences are large, and these runs are not stored.
_MOST_TRIALS = 5


def _oracle(usual: float, rare: float) -> Any:
    """±`rare` with the chance that gives a variance of about 1, and otherwise `usual`."""
    import pennylane as qml

    from qlearn.arms.oracle import Oracle

    def circuit() -> None:
        qml.RY(2 * np.arcsin(1 / rare), 0)
        qml.Hadamard(1)

    return Oracle(circuit, reward=lambda bits: rare * (-1) ** bits[1] if bits[0] else usual)


def with_remark_3(section: Section, trials: int, seed: int) -> Section:
    """The paper's section, with the queries at one variance and ever wider ranges."""
    rng, trials = np.random.default_rng(seed), min(trials, _MOST_TRIALS)
    rows: list[dict[str, Any]] = []
    wrong = 0
    for rare in RARE:
        oracles = [_oracle(usual, rare) for usual in _USUAL]
        rows.append({"range": f"±{rare}"})
        for name, method in _METHODS.items():
            for where, estimator in _ESTIMATORS.items():
                options: dict[str, Any] = {"method": method, "estimator": estimator, "seed": rng}
                orders = (rng.permutation(len(oracles)).tolist() for _ in range(trials))
                runs = [
                    best_arm(
                        {at: oracles[at] for at in order},
                        DELTA,
                        tolerance=0.01,
                        device="exact",
                        **options,
                    )
                    for order in orders
                ]
                rows[-1][f"{name} {where}"] = np.mean([run.queries for run in runs])
                wrong += sum(run.arm != 0 for run in runs)
    whole, banded = (
        np.array([rows[-1][f"{name} {where}"] / rows[0][f"{name} {where}"] for name in _METHODS])
        for where in _ESTIMATORS
    )
    widening, count = RARE[-1] // RARE[0], trials * len(RARE) * len(_METHODS) * len(_ESTIMATORS)
    claim = Claim(
        "Remark 3",
        "Q-Elim and Q-GapE extend to rewards of bounded variance (here: at one variance, their "
        "queries grow no faster than the root of the range).",
        f"{widening} times the range takes {span(banded, 1)} times the queries on bands, and "
        f"{span(whole, 1)} times without them. {wrong} of {count} runs were wrong.",
        verdict(banded <= widening**0.5),
    )
    caption = (
        "Remark 3, mean queries for three arms with a standard deviation of 1 and gaps of 0.2:"
    )
    return section._replace(
        claims=[*section.claims, claim], tables=section.tables | {caption: rows}
    )
