"""The kinds of study. Each is one file that defines `KIND`, and is found by its name."""

from qlearn.experiments.kinds._kind import Instance, Kind, Trial, Trials

__all__ = ["Instance", "Kind", "Trial", "Trials"]
