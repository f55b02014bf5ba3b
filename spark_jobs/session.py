"""One Spark session a process, started on first use."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from py4j.protocol import Py4JJavaError
from pyspark import SparkConf, SparkContext, SparkFiles
from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import DataFrame, SparkSession

from ml.errors import UserError
from ml.progress import log
from spark_jobs.settings import SparkSettings

_LEAST_JAVA = 17


def require_java() -> None:
    """Spark's own message for a missing or old Java is only JAVA_GATEWAY_EXITED."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    found = f"JAVA_HOME ({home}) holds none" if home else "none is on the PATH"
    if java:
        said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', said)
        if version and int(version[1]) >= _LEAST_JAVA:
            return
        found = f"{java} is older or does not run"
    raise UserError(
        f"Spark needs Java {_LEAST_JAVA} or later, and {found}. Install it: "
        "`apt-get install openjdk-17-jre-headless` on Debian, `brew install openjdk@17` on macOS."
    )


@contextmanager
def spark_session(settings: SparkSettings, log_file: Path) -> Iterator[SparkSession]:
    """The session stays open afterwards. Java's errors are put into words while Java still runs."""
    try:
        yield SparkSession.getActiveSession() or _start(settings, log_file)
    except Py4JJavaError as error:
        cause = error.java_exception
        while cause.getCause():
            cause = cause.getCause()
        raise _failure(cause.toString().splitlines()[0], settings, log_file) from None
    except PySparkException as error:  # such as a worker's, whose last line is its cause
        raise _failure(str(error).strip().splitlines()[-1], settings, log_file) from None


def _failure(cause: str, settings: SparkSettings, log_file: Path) -> UserError:
    return UserError(
        f"Spark failed: {cause.rstrip('.')}. Check spark.master ({settings.master}), spark.memory "
        f"({settings.memory}) and the free disk space. Its log is {log_file}."
    )


def _start(settings: SparkSettings, log_file: Path) -> SparkSession:
    require_java()
    log.info("starting Spark")
    config = {
        "spark.master": settings.master,
        "spark.app.name": "protoedit",
        "spark.driver.memory": settings.memory,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.parquet.compression.codec": "zstd",
        # A worker must not import a user's own ml/ or pipeline.py from the current folder.
        "spark.executorEnv.PYTHONSAFEPATH": "1",
    }
    if re.match(r"local|spark://(localhost|127\.0\.0\.1):", settings.master):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = SparkConf().setAll(list(config.items()))
    try:
        with log_file.open("w") as file:
            gateway = launch_gateway(conf, popen_kwargs={"stdout": file, "stderr": file})
    except PySparkRuntimeError:
        said = [line for line in log_file.read_text().splitlines() if not line.startswith("\t")]
        raise _failure("".join(said[-1:]), settings, log_file) from None
    return SparkSession(SparkContext(conf=conf, gateway=gateway))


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


def read_parquet(spark: SparkSession, paths: Iterable[Path]) -> DataFrame:
    """Spark reads a path as a pattern, so the characters of a pattern are escaped."""
    return spark.read.parquet(*(re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", str(path)) for path in paths))
