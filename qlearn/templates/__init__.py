"""The circuits, as PennyLane operations for your own QNodes."""
