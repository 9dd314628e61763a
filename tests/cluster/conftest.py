import logging

import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A scheduler and two worker processes on loopback. A worker that passes its memory limit is killed."""
    logging.getLogger("distributed").setLevel(logging.ERROR)
    loopback = "127.0.0.1:0"
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="640MB",
            host="127.0.0.1",
            dashboard_address=loopback,
            worker_dashboard_address=loopback,
            scheduler_kwargs={"dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
            silence_logs=False,  # which would silence the tests' own log handlers too
        ) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def address(client, tmp_path, monkeypatch):
    """Scratch folders are made in the test's own folder."""
    monkeypatch.chdir(tmp_path)
    return client.scheduler.address
