import os
from types import SimpleNamespace

# Set before NumPy loads: the tests' arrays are small, and workers would fight over threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"

import hypothesis
import pytest

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=30, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def cli(capsys):
    """Runs the `qlearn` command in this process, and gives its `code`, `out` and `err`."""
    from qlearn.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run
