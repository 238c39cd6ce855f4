"""Where this process and its children accept connections."""

import socket
from contextlib import suppress

import pytest


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening_hosts() -> set[str]:
    psutil = pytest.importorskip("psutil")
    sockets = []
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
    return {each.laddr.ip.removeprefix("::ffff:") for each in sockets if each.status == psutil.CONN_LISTEN}
