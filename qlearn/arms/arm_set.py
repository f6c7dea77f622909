"""The arms of one call, with their names and the units of their means."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from qlearn.arms.oracle_arms import MeanArm, OracleArm
from qlearn.backends.arm import Arm
from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.gradients import refuse_gradient
from qlearn.base.rewards import Rewards

if TYPE_CHECKING:
    from qlearn.arms.reward_arms import RewardArm
    from qlearn.backends.simulator import States

# Finer than this, a window takes minutes to find and a circuit gigabytes to hold.
FINEST_PRECISION = 1e-6
# The most that a default tolerance may be of the standard deviation of an observable's eigenvalues.
_COARSEST_DEFAULT = 0.01


@dataclass(frozen=True)
class ArmSet:
    names: Sequence[Hashable]
    arms: Sequence[Arm]
    #: Learners work in [0, 1]; these are its ends in the user's units.
    scale: tuple[float, float] = (0.0, 1.0)

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0]

    def in_units(self, means: Any) -> Any:
        return self.scale[0] + self.span * np.clip(means, 0.0, 1.0)

    def precision(self, name: str, value: Any) -> float:
        """An ε or a tolerance in the user's units, as a share of the range."""
        share = checks.number(name, value, 0, self.span, strict=True) / self.span
        if share < FINEST_PRECISION * (1 - 1e-9):
            raise InputError(
                f"{name} is {value:g}, and the finest that can be run is "
                f"{FINEST_PRECISION * self.span:g}. Raise it."
            )
        return share

    def check_default_tolerance(self, share: float) -> None:
        """An observable's range is only a bound, and a share of it may be absurdly coarse."""
        spreads = [
            terms.spread
            for each in self._rewarded
            if (terms := each.oracle.encoded) and not terms.is_diagonal
        ]
        if spreads and share * self.span > _COARSEST_DEFAULT * max(spreads):
            raise InputError(
                f"The default tolerance would call means within {share * self.span:.2g} of each "
                "other a tie, which is coarse for this observable. Give tolerance=, in its units: "
                "the largest difference that does not matter to you."
            )

    def require_inverses(self, who: str, remedy: str) -> None:
        """`who` opens the refusal, as in "mitigate runs an arm"."""
        for name, arm in zip(self.names, self.arms, strict=False):
            if arm.why_irreversible:
                raise InputError(
                    f"{who} backwards, and arm {name!r} has no inverse: {arm.why_irreversible}. "
                    + remedy
                )

    def centred(self) -> "ArmSet":
        """With a reward of zero in the middle of the scale."""
        if not self._rewarded:
            raise InputError(
                'A strong oracle cannot be ranked by "magnitude" if its rewards have both signs. '
                'Give the arms as a list, or find the "highest" and the "lowest".'
            )
        end = max(map(abs, self.scale))
        arms = [each.on_scale((-end, end)) for each in self._rewarded]
        return ArmSet(self.names, arms, (-end, end))

    def with_arm(self, name: Hashable, given: Any) -> "ArmSet":
        """With one more mean or oracle. The scale stays, since outcomes so far were read on it."""
        if name in self.names or len(self.arms) > len(self.names):
            raise InputError(f"Arm {name!r} needs a new name, and cannot join a strong oracle.")
        checked, rewarded = _checked(name, given, is_sampled=True), self._rewarded
        if _is_drawn(checked):
            raise InputError(f"Arm {name!r} is no one circuit, so it must be there from the start.")
        ends, (low, high) = getattr(checked, "reward_range", None), self.scale
        if bool(ends) != bool(rewarded) or (ends and not low <= ends[0] <= ends[1] <= high):
            needs = f"a reward between {low:g} and {high:g}" if rewarded else "no reward"
            raise InputError(f"To join these arms, arm {name!r} must have {needs}.")
        _check_one_order([*(each.oracle for each in rewarded), checked])
        states = next((each.states for each in rewarded if hasattr(each, "states")), None)
        added = _arms([checked], self.arms[0].scale, states)
        return ArmSet([*self.names, name], [*self.arms, *added], self.scale)

    def rewards(self, devices: Sequence[Hashable] = ()) -> Rewards | None:
        """On the scale from 0 to 1. Arms share their shots only if they share one of `devices`."""
        if not (oracles := [each.oracle for each in self._rewarded]):
            return None
        observables = [each.observable * (1 / self.span) for each in oracles if each.observable]
        states = zip(
            (object() if each.source else each.state for each in oracles),
            devices or [None] * len(oracles),
            strict=True,
        )
        numbers: dict[Hashable, int] = {}
        return Rewards(
            observables,
            [numbers.setdefault(state, len(numbers)) for state in states],
            origin=-self.scale[0] / self.span,
            is_encoded=any(each.encoded for each in oracles),
            share_points=len(points := {getattr(each, "points", None) for each in self.arms}) == 1
            and None not in points,
        )

    @cached_property
    def _rewarded(self) -> Sequence["RewardArm"]:
        """The arms, if all are separate oracles with rewards."""
        return cast("list[RewardArm]", self.arms) if all(each.scale for each in self.arms) else []


def as_arm_set(arms: Any, is_sampled: bool = True) -> ArmSet:
    """From a list, or a dict by name, of oracles, circuits that return `qml.expval`, or means.

    Oracles that are not sampled, but go into a template, may have trainable parameters.
    """
    # A pandas Series has names too, but is no Mapping.
    if isinstance(arms, Mapping) or hasattr(arms, "items"):
        pairs = list(arms.items())
    elif isinstance(arms, Iterable) and not isinstance(arms, str | set):
        pairs = list(enumerate(arms))
    else:
        raise InputError(
            "Here arms must be a list, or a dict by name, of oracles or of means, not a "
            f"{type(arms).__name__}."
        )
    if not pairs:
        raise InputError("There are no arms. Give at least two oracles or means.")
    names = [name for name, _ in pairs]
    if len(set(names)) < len(names):
        raise InputError("Two arms have the same name. Give each its own.")

    checked = [_checked(name, arm, is_sampled) for name, arm in pairs]
    _check_one_order(checked)
    if any(_is_drawn(arm) and arm.reward_range == (0, 1) for arm in checked):
        checked = list(map(_with_reward, checked))
    ranges = [getattr(arm, "reward_range", None) for arm in checked]
    scale = None
    if known := [each for each in ranges if each is not None]:
        if len(known) < len(ranges):
            raise InputError(
                "Some arms have a reward and some do not. Give reward= to all of them."
            )
        scale = min(low for low, _ in known), max(high for _, high in known)
    return ArmSet(names, _arms(checked, scale), scale or (0.0, 1.0))


def _arms(
    checked: list[Any], scale: tuple[float, float] | None, states: "States | None" = None
) -> list[Arm]:
    """The one place that decides which kind of arm a mean or an oracle becomes."""
    if scale is None:
        return [MeanArm(each) if isinstance(each, float) else OracleArm(each) for each in checked]
    from qlearn.arms.reward_arms import EncodedArm, RewardArm
    from qlearn.backends.simulator import States

    states = states or States()
    return [
        _drawn_arm(each, scale)
        if each.source
        else (EncodedArm if each.encoded else RewardArm)(each, scale, states)
        for each in checked
    ]


def _drawn_arm(oracle: Any, scale: tuple[float, float]) -> Arm:
    from qlearn.arms.drawn_arms import MixtureArm, SamplerArm

    if members := getattr(oracle.source, "members", None):
        try:
            return MixtureArm(oracle, scale, as_arm_set(members).arms)
        except InputError as error:
            raise type(error)(f"In a mixture: {error}") from None
    return SamplerArm(oracle, scale)


def _is_drawn(checked: Any) -> bool:
    """Whether it is a sampler or a mixture. Plain means must not load PennyLane to find out."""
    return bool(getattr(checked, "source", None))


def _with_reward(checked: Any) -> Any:
    """Beside values from 0 to 1, a success is worth 1."""
    from qlearn.arms.oracle import Oracle

    oracle = Oracle.bernoulli(checked) if isinstance(checked, float) else checked
    return oracle if oracle.reward_range else oracle.with_success_as_reward()


def _check_one_order(arms: list[Any]) -> None:
    if guessed := [arm for arm in arms if getattr(arm, "guessed_order", ())]:
        from qlearn.circuits.wire_order import check_one_meaning

        check_one_meaning((arm.guessed_order, arm.rewards) for arm in guessed)


def _checked(name: Hashable, arm: Any, is_sampled: bool) -> Any:
    refuse_gradient([arm])
    if isinstance(arm, Real | np.ndarray):
        return checks.number(f"The mean of arm {name!r}", arm, 0, 1)
    from qlearn.arms.oracle import Oracle

    if callable(arm):
        try:
            arm = Oracle(arm)
        except InputError as error:
            raise type(error)(f"Arm {name!r}: {error}") from None
    if not isinstance(arm, Oracle):
        raise InputError(
            f"Arm {name!r} is a {type(arm).__name__}, not an oracle or a mean. Say what counts as "
            "success: qlearn.Oracle(circuit, flag=...) or qlearn.Oracle(circuit, good=[...])."
        )
    if is_sampled and not _is_drawn(arm):
        refuse_gradient(arm.plain.parameters)
    return arm
