import subprocess
import sys

import numpy as np
import pytest
from scipy.signal.windows import dpss

from qlearn.base.windows import slepian


@pytest.mark.parametrize(("size", "half_width"), [(2, 0.4), (10, 0.5), (256, 0.03), (40_000, 1e-4)])
def test_the_window_is_scipys(size, half_width):
    (expected,), (inside,) = dpss(size, size * half_width / np.pi, Kmax=1, return_ratios=True)
    window, miss = slepian(size, half_width)
    assert window == pytest.approx(expected, abs=1e-9)
    assert miss == pytest.approx(1 - inside, rel=1e-7)


def test_a_worker_of_a_study_loads_no_heavy_module_for_it():
    code = (
        "import sys, qlearn.experiments.tasks, qlearn.base.windows as windows;"
        "windows.window_size(0.01, 0.05);"
        "print({'scipy.signal', 'scipy.stats', 'qlearn.experiments.papers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
