"""What a dry run takes the arms to be, in place of the means that only a run can find."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Request
from qlearn.questions.fixed_job import FixedJob
from qlearn.questions.session import Setup
from qlearn.questions.simulated_run import for_prices

# The most amplitudes × gates of arms whose real means and variances are simulated: some seconds.
_QUICK_WORK, _QUICK_WIRES = 2e9, 20


@dataclass(frozen=True)
class Rehearsal:
    """The case that a question is costed on."""

    means: Floats
    #: Whether enough is known to cost more than the first round.
    is_whole: bool = True
    #: Whether the circuits are simulated, to find how their readings vary.
    is_simulated: bool = False
    #: The means at the far end of the cost's range, where the circuits decide the cost.
    far_means: Floats | None = None
    #: The single batch of plain runs that would answer the question.
    fixed_job: Sequence[Request] = ()


def dearest_means(setup: Setup, gap: float | None = None, m: int = 1) -> Floats:
    """Means at ½, or about it with the first `m` ahead of the rest by `gap`."""
    # Where magnitudes are ranked, a reward of zero lies at ½.
    middle = 0.75 if setup.ranking.is_signed else 0.5
    half = 0.0 if gap is None else min(setup.arm_set.precision("gap", gap) / 2, 1 - middle)
    return middle + np.where(np.arange(len(setup.arms)) < m, half, -half)


def comparison(setup: Setup, means: Floats, size: Callable[[FixedJob], list[Request]]) -> Rehearsal:
    """For a question whose cost follows the gaps in `means`. `size` gives its fixed job."""
    # Successes cost what their gap does, so their circuits have nothing to add.
    is_simulated = setup.rewards is not None and is_quick(setup)
    return Rehearsal(
        means,
        is_simulated=is_simulated,
        far_means=means if setup.rewards else None,
        fixed_job=size(FixedJob(for_prices(setup, is_simulated))),
    )


def is_quick(setup: Setup) -> bool:
    """Whether a dry run may simulate the circuits."""
    if not all(arm.is_known and arm.state_width <= _QUICK_WIRES for arm in setup.arms):
        return False
    work = sum(2**arm.state_width * arm.gate_count(arm.plain_run, False) for arm in setup.arms)
    return bool(work <= _QUICK_WORK)
