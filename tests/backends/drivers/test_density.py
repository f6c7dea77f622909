"""The quick law of a deep noisy shot is the one that default.mixed gives."""

import pennylane as qml
import pytest
from support import entangled_oracle, setup_of

from qlearn.backends.drivers.driver import Driver
from qlearn.base.measurements import Fringe, Request


@pytest.mark.parametrize("shot", [Fringe(2, 0), Fringe(3, 1, shift=1)])
@pytest.mark.parametrize("is_ready", [False, True])
def test_it_agrees_with_default_mixed(shot, is_ready):
    ready = qml.noise.insert(qml.device("default.mixed"), qml.AmplitudeDamping, 0.003)
    circuits = setup_of([entangled_oracle()], ready if is_ready else "noisy.mixed").placed
    task, driver = circuits.task(Request(0, shot)), circuits.targets[0].driver
    readout = qml.probs(wires=task.tape.measurements[0].wires)
    task = task._replace(tape=task.tape.copy(measurements=[readout], shots=None))
    assert driver.exact(task) == pytest.approx(Driver.exact(driver, task))
