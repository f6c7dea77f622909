"""Small circuits with known answers, to find out what a device really does."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pennylane as qml
from scipy.stats import chi2_contingency

from qlearn.arms.arm_set import as_arm_set
from qlearn.arms.oracle import Oracle
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.errors import OutOfBudgetError
from qlearn.base.measurements import Amplified, Counts, Qpe, Request
from qlearn.base.protocols import Arms
from qlearn.base.text import table
from qlearn.methods.mitigated.design import advised_error
from qlearn.methods.mitigated.model import FASTEST_DECAY
from qlearn.methods.registry import NamedMethod
from qlearn.questions.options import JournalPath, Options
from qlearn.questions.results import ON_DEVICE, Run
from qlearn.questions.session import Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOTS = 200
_FALSE_ALARM = 1e-4
# At these depths a mean of ¼ is amplified to 1, and one of ¾ to 0.
_DEPTHS = (3, 9, 15, 27, 51)
# A mitigated estimate takes about this many shots, times the square of the decay over its ε.
_SHOTS_AT_ONE_DECAY = 200
_ORDER, _TURN, _NEVER, _COIN, _QUARTER, _THREE_QUARTERS = range(6)


@dataclass(frozen=True, kw_only=True)
class DeviceCheck(Run):
    """What `check_device` returns: whether the device can be trusted, and how far depth goes.

    Attributes:
        bit_order: True if the wires were read in the right order.
        sign: True if the gates kept their signs.
        independent_draws: True if repeated jobs gave fresh and steady counts.
        contrast: By queries in one shot, the share of a three-qubit oracle's signal that is left.
        fades_at: The first depth tried at which under half is left, or None if there was none.

    Example:
        >>> check = qlearn.check_device("noisy.mixed", seed=0)
        >>> check.passed, check.precision < 0.01
        (True, True)
    """

    derived = ("decay", "precision")

    bit_order: bool
    sign: bool
    independent_draws: bool
    contrast: dict[int, float]
    fades_at: int | None

    @property
    def passed(self) -> bool:
        """Whether the first three checks all passed."""
        return self.bit_order and self.sign and self.independent_draws

    @property
    def decay(self) -> float | None:
        """The rate at which that signal fades with each query, or None if it was not measured."""
        if not self.contrast or (self.fades_at is None and len(self.contrast) < 2):
            return None
        depth = max(self.contrast)
        # The shots cannot tell a share beyond these limits.
        return -math.log(np.clip(self.contrast[depth], 0.05, 1 - 3 / _SHOTS)) / depth

    @property
    def precision(self) -> float | None:
        """About the least `epsilon` that `mitigate=True` reaches for such an oracle, if any."""
        if self.decay is None or self.decay > FASTEST_DECAY:
            return None
        return float(f"{advised_error(math.pi / 6, self.decay):.2g}")

    def advice(self) -> str:
        """What to do with this device, in a sentence or two."""
        if not self.passed:
            return "Do not trust results from this device until the failed check is explained."
        if self.decay is None:
            return "Too little is known of depth. Raise the budget, or the profile's limit on it."
        if min(self.contrast.values()) == 1:
            return f'No noise showed to depth {max(self.contrast)}. If there is none, use "none".'
        if self.precision is None:
            return "The signal fades too fast for mitigate. Only means on the device can be found."
        epsilon = float(f"{max(3 * self.precision, 0.001):.1g}")
        shots = float(f"{1000 + _SHOTS_AT_ONE_DECAY * (self.decay / epsilon) ** 2:.1g}")
        return (
            f"For a circuit like this one, mitigate finds the noiseless mean to ±{epsilon:g} in "
            f"about {shots:,.0f} shots, and at best to ±{self.precision:g}. Both errors grow in "
            "proportion to a circuit's two-qubit gates."
        )

    def __str__(self) -> str:
        verdicts = {
            "bit order": self.bit_order,
            "sign": self.sign,
            "independent draws": self.independent_draws,
        }
        rows = [(name, "ok" if is_ok else "FAILED") for name, is_ok in verdicts.items()]
        left = ", ".join(f"{share:.0%} at {depth}" for depth, share in self.contrast.items())
        rows.append(("signal, by depth", left or "not measured"))
        rows.append(("fades at depth", f"{self.fades_at or 'none of these'}"))
        if self.decay is not None:
            rows.append(("decay", f"{-math.expm1(-self.decay):.2%} a query"))
        cost, _, _, *notes = self.footer()
        return "\n".join([table(rows[0], rows[1:], left=2), "", self.advice(), cost, *notes])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The signal that is left, against the depth."""
        from qlearn.plots.devices import plot_contrast

        return plot_contrast(self, ax)


def check_device(
    device: DeviceLike,
    budget: int | None = None,
    seed: checks.Seed = None,
    *,
    journal: JournalPath = None,
) -> DeviceCheck:
    """Test bit order, signs, independence of draws, and how deep a signal survives.

    The first three cost 3,400 queries. The last goes deeper until the signal has halved, or
    `budget` or 45,400 queries are spent. The arguments and the errors are those of `top_arms`.

    Returns:
        A `DeviceCheck`, whose `advice()` says what precision the device allows.

    >>> qlearn.check_device("default.qubit", seed=0).passed
    True
    """
    options = Options(device=device, noise="none", budget=budget, seed=seed, journal=journal)
    setup = Setup(as_arm_set(_known_oracles()), options)
    with setup.open({"method": "check-device"}) as session:
        arms = session.arms
        probes = [Request(arm, Amplified(), _SHOTS) for arm in (_ORDER, _TURN)]
        if arms.allows(_NEVER, Qpe(1)):
            probes.append(Request(_NEVER, Qpe(1), _SHOTS))
        order, turn, *phase = map(_rate, arms.measure(probes))
        is_independent = _draws_are_independent(arms)
        contrast = _contrast(arms)
        report = session.report(NamedMethod("check-device", check_device, "any"))
        report["about"] = ON_DEVICE
        return DeviceCheck(
            bit_order=order > 0.5,
            # Without its sign, the Grover iterate makes a mean of 0 read as 1.
            sign=turn < 0.5 and all(rate < 0.5 for rate in phase),
            independent_draws=is_independent,
            contrast=contrast,
            fades_at=next((depth for depth, left in contrast.items() if left < 0.5), None),
            **report,
        )


def _known_oracles() -> list[Oracle]:
    def there_and_back() -> None:
        qml.RY(np.pi / 2, 0)
        qml.Hadamard(0)

    def both_of_two_coins() -> None:
        qml.Hadamard(0)
        qml.Hadamard(1)
        qml.Toffoli([0, 1, 2])

    oracles = [
        Oracle(qml.X(0), good="100", wires=range(3)),
        Oracle(there_and_back, flag=0),
        Oracle.bernoulli(0),
        Oracle.bernoulli(0.5),
        Oracle(both_of_two_coins, flag=2),
        Oracle(both_of_two_coins, good="0", wires=[2]),
    ]
    return [oracle.unlabelled() for oracle in oracles]


def _draws_are_independent(arms: Arms) -> bool:
    """The same coin, three times in each of four jobs: no count may repeat, and none may drift."""
    jobs = [arms.measure([Request(_COIN, Amplified(), _SHOTS)] * 3) for _ in range(4)]
    table = np.array([[(counts.get(0, 0), counts.get(1, 0)) for counts in job] for job in jobs])
    heads = table[..., 1]
    if (heads == heads[:1]).all() or (heads == heads[:, :1]).all():
        return False
    return bool(chi2_contingency(table.reshape(-1, 2)).pvalue > _FALSE_ALARM)


def _contrast(arms: Arms) -> dict[int, float]:
    """A crest less a trough, so that it does not matter where the noise drifts to."""
    contrast: dict[int, float] = {}
    with suppress(OutOfBudgetError):
        for depth in _DEPTHS:
            shot = Amplified(depth)
            if not arms.allows(_QUARTER, shot) or min(contrast.values(), default=1) < 0.5:
                break
            requests = [Request(arm, shot, _SHOTS) for arm in (_QUARTER, _THREE_QUARTERS)]
            crest, trough = map(_rate, arms.measure(requests))
            contrast[depth] = crest - trough
    return contrast


def _rate(counts: Counts) -> float:
    return counts.get(1, 0) / sum(counts.values())
