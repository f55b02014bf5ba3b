"""Ports to listen on."""

import socket
from contextlib import suppress

from ml.runtime import UserError

LOOPBACK = "127.0.0.1"


def listen(host: str, asked: int | None, usual: int) -> socket.socket:
    """A port that was asked for must be free. Else the usual one is taken, or any."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if not asked:
        with suppress(OSError):
            return socket.create_server((host, usual), family=family)
    try:
        return socket.create_server((host, asked or 0), family=family)
    except OSError as error:
        where = f"{host}, port {asked}" if asked else host
        raise UserError(f"Cannot listen on {where}: {error.strerror}. Choose another.") from error
