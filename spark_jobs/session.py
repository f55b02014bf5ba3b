"""One Spark session a process, started on first use."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import DataFrame, SparkSession

from ml.runtime import UserError, log
from spark_jobs.java import require_java
from spark_jobs.settings import SPARK_FILES, SparkSettings

# Spark is given Arrow batches, and never a pandas table.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


@contextmanager
def spark_session(
    settings: SparkSettings, log_file: Path, is_brief: bool = False
) -> Iterator[SparkSession]:
    """The session stays open afterwards. Java's errors are put into words while Java still runs."""
    try:
        yield SparkSession.getActiveSession() or _start(settings, log_file, is_brief)
    except Py4JJavaError as error:
        cause = error.java_exception
        while cause.getCause():
            cause = cause.getCause()
        lines = cause.toString().strip().splitlines()  # a worker's traceback ends with its cause
        raise _failure(lines[-("Traceback" in lines[0])], settings, log_file) from None
    except PySparkException as error:  # such as a worker's, whose last line is its cause
        raise _failure(str(error).strip().splitlines()[-1], settings, log_file) from None


def _failure(cause: str, settings: SparkSettings, log_file: Path) -> UserError:
    return UserError(
        f"Spark failed: {cause.rstrip('.')}. Check spark.master ({settings.master}), spark.memory "
        f"({settings.memory}) and the free disk space. Its log is {log_file}."
    )


def _start(settings: SparkSettings, log_file: Path, is_brief: bool) -> SparkSession:
    require_java()
    _use_own_spark(settings)
    log.info("starting Spark")
    config = {
        "spark.master": settings.master,
        "spark.app.name": "protoedit",
        "spark.driver.memory": settings.memory,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.parquet.compression.codec": "zstd",
        # Or a list of over 32 files is looked through by a job, with a task for each.
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000000",
        # Or it is looked for in the cluster's default file system.
        "spark.sql.warehouse.dir": location(log_file.with_name(SPARK_FILES) / "warehouse"),
        # A worker must not import a user's own ml/ or pipeline.py from the current folder.
        "spark.executorEnv.PYTHONSAFEPATH": "1",
    }
    if re.match(r"local|spark://(localhost|127\.0\.0\.1):", settings.master):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
    # In the home, `forget` finds a killed run's shuffled pairs. Spark splits the path at a comma.
    if re.match(r"local\b(?!-)", settings.master) and "," not in str(log_file):
        config["spark.local.dir"] = str(log_file.with_name(SPARK_FILES))
    if is_brief and settings.master.startswith("local"):
        # Java's optimising compiler would take a core, and not finish in time to repay it.
        config["spark.driver.defaultJavaOptions"] = "-XX:TieredStopAtLevel=1"
    conf = SparkConf().setAll(list(config.items()))
    try:
        with log_file.open("w") as file:
            gateway = launch_gateway(conf, popen_kwargs={"stdout": file, "stderr": file})
    except PySparkRuntimeError:
        said = [line for line in log_file.read_text().splitlines() if not line.startswith("\t")]
        raise _failure("".join(said[-1:]), settings, log_file) from None
    return SparkSession(SparkContext(conf=conf, gateway=gateway))


def _use_own_spark(settings: SparkSettings) -> None:
    """pyspark starts whatever SPARK_HOME holds, and can only talk to its own version."""
    other, own = os.environ.get("SPARK_HOME"), Path(pyspark.__file__).parent
    fits = other and any(Path(other).glob(f"jars/spark-core_*-{pyspark.__version__}.jar"))
    if other is not None and not fits and (own / "jars").is_dir():
        os.environ["SPARK_HOME"] = str(own)
        if not settings.master.startswith("local"):  # its settings are the cluster's
            os.environ.setdefault("SPARK_CONF_DIR", str(Path(other, "conf")))


def stop_spark() -> None:
    """End the session and its Java process, whose memory training can use."""
    if session := SparkSession.getActiveSession():
        session.stop()
    if gateway := SparkContext._gateway:
        gateway.shutdown()
        gateway.proc.stdin.close()  # the Java process exits when this closes
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None


def ship(spark: SparkSession, folder: Path) -> str:
    """Send a folder to each executor once. Returns its name there, for `SparkFiles.get`."""
    name = uuid4().hex
    # Later jobs of the session may fetch the archive too, so it is left in Spark's own scratch.
    base = Path(SparkFiles.getRootDirectory()).parent / name
    archive = shutil.make_archive(str(base), "tar", folder.parent, folder.name)
    spark.sparkContext.addArchive(f"{Path(archive).as_uri()}#{name}")
    return f"{name}/{folder.name}"


def location(path: Path) -> str:
    """With its scheme, since a cluster has a file system of its own. Hadoop takes no escapes."""
    return f"file://{path.absolute()}"


def read_parquet(spark: SparkSession, paths: Iterable[Path]) -> DataFrame:
    """Spark would read a path as a pattern, and then not find one with a bracket or a colon."""
    return spark.read.option("__globPaths__", "false").parquet(*map(location, paths))


def write_parquet(table: DataFrame, folder: Path) -> None:
    table.write.parquet(location(folder), mode="append")
