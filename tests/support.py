"""Helpers that several test files share."""

import importlib.util
import os

import pytest
from scipy.stats import binom

# The chance that one statistical assertion fails although the code is right.
FALSE_ALARM = 1e-4


def most_failures(runs, rate):
    """More failures than this have probability below FALSE_ALARM, if each run fails at `rate`."""
    return int(binom.isf(FALSE_ALARM, runs, rate))


def needs(module):
    """Skips without an optional package, except in CI, where all of them must be there."""
    missing = importlib.util.find_spec(module) is None and not os.environ.get("CI")
    return pytest.mark.skipif(missing, reason=f"{module} is not installed")
