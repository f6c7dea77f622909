"""The circuits, as PennyLane operations for your own QNodes."""

from qlearn.templates.amplified_choice import AmplifiedChoice, ArmPhase, ArmState
from qlearn.templates.estimation import AmplitudeEstimation, TaperedAmplitudeEstimation
from qlearn.templates.grover import ApplyOracle, GroverIterate
from qlearn.templates.search import ThresholdSearch

__all__ = [
    "AmplifiedChoice",
    "AmplitudeEstimation",
    "ApplyOracle",
    "ArmPhase",
    "ArmState",
    "GroverIterate",
    "TaperedAmplitudeEstimation",
    "ThresholdSearch",
]
