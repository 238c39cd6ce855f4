"""Where this process and its children accept connections."""

from contextlib import suppress

import pytest


def listening_hosts() -> set[str]:
    psutil = pytest.importorskip("psutil")
    sockets = []
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
    return {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets if socket.status == psutil.CONN_LISTEN}
