"""A stand-in for `shallow`, which is the default design. Delete it once "auto" maps there."""

from qlearn.identification.shallow import NOISE, identify

__all__ = ["NOISE", "identify"]
