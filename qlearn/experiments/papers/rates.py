"""Wang et al., "Quantum Best Arm Identification": the rates of Table 1, and Remark 7."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from qlearn import bounds
from qlearn.arms.strong import StrongOracle
from qlearn.base.angles import Floats
from qlearn.experiments.export import write_csv
from qlearn.experiments.papers.best_arm import DELTA
from qlearn.experiments.papers.report import Claim, Section, span, verdict
from qlearn.questions.top_arms import top_arms

#: For each row of Table 1: its method, and its complexity in words.
ROWS = {
    "classical": ("top-two", "Σ Δ⁻²"),
    "weak": ("shallow", "Σ Δ⁻¹"),
    "strong": ("strong", "√(Σ Δ⁻²)"),
}
TABLE_1 = "Table 1, mean queries for one arm at 0.5, √K at 0.5 − gap/K^¼ and the rest at 0.5 − gap:"
REMARK_7 = "Remark 7, mean queries on a strong oracle for m arms at ¾ among others at ¼:"
# Each is K and the gap. Only the search is quick to run on thousands of arms.
_TIERS = [(16, 0.2), (16, 0.05), (16, 0.0125), (64, 0.1), (256, 0.1)]
_MANY_TIERS = [(1024, 0.1), (4096, 0.1), (16384, 0.1)]
_ARMS, _TOPS = 1024, (1, 4, 16, 64)
# A fitted power may pass the claimed one by this much, for the logarithms that Õ hides. That is
# halfway to the power 1.5 of a search at one precision for all arms.
_SLACK = 0.25


def with_rates(section: Section, folder: Path, trials: int, seed: int) -> Section:
    """The paper's section, with measured rates. Its runs are not stored, so it makes few."""
    rng, trials = np.random.default_rng(seed), math.ceil(trials / 20)

    def measured(oracle: str, means: Floats, m: int = 1) -> dict[str, Any]:
        arms = StrongOracle if oracle == "strong" else list
        options: dict[str, Any] = {"method": ROWS[oracle][0], "device": "exact", "seed": rng}
        runs = (top_arms(arms(rng.permutation(means)), m, DELTA, **options) for _ in range(trials))
        return {
            "K": len(means),
            "m": m,
            "complexity": getattr(bounds.complexities(means.tolist(), m), oracle),
            "queries": float(np.mean([run.queries for run in runs])),
        }

    table = [
        {"oracle": oracle, "gap": f"{gap:g}"} | measured(oracle, _tiers(count, gap))
        for oracle in ROWS
        for count, gap in _TIERS + _MANY_TIERS * (oracle == "strong")
    ]
    tops = [
        {"oracle": "strong", "gap": "0.5"}
        | measured("strong", np.where(np.arange(_ARMS) < m, 0.75, 0.25), m)
        for m in _TOPS
    ]
    write_csv(folder / "best-arm-rates.csv", table + tops)
    return section._replace(
        claims=[*section.claims, *(_rate(oracle, table) for oracle in ROWS), _conjecture(tops)],
        tables=section.tables | {TABLE_1: table, REMARK_7: tops},
        files=[*section.files, "best-arm-rates.png", "best-arm-rates.csv"],
    )


def _tiers(count: int, gap: float) -> Floats:
    near = math.isqrt(count)
    return 0.5 - np.repeat([0, gap / count**0.25, gap], [1, near, count - near - 1])


def _power(rows: list[dict[str, Any]], column: str) -> float:
    """The slope of the queries against a column, both in logarithms."""
    x, y = np.log([[row[column], row["queries"]] for row in rows]).T
    return float(np.polyfit(x, y, 1)[0])


def _rate(oracle: str, table: list[dict[str, Any]]) -> Claim:
    rows, (method, rate) = [row for row in table if row["oracle"] == oracle], ROWS[oracle]
    power = _power(rows, "complexity")
    return Claim(
        "Table 1",
        f"With a {oracle} oracle, queries grow as {rate} (here: to a power within {_SLACK} of 1).",
        f'Those of "{method}" grow as its power {power:.2f}, and are '
        f"{span((row['queries'] / row['complexity'] for row in rows), 0)} times it.",
        verdict([abs(power - 1) <= _SLACK, abs(power - 1) < 2 * _SLACK]),
    )


def _conjecture(tops: list[dict[str, Any]]) -> Claim:
    power = _power(tops, "m")
    return Claim(
        "Remark 7",
        f"A strong oracle gives the top m in about √(Σ Δ⁻²) queries, whatever m is (here: they "
        f"grow no faster than m^{_SLACK}).",
        f"With that sum fixed, qlearn's grow as m^{power:.2f}. docs/theory/papers.md proves that "
        "no method meets the conjecture.",
        verdict([power <= _SLACK]),
    )
