"""The numbers depend neither on where trials run nor on what befalls the workers."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from experiments.loopback import loopback_cluster
from support import needs

import qlearn
from qlearn.experiments import load_results, run_study

# The first trial to draw a low number takes the fuse, if there is one, and does what it says.
MINE = """
import os, signal, time
from pathlib import Path

import qlearn
from fuse_place import FUSE

def estimate(arms, which, epsilon, delta, rng):
    (counts,) = arms.measure([qlearn.Request(0, qlearn.Amplified(1), 50)])
    print("noise that must stay out of a JSON result")
    if rng.random() < 0.1:
        for victim, process in (("worker", os.getpid()), ("parent", os.getppid())):
            try:
                os.rename(f"{FUSE}.{victim}", f"{FUSE}.{os.getpid()}.burnt")
            except FileNotFoundError:
                continue
            os.kill(process, signal.SIGKILL)
            time.sleep(60)
    return [qlearn.Interval(counts.get(1, 0) / 50, 0, 1)]
"""
STUDY = """
kind = "estimation"
trials = 40
instances = [0.3, 0.6]
methods = ["tapered", "mine.py:estimate"]
"""
FOG = {"kind": "offloading", "instances": ["fog"], "methods": ["qaa", "exp3"], "trials": 9}
FOG["settings"] = {"rounds": 30, "batch": 2}
posix = pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "fuse_place.py").write_text(f"FUSE = {str(folder / 'fuse')!r}")
    (folder / "mine.py").write_text(MINE)
    (folder / "study.toml").write_text(STUDY)
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return list(run_study(folder / "study.toml", folder / "here.jsonl", workers=0).rows())


def burnt(folder):
    """The process that took the fuse."""
    (fuse,) = folder.glob("fuse.*.burnt")
    fuse.unlink()
    return int(fuse.name.split(".")[1])


def test_threads_give_the_same(folder, expected, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        results = run_study(folder / "study.toml", tmp_path / "a", executor=pool, workers=3)
        policies = run_study(FOG, tmp_path / "b", executor=pool, workers=3)
    assert list(results.rows()) == expected
    assert policies.summaries == run_study(FOG, tmp_path / "c", workers=0).summaries


@posix
def test_a_killed_run_leaves_no_worker_and_resumes_on_two(folder, expected):
    (folder / "fuse.parent").touch()
    command = [sys.executable, "-m", "qlearn", "run", folder / "study.toml", "--workers", "1"]
    # The pipes close only once the worker has gone too.
    killed = subprocess.run(command, capture_output=True, timeout=50, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert b"noise" not in killed.stdout
    worker = burnt(folder)
    assert not psutil.pid_exists(worker) or psutil.Process(worker).status() == psutil.STATUS_ZOMBIE

    stored = len(list(load_results(folder / "study.toml").rows()))
    resumed = run_study(folder / "study.toml", workers=2)
    assert 0 < resumed.new_trials == len(expected) - stored
    assert list(resumed.rows()) == expected


@posix
def test_a_local_worker_that_dies_is_reported(folder, expected, tmp_path):
    (folder / "fuse.worker").touch()
    with pytest.raises(qlearn.QlearnError, match="A worker died") as error:
        run_study(folder / "study.toml", tmp_path / "a", workers=1)
    burnt(folder)
    assert "Run again to go on" in error.value.__notes__[0]
    assert list(run_study(folder / "study.toml", tmp_path / "a", workers=0).rows()) == expected


@posix
@needs("distributed")
def test_dask_gives_the_same_although_a_worker_is_killed(folder, expected, tmp_path):
    (folder / "fuse.worker").touch()
    with loopback_cluster(2) as cluster:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in processes for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        address = cluster.scheduler_address
        results = run_study(folder / "study.toml", tmp_path / "a", scheduler=address)
    burnt(folder)
    assert list(results.rows()) == expected


SCRIPT = """
import os
import qlearn

print("once")

def threads(arms, which, epsilon, delta, rng):
    return [qlearn.Interval(int(os.environ["OPENBLAS_NUM_THREADS"]) / 10, 0, 1)]

study = {"kind": "estimation", "instances": [0.3], "methods": [threads], "trials": 2}
print(qlearn.experiments.run_study(study, workers=1).summary("threads").mean["value"])
"""


def test_a_script_needs_no_guard_and_its_workers_have_one_thread(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)
    assert output.split() == [b"once", b"0.1"]


def test_a_method_that_cannot_be_sent_is_named(tmp_path):
    lock = threading.Lock()

    def locked(arms, which, epsilon, delta, rng):
        with lock:
            return [qlearn.Interval(0.5, 0, 1)]

    study = {"kind": "estimation", "instances": [0.3], "methods": [locked]}
    with pytest.raises(qlearn.InputError, match=r"locked on .* cannot be sent"):
        run_study(study, tmp_path / "a", workers=1)


def test_two_runs_cannot_write_one_file(tmp_path):
    def again(done, total):
        run_study(FOG, Path(tmp_path, "a"), workers=0)

    with pytest.raises(qlearn.InputError, match="Another run is writing"):
        run_study(FOG, tmp_path / "a", workers=0, progress=again)
