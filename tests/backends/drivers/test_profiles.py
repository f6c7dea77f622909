import json
from pathlib import Path
from types import SimpleNamespace

import pennylane as qml
import pytest
from fake_devices import Backwards, Remote, Stuck, turned_back
from support import setup_of

import qlearn
from qlearn.backends.drivers.profiles import read_profile, shipped_paths
from qlearn.backends.drivers.ready import describe
from qlearn.backends.drivers.simulators import SimulatorDriver

BRAKET = [f"braket.{name}" for name in ("hardware", "cepheus", "emerald", "forte", "ibex")]
HARDWARE = ["ibm.hardware", "ionq.hardware", *BRAKET]


@pytest.mark.parametrize("name", shipped_paths())
def test_shipped_profiles_parse(name):
    profile = read_profile(shipped_paths()[name])
    assert profile.description
    assert profile.local == (name not in HARDWARE)
    if name in HARDWARE:
        assert (profile.untried, profile.noise) == (True, "any")
        assert profile.credentials
        assert profile.install
        assert profile.tariff.unit
        assert profile.tariff.date


@pytest.mark.parametrize(("method", "noise"), [("tn", "none"), ("mps", "any")])
def test_a_ready_tensor_device_is_ideal_unless_it_truncates(monkeypatch, method, noise):
    class Tensor(Remote):
        name, _max_bond_dim, _cutoff, _cutoff_mode = "lightning.tensor", 128, 0, "abs"

    Tensor.method = method
    entry = SimpleNamespace(load=lambda: Tensor)
    monkeypatch.setattr("qlearn.backends.drivers.ready.entry_points", lambda **_: [entry])
    profile = describe(Tensor())
    assert (profile.local, profile.noise) == (True, noise)
    wide = qlearn.Oracle(lambda: [qml.H(wire) for wire in range(60)], flag=0)
    with setup_of([wide], Tensor()).open({}) as session:
        assert session.arms.allows(0, qlearn.Amplified(1))


def test_a_profile_as_people_type_it(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_bytes(
        b'\xef\xbb\xbfPlugin = "default.qubit"\r\nNOISE = "None"\r\n[Limits]\r\nDepth = 3'
    )
    profile = read_profile(path)
    assert (profile.noise, profile.limits.depth, profile.local) == ("none", 3, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plugin = ", "not valid TOML"),
        ("local = true", "name the PennyLane device"),
        ('plugin = "x"\nlocl = true', "Did you mean 'local'"),
        ('plugin = "x"\nlocal = "false"', "true or false"),
        ('plugin = "x"\nversion = 4', "newer qlearn"),
        ('plugin = "x"\n[limits]\nwires = 0', r"\[limits\] wires"),
        ('plugin = "x"\ndiff_methods = ["adjoint"]', "Unknown diff_method"),
        ('plugin = "x"\nnoise = "none"\n[channels]\nreadout = 0.1', "is noisy"),
        ('plugin = "x"\n[options]\nseed_simulator = 1', "for each job"),
        ('plugin = "x"\n[options]\napi_key = "hunter2"', "holds no secret"),
        ('plugin = "x"\ncredentials = ["hunter2"]', "holds no secret"),
    ],
)
def test_bad_profiles_are_refused(tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(qlearn.InputError, match=message) as error:
        read_profile(tmp_path / "bad.toml")
    assert "hunter2" not in str(error.value)


def test_a_missing_plugin_gives_the_install_command(tmp_path):
    (tmp_path / "p.toml").write_text('plugin = "absent.device"\ninstall = "pip install absent"')
    with pytest.raises(qlearn.MissingExtraError, match="pip install absent"):
        qlearn.estimate(0.3, device=tmp_path / "p.toml")


def test_a_credential_is_neither_printed_nor_stored(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TEST_DEVICE_KEY", "hunter2")
    monkeypatch.setattr(SimulatorDriver, "create", lambda *_: Remote())
    monkeypatch.setattr(Remote, "outage", (0, ValueError("bad key hunter2")))
    (tmp_path / "p.toml").write_text('plugin = "default.qubit"\ncredentials = ["TEST_DEVICE_KEY"]')
    ran = cli("best-arm", "--means", "0.4,0.5", "--device", "p.toml", "--budget", 1000)
    assert ran.code == 1
    assert "bad key $TEST_DEVICE_KEY" in ran.err
    (journal,) = tmp_path.glob("qlearn-journals/*.jsonl")
    assert journal.name in ran.err
    assert "hunter2" not in ran.out + ran.err + journal.read_text()


def test_the_list_of_devices(cli):
    rows = {row["name"]: row for row in json.loads(cli("devices", "--json").out)}
    assert rows["default.qubit"]["installed"]
    assert "untried" in cli("devices").out


def test_a_sound_device_passes_its_check(cli):
    ran = cli("check-device", "lightning.qubit", "--seed", 0, "--json")
    check = json.loads(ran.out)
    assert (ran.code, check["fades_at"], check["contrast"]["51"]) == (0, None, 1)
    assert check["queries"] == 45_400


def test_the_check_finds_where_the_signal_fades():
    check = qlearn.check_device(
        qml.noise.insert(qml.device("default.mixed"), qml.DepolarizingChannel, 0.02), seed=0
    )
    assert (check.passed, check.fades_at) == (True, 3)
    assert check.precision is None
    assert "too fast for mitigate" in str(check)


@pytest.mark.parametrize(
    ("device", "failed"),
    [
        (Backwards(), "bit_order"),
        (Stuck(), "independent_draws"),
        (turned_back(qml.device("default.qubit")), "sign"),
    ],
)
def test_the_check_finds_each_fault(device, failed):
    check = qlearn.check_device(device, budget=3400, seed=0)
    names = ["bit_order", "sign", "independent_draws"]
    assert [name for name in names if not getattr(check, name)] == [failed]


def test_a_profile_of_version_2_opens_whole():
    profile = read_profile(Path(__file__).with_name("profile_v2.toml"))
    assert (profile.options["backend"], profile.limits.shots) == ("forte-1", 10_000)
    assert (profile.tariff.least_job, profile.tariff.least_per) == (25.79, "")
    assert not profile.interleaves
