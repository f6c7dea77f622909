"""ADAPT-VQE from shots: a whole run, or one choice of the next gate, with a stated confidence."""

from qlearn.adapt.optimizer import AdaptiveOptimizer
from qlearn.adapt.results import AdaptStep, GroundState
from qlearn.adapt.search import ground_state
from qlearn.adapt.selection import OperatorChoice, select

__all__ = [
    "AdaptStep",
    "AdaptiveOptimizer",
    "GroundState",
    "OperatorChoice",
    "ground_state",
    "select",
]
