"""How studies scale, measured on the `qlearn` command as a user runs it.

    python tests/benchmarks/scale.py [reproduce] [workers] [same] [trials]

With no names it measures all four, in about 15 CPU minutes. Wall-clock times need an idle machine.
"""

import filecmp
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from experiments.loopback import loopback_cluster

IDENTIFICATION = """
kind = "identification"
instances = ["setting 3", "setting 4", "setting 5"]
methods = ["auto", "top-two", "q-gape", "ugape"]
"""
OFFLOADING = """
kind = "offloading"
environments = ["fog"]
methods = ["qaa", "exp3-ix"]
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    #: The peak of the resident memory of the command and its workers together.
    megabytes: float

    def __str__(self):
        return f"{self.wall:6.1f} s wall, {self.cpu:6.1f} s CPU, {self.megabytes:4.0f} MB"


def start(*arguments):
    command = [sys.executable, "-m", "qlearn", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def finish(process):
    """The cost of a command that has just been started."""
    wall, cpu, peak = time.perf_counter(), cpu_of_children(), 0
    parent = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [parent, *parent.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=1)
    if process.returncode:
        sys.exit(f"{process.args} failed.")
    return Cost(time.perf_counter() - wall, cpu_of_children() - cpu, peak / 1e6)


def run(name, study, trials, *options):
    Path(f"{name}.toml").write_text(study)
    return start("run", f"{name}.toml", "--trials", trials, "--csv", f"{name}.csv", *options)


def wait_for_lines(name, lines, process):
    path = Path(f"{name}.results.jsonl")
    while not path.exists() or path.read_bytes().count(b"\n") < lines:
        if process.poll() is not None:
            sys.exit(f"The run {name} ended before it could be disturbed.")
        time.sleep(0.05)


def reproduce():
    print(f"qlearn reproduce: {finish(start('reproduce'))}")


def workers(trials=150):
    one, two = (finish(run(f"w{n}", IDENTIFICATION, trials, "--workers", n)) for n in (1, 2))
    print(f"{12 * trials:,} identifications\n  1 worker:  {one}\n  2 workers: {two}")
    print(f"  {one.wall / two.wall:.2f} times as fast; identical: {identical('w1', 'w2')}")


def same():
    for kind, study, trials in ("identification", IDENTIFICATION, 10), ("fog", OFFLOADING, 700):
        names = [f"{kind}, {way}" for way in ("1 worker", "2 workers", "killed and resumed")]
        finish(run(names[0], study, trials, "--workers", 1))
        finish(run(names[1], study, trials, "--workers", 2))
        process = run(names[2], study, trials)
        wait_for_lines(names[2], 12, process)
        process.kill()
        process.wait()
        finish(run(names[2], study, trials))

        names += [f"{kind}, Dask", f"{kind}, Dask with a worker killed"]
        with loopback_cluster(2) as cluster:
            finish(run(names[3], study, trials, "--scheduler", cluster.scheduler_address))
            process = run(names[4], study, trials, "--scheduler", cluster.scheduler_address)
            wait_for_lines(names[4], 12, process)
            psutil.Process(next(iter(cluster.workers.values())).pid).kill()
            finish(process)
        for name in names[1:]:
            print(f"{name}: identical to 1 worker: {identical(names[0], name)}")


def trials():
    for kind, study, few in ("identification", IDENTIFICATION, 10), ("fog", OFFLOADING, 400):
        small, large = (finish(run(f"{kind}{n}", study, n)) for n in (few, 10 * few))
        print(f"{kind}\n  {few:6,} trials a cell: {small}\n  {10 * few:6,} trials a cell: {large}")
        ratios = (after / before for before, after in zip(small, large, strict=True))
        print("  times the wall clock, CPU and memory: {:.1f}, {:.1f}, {:.2f}".format(*ratios))
    larger_batches = OFFLOADING + "settings = { batch = 200 }"
    print(
        f"fog, 400 trials a cell in batches of 200: {finish(run('batches', larger_batches, 400))}"
    )


def identical(first, second):
    return filecmp.cmp(f"{first}.csv", f"{second}.csv", shallow=False)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reproduce, workers, same, trials)}
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()
