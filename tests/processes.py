"""Servers that tests start on the loopback address, and waiting for what they do."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.environment import ENVIRONMENT

BIN = Path(sys.executable).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


def eventually(condition, seconds=180, every=0.2):
    """What `condition` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every)
    return found


@contextmanager
def running(*command, env=None, **options):
    """A process that is ended afterwards, with all that it started."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with subprocess.Popen(
        [*map(str, command)],
        env=ENVIRONMENT | (env or {}),
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            kill(process)


@contextmanager
def served(*options, program=(BIN / "protoedit",), **more):
    """`protoedit serve`, with its `address`."""
    with running(*program, "serve", *options, stdout=subprocess.PIPE, **more) as process:
        process.address = process.stdout.readline().strip()
        assert process.address, "it did not start"
        yield process


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def addresses(process):
    """Every address that it, or a process of its own, is listening on or connected to."""
    found = set()
    for each in [parent := psutil.Process(process.pid), *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            found |= {
                end.ip.removeprefix("::ffff:")  # as Java writes an IPv4 address
                for one in each.net_connections()
                for end in (one.laddr, one.raddr)
                if end
            }
    return found
