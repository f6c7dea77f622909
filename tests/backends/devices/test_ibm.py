"""IBM's real runtime, against a stand-in for its service."""

import pennylane as qml
import pytest
from ibm_stand_in import IBMService
from provider_contract import BUDGET, WIDE_GAPS, EveryProvider, plain
from stand_ins import (
    Killed,
)
from support import needs

import qlearn
from qlearn import InputError, Oracle

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    return lambda device: IBMService().install(monkeypatch)


@needs("pennylane_qiskit")
@pytest.mark.parametrize("device", ["ibm.hardware"])
class TestEveryProvider(EveryProvider):
    pass


@needs("pennylane_qiskit")
class TestIBM:
    def test_wide_gaps_take_at_most_two_sampler_jobs_on_a_fake_backend(self, monkeypatch):
        from qiskit_ibm_runtime import SamplerV2
        from qiskit_ibm_runtime.fake_provider import FakeManilaV2

        shots, run = [], SamplerV2.run

        def noting(sampler, pubs, **options):
            shots.append(len(pubs) * options["shots"])
            return run(sampler, pubs, **options)

        monkeypatch.setattr(SamplerV2, "run", noting)
        device = qml.device("qiskit.remote", wires=5, backend=FakeManilaV2())
        options = {"tariff": "ibm.hardware", "shortcut": False, "seed": 0}
        result = qlearn.best_arm(WIDE_GAPS, device=device, **options)
        assert result.jobs == len(shots) <= 2
        assert result.cost == pytest.approx(3.2 * len(shots) + 0.00056 * sum(shots))

    def test_a_backend_from_an_account_is_paid_for_and_its_jobs_are_fetched(self, serve):
        from qiskit_ibm_runtime import QiskitRuntimeService

        def run():
            backend = QiskitRuntimeService().backend(service.NAME)
            return qlearn.best_arm([0.1, 0.9], device=backend, budget=BUDGET, seed=0)

        service = serve("ibm")
        service.kill_at = 0
        with pytest.raises(Killed):
            run()
        result = run()
        assert (result.arm, result.jobs) == (1, service.jobs)
        assert result.replayed_queries
        assert result.cost == pytest.approx(service.bill)

    def test_the_width_is_read_from_the_machine(self, serve):
        service = serve("ibm")
        with pytest.raises(InputError, match="has 7"):
            plain(Oracle(lambda: [qml.H(wire) for wire in range(8)], good="0" * 8), "ibm.hardware")
        assert not service.jobs
