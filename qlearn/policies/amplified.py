"""A base law, reshaped by amplitude amplification: in closed form, or by a circuit on a device."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from qlearn.backends.analytic import exact_search, is_exact
from qlearn.base import amplification, checks
from qlearn.base.amplification import PhaseRule, Plan
from qlearn.base.angles import Floats
from qlearn.base.errors import DeviceError, InputError
from qlearn.execution.allowance import Funds, TariffLike, checked_tariff
from qlearn.policies.base import BaseLearner
from qlearn.policies.maximum import find_maximum
from qlearn.policies.vectors import Index, Number, Vector

#: A `PhaseRule`, its four weights, or a function from arrays (p, disparity) to φ.
Rule: TypeAlias = Callable[[Floats, Floats], Any] | Sequence[float] | None

#: No arm is drawn with less than this share of its base probability: by `QAA` on any device, and
#: through the fault of a noisy device by any policy.
LEAST_SHARE = 0.25
NOISY_SHOTS = 100
#: The settings that mean nothing without a device.
DEVICE_SETTINGS = (*Funds._fields, "shots", "gain")


@dataclass(eq=False, repr=False, kw_only=True)
class AmplifiedLearner(BaseLearner):
    """Draws from ς times its `base_law`, with all that this frees on a leader."""

    rule: Rule = None
    disparity: Literal["others", "all"] = "others"
    leader: Literal["classical", "quantum"] = "classical"
    leader_delta: float = 0.05
    budget: int | None = None
    tariff: TariffLike = None
    max_cost: float | None = None
    shots: int | None = None
    gain: float = 1.0

    def start(self) -> None:
        super().start()
        rule = self.rule
        self.phase_of: Any = rule if rule is None or callable(rule) else PhaseRule(rule)
        self.over_all = checks.choice("disparity", self.disparity, ("others", "all")) == "all"
        self.gain = checks.number("gain", self.gain, 0, strict=True)
        self.leader_delta = checks.delta(self.leader_delta, "leader_delta")
        if checks.choice("leader", self.leader, ("classical", "quantum")) == "quantum":
            self.comparisons = np.zeros(self.trials, dtype=np.intp)
        #: The shots whose counts make each law, or None if the arm is itself a measurement.
        self.law_shots: int | None = None
        if not is_exact(self.device):
            self.connect()
        elif self.funds != Funds() or self.shots is not None or self.gain != 1:
            raise InputError(
                'budget, tariff, max_cost, shots and gain need a device: "exact" runs no circuit.'
            )

    @property
    def funds(self) -> Funds:
        return Funds(self.budget, self.tariff, self.max_cost)

    # The way to a device. Its imports are here, so that "exact" does not wait for PennyLane.

    def connect(self) -> None:
        from qlearn.execution.qnodes import QNodeRunner

        if self.tariff is not None:
            self.tariff = checked_tariff(self.tariff)
        self.runner = QNodeRunner(self.device, self.rng, self.funds)
        self.circuits(self.arms)
        if self.shots is not None or not self.runner.target.ideal or self.gain != 1:
            shots = NOISY_SHOTS if self.shots is None else self.shots
            self.law_shots = checks.count("shots", shots)

    def circuits(self, arms: int) -> Any:
        """The circuits for this many arms, if the device has room for them."""
        from qlearn.execution.choices import ChoiceCircuits

        # The user may have raised a limit since the last round.
        self.runner.set_funds(self.funds)
        return ChoiceCircuits(self.runner, arms)

    def rearrange(self, places: list[int]) -> None:
        if self.runner:
            self.circuits(len(places))
        super().rearrange(places)

    # The amplified law.

    @abstractmethod
    def base_law(self) -> Vector:
        """The probabilities before amplification."""

    def law(self) -> Vector:
        base = self.base_law()
        leader, sigma = self.target(base)
        law = self.amplified(base, leader, sigma)
        return self.from_counts(law) if self.law_shots else law

    def target(self, base: Vector) -> tuple[Index, Number]:
        """The leader, and the factor ς on all other arms. Any leader gives a valid law."""
        leader = self.find(base, largest=True)
        return leader, self.sigma(base[leader])

    def amplified(self, base: Vector, leader: Index, sigma: Number) -> Vector:
        # q = ς p, with 1 − ς more on the leader.
        self.plan = base, leader, sigma
        law = self.xp.multiply(base, sigma)
        law[leader] += 1.0 - sigma
        return law

    def sigma(self, p: Number) -> Number:
        """The ς that the rule gives a leader of base probability p."""
        xp, size = self.xp, self.arms
        if size == 1:
            return 1.0
        # The mean of the other arms' probabilities over the leader's. A wrong leader may have
        # less than 1/K, and is then not amplified.
        inverse = 1.0 / xp.maximum(p, 1.0 / size)
        disparity = inverse / size if self.over_all else (inverse - 1.0) / (size - 1.0)
        if self.phase_of is None:
            return amplification.paper_sigma(p, disparity)
        p, disparity = np.atleast_1d(p, np.minimum(disparity, 1.0))
        phi = np.asarray(self.phase_of(p, disparity), dtype=float)
        if phi.shape not in ((), p.shape) or not np.isfinite(phi).all():
            raise InputError(f"A rule must return one finite phase for each p, not {phi!r}.")
        # Matched phases outside the monotone range can raise ς above 1.
        return xp.number(np.minimum(amplification.sigma(phi, p), 1.0))

    def find(self, vector: Vector, largest: bool) -> Index:
        if self.comparisons is None or self.arms == 1:
            return self.xp.argmax(vector) if largest else self.xp.argmin(vector)
        table = self.xp.table(vector) * (1 if largest else -1)
        search = (
            self.circuits(self.arms).search if self.runner else partial(exact_search, rng=self.rng)
        )
        leaders, spent = np.array(
            [find_maximum(row, search, self.leader_delta, self.rng) for row in table]
        ).T
        self.comparisons += spent
        return self.xp.index(leaders)

    def circuit_plan(self) -> Plan:
        base, leader, sigma = self.plan
        return Plan(self.xp.table(base), self.xp.arms(leader), self.xp.as_array(sigma))

    def from_counts(self, ideal: Vector) -> Vector:
        plan, law = self.circuit_plan(), self.xp.table(ideal)
        circuits = self.circuits(self.arms)
        # With nothing to amplify, a noisy circuit could only spoil the base law.
        for trial in np.flatnonzero(plan.sigma < 1):
            single = Plan._make(part[trial : trial + 1] for part in plan)
            (counts,) = circuits.counts(in_one_step(single), self.law_shots, self.gain)
            law[trial] = law_from_counts(plan.base[trial], law[trial], counts)
        return self.xp.vector(law)

    def choose(self, law: Vector) -> Index:
        if self.law_shots or not self.runner or self.arms == 1:
            return self.xp.draw(law, self.rng)
        counts = self.circuits(self.arms).counts(in_one_step(self.circuit_plan()), 1)
        possible = counts * self.xp.table(law)
        if not possible.any(axis=1).all():
            raise DeviceError(
                f"{self.runner.target.name} gave an outcome that an ideal device cannot give. "
                'Set noise = "any" in its profile, or give the policy shots=100.'
            )
        return self.xp.index(possible.argmax(axis=1))

    def progress(self) -> dict[str, Any]:
        # A law that took random draws or shots to find is part of the state.
        prepared = None
        if self.prepared is not None and (self.runner or self.comparisons is not None):
            prepared = [self.xp.table(self.prepared).tolist(), self.xp.arms(self.plan[1])]
        spent = None if self.comparisons is None else self.comparisons.tolist()
        paid = (
            self.runner.ledger.state() if self.runner else {"shots": 0, "jobs": 0, "accounts": {}}
        )
        return super().progress() | paid | {"comparisons": spent, "prepared": prepared}

    def resume(self, progress: dict[str, Any]) -> None:
        super().resume(progress)
        if self.runner:
            self.runner.ledger.restore(progress)
        if self.comparisons is not None:
            self.comparisons[:] = progress["comparisons"]
        if progress["prepared"]:
            law, leader = self.xp.from_array(progress["prepared"][0]), progress["prepared"][1]
            with self.among(self.prepared_for or list(range(self.arms))):
                base, at = self.base_law(), self.xp.index(leader)
            ideal = self.amplified(base, at, min((1 - law[at]) / (1 - base[at] + 1e-300), 1.0))
            # A device that replaces a noisy one must not inherit a law that it does not draw from.
            self.prepared = law if self.law_shots or np.allclose(law, ideal, 1e-9) else ideal


def law_from_counts(base: Floats, ideal: Floats, counts: Floats) -> Floats:
    """A law to draw from, given a noisy device's counts of each real arm."""
    if not counts.any():
        return ideal
    floor = np.minimum(LEAST_SHARE * base, ideal)
    excess = np.maximum(counts / counts.sum() - floor, 0.0)
    return floor + excess * ((1 - floor.sum()) / excess.sum())


def in_one_step(plan: Plan) -> Plan:
    """A plan with the same law that one step can reach, since a step triples the angle at most.

    A leader that is too unlikely for that gets more of the prepared state. Further steps would do
    as well, but their number grows as 1/√p, without bound.
    """
    rows = np.arange(len(plan.base))
    rest = 1 - plan.base[rows, plan.leader]
    most_rest = np.cos(np.arccos(np.sqrt(np.clip(plan.sigma * rest, 0, 1))) / 3) ** 2
    share = most_rest / np.maximum(rest, most_rest)
    return Plan(Plan(plan.base, plan.leader, share).law(), plan.leader, plan.sigma / share)
