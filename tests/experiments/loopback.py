"""A real Dask cluster that listens on 127.0.0.1 alone."""

import tempfile
from contextlib import contextmanager

# Even with no dashboard, each node serves its health over HTTP, by default on all interfaces.
_NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}


@contextmanager
def loopback_cluster(workers):
    from distributed import LocalCluster

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs=_NO_DASHBOARD,
            local_directory=folder,
            silence_logs=50,
        ) as cluster,
    ):
        cluster.new_spec["options"].update(_NO_DASHBOARD)
        cluster.scale(workers)
        cluster.wait_for_workers(workers, timeout=60)
        yield cluster
