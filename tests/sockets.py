"""What a command and its children listen on."""

from contextlib import suppress

import psutil

from tests.waiting import wait_for


def listening(process):
    """Each address and port."""
    found = set()
    with suppress(psutil.NoSuchProcess):
        for member in process, *process.children(recursive=True):
            with suppress(psutil.Error):
                found.update(
                    each.laddr
                    for each in member.net_connections()
                    if each.status == psutil.CONN_LISTEN
                )
    return {(address.removeprefix("::ffff:"), port) for address, port in found}


def ever_listening(process, pause):
    """The same until it ends."""
    found = set()
    wait_for(lambda: found.update(listening(process)) or process.poll() is not None, pause)
    return found


def addresses(sockets):
    return {address for address, _ in sockets}
