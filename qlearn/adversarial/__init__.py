"""Learners for the adversarial bandit, one to a file."""

from qlearn.adversarial._learner import Learner

__all__ = ["Learner"]
