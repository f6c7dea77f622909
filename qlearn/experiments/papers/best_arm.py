"""Wang et al., "Quantum Best Arm Identification": Fig. 1 and Table 1."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qlearn import bounds
from qlearn.base.protocols import Arms, Interval
from qlearn.experiments.export import write_csv
from qlearn.experiments.kinds import Trial, Trials
from qlearn.experiments.kinds.identification import IdentificationKind
from qlearn.experiments.papers.report import Claim, Runner, Section, span, verdict
from qlearn.experiments.results import StudyResults
from qlearn.instances import INSTANCES, ladder
from qlearn.methods.papers.phase_estimation import qpe

DELTA = 0.1
GAPS = {f"gap {gap:.2f}": gap for gap in (0.14, 0.12, 0.10, 0.08, 0.06)}
SETTINGS = [f"setting {number}" for number in range(1, 6)]
MEANS = {name: ladder(gap) for name, gap in GAPS.items()} | {
    name: INSTANCES[name] for name in SETTINGS
}
QUANTUM, CLASSICAL = ("Q-Elim", "Q-GapE"), ("SuccElim", "UGapEc")
DEFAULT, STRONGEST = "qlearn's default", "classical top-two"
# Stored trials are found by this text.
_PAPER_ESTIMATOR = "PaperEstimator"


class PaperEstimator:
    """The paper's QE: phase estimation with a median, of which only value ± ε is used.

    It keeps a tally of what the paper charges for each estimate, (C₁/ε) ln(1/δ).
    """

    NOISE = "none"

    def __init__(self) -> None:
        self.assumed_queries = 0.0

    def __call__(
        self,
        arms: Arms,
        which: Sequence[int],
        epsilon: float,
        delta: float,
        rng: np.random.Generator,
    ) -> list[Interval]:
        self.assumed_queries += len(which) * bounds.PAPER_C1 / epsilon * math.log(1 / delta)
        values = [interval.value for interval in qpe(arms, which, epsilon, delta, rng)]
        return [Interval(value, value - epsilon, value + epsilon) for value in values]


class _BothAccounts(IdentificationKind):
    """Adds what the paper would charge for the very same run."""

    name = "identification, with the paper's accounting"

    def run(self, trial: Trial, rng: np.random.Generator, journal: Path | None) -> Trials:
        estimator = PaperEstimator()
        if trial.settings.get("estimator") == _PAPER_ESTIMATOR:
            trial = trial.with_settings(estimator=estimator)
        (row,) = super().run(trial, rng, journal).rows
        return Trials([row | {"assumed_queries": estimator.assumed_queries or None}])


METHODS = {
    "SuccElim": "succ-elim",
    "UGapEc": "ugape",
    "Q-Elim": {"method": "q-elim", "estimator": _PAPER_ESTIMATOR},
    "Q-GapE": {"method": "q-gape", "estimator": _PAPER_ESTIMATOR},
    STRONGEST: "top-two",
    DEFAULT: "auto",
    "Q-Elim, qlearn's QPE intervals": {"method": "q-elim", "estimator": "qpe"},
}
FIGURE_1 = {"best-arm-fig1a": list(GAPS), "best-arm-fig1b": SETTINGS}


def reproduce(run: Runner, folder: Path, trials: int) -> Section:
    study = {
        "kind": _BothAccounts(),
        "instances": MEANS,
        "methods": METHODS,
        "trials": trials,
        "settings": {"delta": DELTA},
    }
    results = run("Best-arm paper", study)
    for name, instances in FIGURE_1.items():
        rows = (row for row in results.rows() if row["instance"] in instances)
        write_csv(folder / f"{name}.csv", rows)
    complexities = [_complexities(name) for name in MEANS]
    write_csv(folder / "best-arm-table1.csv", complexities)
    return Section(
        "Quantum Best Arm Identification (Wang et al.)",
        f"{trials} trials at δ = {DELTA}, with the arms shuffled in each. A query is one use of "
        "an oracle or its inverse. The paper does not count queries: it assumes that an estimate "
        f"costs (C₁/ε) ln(1/δ) with C₁ = {bounds.PAPER_C1:g}. Both figures are given for the same "
        "runs. Q-GapE is the repaired one, since the printed one is not δ-correct.",
        _claims(results, complexities),
        {
            "Mean queries:": [_means(results, name) for name in MEANS],
            "Table 1's complexities, and the paper's bounds:": complexities,
        },
        [f"best-arm-{name}" for name in ("fig1a.png", "fig1b.png", "fig1a.csv", "fig1b.csv")]
        + ["best-arm-table1.csv"],
        results,
    )


def _complexities(instance: str) -> dict[str, Any]:
    strong, weak, classical = bounds.complexities(MEANS[instance])
    return {
        "instance": instance,
        "strong oracle": strong,
        "weak oracle": weak,
        "classical": classical,
        "Theorem 1": bounds.theorem_1(MEANS[instance], DELTA),
        "Theorem 3": bounds.theorem_3(MEANS[instance], DELTA),
    }


def _means(results: StudyResults, instance: str) -> dict[str, Any]:
    row: dict[str, Any] = {"instance": instance}
    for method in METHODS:
        mean = results.summary(method, instance).mean
        row[method] = mean["queries"]
        if method in QUANTUM:
            row[f"{method}, assumed"] = mean["assumed_queries"]
    return row


def _claims(results: StudyResults, complexities: list[dict[str, Any]]) -> list[Claim]:
    def costs(methods: Sequence[str], column: str = "queries") -> np.ndarray:
        """Shaped (methods, instances)."""
        return np.array(
            [[results.summary(method, name).mean[column] for name in MEANS] for method in methods]
        )

    real, assumed, classical = costs(QUANTUM), costs(QUANTUM, "assumed_queries"), costs(CLASSICAL)
    strongest, default = costs([STRONGEST, DEFAULT])

    def beats(claim: str, quantum: np.ndarray, rival: np.ndarray) -> Claim:
        ratios = quantum.max(axis=0) / rival
        measured = (
            f"Both do on {np.sum(ratios < 1)} of {len(ratios)} instances. The costlier of them "
            f"takes {span(ratios)} times the queries."
        )
        return Claim("Fig. 1", claim, measured, verdict(ratios < 1))

    ladders = np.concatenate([classical, real])[:, : len(GAPS)]
    powers = -np.polyfit(np.log(list(GAPS.values())), np.log(ladders).T, 1)[0]
    growth = zip([*CLASSICAL, *QUANTUM], powers, strict=True)
    constants = (bounds.PAPER_C1 * real / assumed).ravel()
    likeness = real[1] / real[0]
    runs = len(MEANS) * results.trials
    errors = dict(zip(METHODS, (1 - costs(list(METHODS), "correct")).mean(axis=1), strict=True))
    ordered = [
        row["strong oracle"] <= row["weak oracle"] <= row["classical"] for row in complexities
    ]
    ceilings = np.array([row["Theorem 3"] for row in complexities])
    return [
        beats(
            "Q-Elim and Q-GapE beat SuccElim and UGapEc, if C₁ = 10 is assumed.",
            assumed,
            classical.min(axis=0),
        ),
        beats("The same, by the queries really made.", real, classical.min(axis=0)),
        beats(
            "Q-Elim and Q-GapE beat a modern classical method, top-two.", real, strongest
        )._replace(source="not in the paper"),
        Claim(
            "Fig. 1a",
            "As the gap Δ shrinks, classical queries grow faster: Δ⁻² against Δ⁻¹.",
            "Fitted powers of 1/Δ: " + ", ".join(f"{name} {x:.2f}" for name, x in growth) + ".",
            verdict(powers[2:] < powers[:2].min()),
        ),
        Claim(
            "Fig. 1",
            "Q-Elim and Q-GapE perform alike (here: within a factor of 1.5).",
            f"Q-GapE takes {span(likeness)} times the queries of Q-Elim.",
            verdict(np.abs(np.log(likeness)) < math.log(1.5)),
        ),
        Claim(
            "Section 5",
            "An estimate costs at most (C₁/ε) ln(1/δ) with C₁ = 10.",
            f"Phase estimation with a median has C₁ = {span(constants, 1)}.",
            verdict(constants <= bounds.PAPER_C1),
        ),
        Claim(
            "Theorems 3, 4",
            f"The answer is wrong with probability at most δ = {DELTA}.",
            f"Wrong in {runs:,} runs each: "
            + ", ".join(f"{name} {errors[name] * runs:.0f}" for name in [*QUANTUM, DEFAULT])
            + ".",
            verdict(errors[name] <= DELTA for name in QUANTUM),
        ),
        Claim(
            "Theorem 3",
            "Q-Elim stays under its bound, with C₁ = 10 on both sides.",
            f"It takes {span(assumed[0] / ceilings)} of the bound.",
            verdict(assumed[0] <= ceilings),
        ),
        Claim(
            "Table 1",
            "The complexities are ordered: strong oracle ≤ weak oracle ≤ classical.",
            f"They are on {sum(ordered)} of {len(ordered)} instances.",
            verdict(ordered),
        ),
        Claim(
            "not in the paper",
            "qlearn's default beats all of these.",
            f"The cheaper of Q-Elim and Q-GapE takes {span(real.min(axis=0) / default, 0)} times "
            f"its queries, and top-two {span(strongest / default, 1)} times.",
            verdict(default < np.vstack([real, classical, strongest]).min(axis=0)),
        ),
    ]
