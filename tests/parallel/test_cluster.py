"""Against a real Ray cluster of two nodes on this machine."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from support import curate, hashes

from leafcurate import CurateError, Dataset, audit
from leafcurate.parallel.pool import choose_workers, map_shards
from leafcurate.schemas.errors import FileError

pytest.importorskip("ray")
ROWS = list(range(10_000))


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        import ray
        from ray.cluster_utils import Cluster

        # That server asks cloud metadata addresses where it runs, even with usage statistics off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        cluster.add_node(**node)
        yield cluster.address
        ray.shutdown()
        cluster.shutdown()


def kill_a_busy_worker(command):
    """Of this test's own cluster. Ray shows the running task in its worker's title."""
    while command.poll() is None:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith("ray::_run_shard"):
                    process.kill()
                    return True
        time.sleep(0.005)
    return False


def test_a_cluster_gives_the_local_tables_and_files_though_a_worker_is_killed(tmp_path, address, synthetic_sources):
    local, remote = Dataset(tmp_path / "local"), Dataset(tmp_path / "remote", ray=address)
    local.merge(*synthetic_sources)
    arguments = ["merge", *synthetic_sources, "--into", remote.path, "--ray", address]
    with subprocess.Popen([sys.executable, "-m", "leafcurate", *arguments]) as command:
        assert kill_a_busy_worker(command)
    assert command.returncode == 0
    for dataset in (local, remote):
        dataset.dedupe()
        dataset.split()
        dataset.augment("tomato")
        dataset.export(f"{dataset.path}-out")
    assert audit(remote) == audit(local)
    assert hashes(tmp_path / "remote-out") == hashes(tmp_path / "local-out")
    ours, theirs = (
        {name: digest for name, digest in hashes(dataset.path).items() if not name.startswith("revisions/")}
        for dataset in (local, remote)
    )
    assert ours == theirs


def test_shards_run_on_both_nodes_in_order(address):
    def work(rows):
        import ray

        return [(row, ray.get_runtime_context().get_node_id()) for row in rows]

    results = map_shards(work, ROWS, "", choose_workers(None, address))
    assert [row for row, _ in results] == ROWS
    assert len({node for _, node in results[10:]}) == 2


def test_a_nodes_error_arrives_as_it_is(address):
    def work(rows):
        if 1000 in rows:
            raise FileError("a.jpg", "damaged")
        return rows

    with pytest.raises(FileError, match=r"^a\.jpg: damaged$"):
        map_shards(work, ROWS, "", choose_workers(None, address))


def test_a_node_that_does_not_see_the_files_is_named(tmp_path, address):
    with pytest.raises(CurateError, match=r"elsewhere: the Ray node .* does not see it"):
        map_shards(list, ROWS, "", choose_workers(None, address).sharing(tmp_path / "elsewhere"))


def test_a_wrong_address_is_refused_before_any_work(tmp_path, synthetic_sources):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for wrong, status, cause in ((f"127.0.0.1:{unused.getsockname()[1]}", 1, "cannot join"), ("6379", 2, "PORT")):
            done = curate("merge", synthetic_sources[0], "--into", tmp_path / "leaves", "--ray", wrong)
            assert (done.returncode, cause in done.stderr) == (status, True)
    assert not (tmp_path / "leaves").exists()
