"""A large job's outcomes, taken into the e-processes in steps that the grid can keep up with.

The steps go from shallow to deep, and the grid is refined between them. The grid and the forecast
of each step depend only on the steps before it, so the e-processes stay valid. See "Why the
guarantee still holds" in docs/theory/sequential.md.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from qlearn.base.angles import Floats
from qlearn.methods.amplified.e_process import EProcess

# A step adds at most this multiple of an arm's information so far, or this many shots.
_MOST_GROWTH, _FEW_SHOTS = 3.0, 64
# Before a step of n shots, cells are halved until width × depth is below this over √n, and a limit.
_FINE_PHASE, _MOST_PHASE = 0.6, 0.5
# That stops at this share of the arm's distance from the cut, so that the grid does not grow with
# the number of arms.
_WIDTH_PER_GAP = 1 / 24

#: From all arms' estimates, the angle at which the question divides them.
Cut = Callable[[Floats], float]


def observe_in_steps(
    process: EProcess,
    outcomes: Mapping[int, Sequence[tuple[int, int, int]]],
    cut: Cut,
    ample: float,
    rng: np.random.Generator,
) -> None:
    """`outcomes` has each arm's depths, with their ones and zeros.

    Cells that are ruled out by `ample` nats are not refined.
    """
    # Only the depth orders them. An order that depended on the outcomes would void the guarantee.
    stacks = {arm: sorted(own, key=lambda each: -each[0]) for arm, own in outcomes.items()}
    while stacks := {arm: stack for arm, stack in stacks.items() if stack}:
        step = []
        for arm, stack in stacks.items():
            depth, ones, zeros = stack.pop()
            most = max(int(_MOST_GROWTH * process.information[arm] / (4 * depth**2)), _FEW_SHOTS)
            if ones + zeros > 2 * most:
                # Independent shots are equally likely to have come in any order.
                first = int(rng.hypergeometric(ones, zeros, most))
                stack.append((depth, ones - first, zeros - most + first))
                ones, zeros = first, most - first
            step.append((arm, depth, ones, zeros))
        _observe(process, np.array(step, dtype=float).T, cut, ample)


def _observe(process: EProcess, step: Floats, cut: Cut, ample: float) -> None:
    arms, depths, shots = step[0].astype(np.intp), step[1], step[2] + step[3]
    angles = process.angles[arms]
    widths = np.minimum(_FINE_PHASE / np.sqrt(shots), _MOST_PHASE) / depths
    widths = np.maximum(widths, _WIDTH_PER_GAP * np.abs(angles - cut(process.angles)))
    while process.refine_for(arms, widths, ample):
        pass
    # Shots too deep for the cell of an arm's estimate could only mislead its posterior.
    cells = np.searchsorted(process.edges[1:-1], angles)
    is_seen = depths * process.widths[cells] <= _MOST_PHASE
    process.observe(arms[is_seen], *step[1:, is_seen])
