from qlearn.backends.allowance import DEAR_JOBS, checked_tariff  # noqa: F401  SHIM: for race.py
