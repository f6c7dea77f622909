"""The circuits, as PennyLane operations for your own QNodes."""

from qlearn.templates.estimation import AmplitudeEstimation, TaperedAmplitudeEstimation
from qlearn.templates.grover import ApplyOracle, GroverIterate

__all__ = ["AmplitudeEstimation", "ApplyOracle", "GroverIterate", "TaperedAmplitudeEstimation"]
