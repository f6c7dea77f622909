"""What identification does otherwise on a strong oracle."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from qlearn.arms.strong_arms import IndexArm
from qlearn.base import checks
from qlearn.base.protocols import Arms, Estimator, Identifier, Standing
from qlearn.base.views import ArmsView
from qlearn.methods.registry import IDENTIFIERS, NamedMethod
from qlearn.methods.strong import search
from qlearn.questions.results import Identification
from qlearn.questions.selection import Selection
from qlearn.questions.session import Session, Setup

_SEARCH = NamedMethod("strong", search.identify, "none")


@dataclass(frozen=True, kw_only=True)
class StrongIdentification(Identification):
    """What `best_arm` and `top_arms` return for a `StrongOracle`.

    An arm that was only ever searched in superposition has an interval, and for an estimate only
    the middle of it.

    Attributes:
        strong_queries: The queries with the index in superposition. With those on single arms,
            which `queries_per_arm` counts, they add up to `queries`.
        uses_per_oracle: If the oracle was built from separate arms, how often each one's circuit
            ran. Every strong query runs all of them once. None for a circuit with an index.

    >>> oracle = qlearn.StrongOracle([0.2, 0.7, 0.4])
    >>> result = qlearn.best_arm(oracle, method="strong", device="exact", seed=1)
    >>> result.strong_queries + sum(result.queries_per_arm.values()) == result.queries
    True
    """

    strong_queries: int
    uses_per_oracle: dict[Hashable, int] | None = field(repr=False)

    def ranking(self) -> list[Hashable]:
        chosen = set(self.arms)
        return sorted(
            super().ranking(), key=lambda name: not (name in chosen or self.queries_per_arm[name])
        )

    def table(self) -> list[tuple[str, ...]]:
        return [
            (name, mark, "-" if queries == "0" else estimate, interval, queries)
            for name, mark, estimate, interval, queries in super().table()
        ]

    def footer(self) -> list[str]:
        total, *rest = super().footer()
        split = [
            f"{self.strong_queries:,} of the queries were strong queries, on all arms at once, and "
            f"{self.queries - self.strong_queries:,} were on single arms."
        ]
        if self.uses_per_oracle and self.strong_queries:
            split.append(
                f"A strong query uses each of the {len(self.uses_per_oracle):,} oracles once, "
                f"which makes {sum(self.uses_per_oracle.values()):,} uses in all."
            )
        return [total, *split, *rest]


class StrongSelection(Selection):
    """The handle has one arm more than the user's, which takes the searches in superposition."""

    def __init__(
        self,
        setup: Setup,
        m: int,
        delta: float,
        method: str | Identifier,
        estimator: str | Estimator,
        tolerance: float | None,
    ) -> None:
        if not callable(method):
            method = checks.choice("method", method, ["auto", "strong", *IDENTIFIERS.names()])
        self._forced = method == "strong"
        if self._forced:
            _SEARCH.require(setup.noise)
        single = "auto" if self._forced else method
        super().__init__(setup, m, delta, single, estimator, tolerance)
        self._single = self.method
        is_free = setup.noise == _SEARCH.noise_tolerance and setup.options.max_depth is None
        if self._forced or (method == estimator == "auto" and is_free):
            self.method = _SEARCH._replace(is_default=not self._forced)

    def standings(self, arms: Arms, rng: np.random.Generator) -> Iterator[Standing]:
        if self.method.name != _SEARCH.name:
            return super().standings(ArmsView(arms, range(len(arms) - 1)), rng)
        weak = self._single.function
        return search.identify(arms, self.goal, rng, weak=weak, forced=self._forced)

    def result(self, session: Session) -> StrongIdentification:
        result, strong = super().result(session), session.ledger.per_arm[-1]
        if not (self._forced or strong):
            result = replace(result, method=self._single.name)
        uses = {name: queries + strong for name, queries in result.queries_per_arm.items()}
        has_index = isinstance(session.setup.arms[0], IndexArm)
        return StrongIdentification(
            **vars(result), strong_queries=strong, uses_per_oracle=None if has_index else uses
        )
