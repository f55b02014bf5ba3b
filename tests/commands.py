"""Runs `protoedit` in a fresh process that has its libraries loaded already.

Importing them takes longer than most commands do. Our own code is imported anew each time.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("protoedit")
_LIBRARIES = (
    "assets dagster gensim.models matplotlib.figure mlflow.pyfunc "
    "mlflow.store.tracking.sqlalchemy_store "
    "mlflow.store.model_registry.sqlalchemy_store numba pandas pyarrow.dataset pyspark.sql "
    "scipy.special torch torch._dynamo typer sentence_transformers tests.commands"
)
_PATH = [*sys.path]  # before MLflow adds a model's own code to it
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(_LIBRARIES.split())


def _main(arguments, streams, cwd, environment, path):
    for number, stream in enumerate(streams):
        os.dup2(os.open(stream, os.O_RDWR | os.O_APPEND), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:], tempfile.tempdir = path, None
    sys.argv = [str(PROGRAM), *arguments]
    del sys.modules["assets"]  # which was loaded for what it tells MLflow
    try:
        runpy.run_path(str(PROGRAM), run_name="__main__")
    finally:
        atexit._run_exitfuncs()


def run(arguments, stdin, cwd, environment):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (stdin, "", ""), strict=True):
            stream.write_text(text, "utf-8")
        process = _CONTEXT.Process(target=_main, args=(arguments, streams, cwd, environment, _PATH))
        process.start()
        process.join()
        said = (stream.read_text("utf-8") for stream in streams[1:])
        return subprocess.CompletedProcess(arguments, process.exitcode, *said)
