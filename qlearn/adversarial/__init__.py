"""Learners for the adversarial bandit, one to a file. Each file names its class `LEARNER`."""

from qlearn.adversarial._learner import Learner

__all__ = ["Learner"]
