"""Cleaning and mining on a real standalone master with two workers, one of which is killed."""

import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pyspark

from assets.build.store import Key, Store
from assets.home import Home
from tests.processes import BIN, addresses, eventually, free_port, is_listening, kill, running

SPARK = Path(pyspark.__file__).parent
DAEMON = SPARK / "bin/spark-class", "org.apache.spark.deploy.{}", "--host", "127.0.0.1"


def runs_python(worker):
    """Whether its executor has begun one of our tasks."""
    try:
        children = psutil.Process(worker.pid).children(True)  # a zombie among them has no command
        return any(
            "pyspark.daemon" in each.as_dict(["cmdline"], ())["cmdline"] for each in children
        )
    except psutil.Error:
        return False


def test_a_cluster_gives_the_rows_of_local_mode(built_home, home_copy, tmp_path):
    port = free_port()
    master = f"spark://127.0.0.1:{port}"
    env = {
        "SPARK_HOME": str(SPARK),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    shutil.rmtree(home_copy / "data")
    with ExitStack() as stack:

        def start(kind, *arguments):
            command = [str(part).format(kind) for part in DAEMON]
            return stack.enter_context(running(*command, "--webui-port", 0, *arguments, env=env))

        start("master.Master", "--port", port)
        eventually(lambda: is_listening(port))
        workers = [
            start(
                "worker.Worker",
                "--cores",
                1,
                "--memory",
                "1g",
                "--work-dir",
                tmp_path / name,
                master,
            )
            for name in "ab"
        ]
        command = BIN / "protoedit", "run", "quadruples", "--home", home_copy
        run = stack.enter_context(
            running(*command, f"--set=spark.master={master}", stderr=subprocess.PIPE)
        )
        busy = eventually(lambda: [*filter(runs_python, workers)], every=0.02)
        assert {address.removeprefix("::ffff:") for address in addresses(run)} == {"127.0.0.1"}
        kill(busy[0])
        said = run.communicate()[1]
        assert run.returncode == 0, said
    assert "Lost executor" in (home_copy / "data/spark.log").read_text()
    for key in Key("cleaned_pairs", "first.tsv"), Key("corpus"), Key("quadruples"):
        local, cluster = (
            pq.read_table(Store(Home(home)).require(key).folder) for home in (built_home, home_copy)
        )
        order = [(name, "ascending") for name in local.column_names]
        assert cluster.sort_by(order) == local.sort_by(order)
