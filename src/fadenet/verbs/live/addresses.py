"""Where nodes are, and the key that any address beyond this computer needs."""

import ipaddress
import os
import re
import socket
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

from fadenet.errors import InputError, within
from fadenet.logs import InputWarning
from fadenet.network import Nodes
from fadenet.scenario.live import Live, host_and_port

KEY_VARIABLE = "FADENET_KEY"
PUBLIC_KEY = bytes(32)  # for loopback without a key: it tells scenarios apart, and hides nothing
_LOOPBACK = "127.0.0.1"

Address = tuple[str, int]


def read_key(file: str | os.PathLike[str] | None) -> bytes | None:
    """From the file, or else from the environment. No message ever quotes it."""
    if file is None and KEY_VARIABLE not in os.environ:
        return None
    text, where = os.fsencode(os.environ.get(KEY_VARIABLE, "")), KEY_VARIABLE
    if file is not None:
        try:
            with Path(file).open("rb") as opened:
                text, where, mode = opened.read(1024), str(file), os.fstat(opened.fileno()).st_mode
        except OSError as error:  # without its name, which may be a key given by mistake
            raise InputError(f"cannot read the key file: {error.strerror}") from None
        if mode & 0o044:
            message = f"{file}: other users can read this key; chmod 600 prevents that"
            warnings.warn(message, InputWarning, stacklevel=3)
    if not re.fullmatch(rb"[0-9a-fA-F]{64}", text.strip()) or not int(text, 16):
        raise InputError(
            "expected a key of 64 random hexadecimal digits, as from `openssl rand -hex 32`",
            file=where,
        )
    return bytes.fromhex(text.decode())


def stated_addresses(live: Live, nodes: Nodes, wanted: Collection[int]) -> dict[int, Address]:
    """Those of the wanted nodes, as the scenario gives them."""
    if not live.addresses:
        if live.port + len(nodes) > 65_536:
            highest = 65_536 - len(nodes)
            raise InputError(f"found {live.port}; expected at most {highest}", "live.port")
        return {k: (_LOOPBACK, live.port + k) for k in wanted}
    with within("live.addresses"):
        given = {nodes.number(name): host_and_port(x) for name, x in live.addresses.items()}
        if len(set(given.values())) < len(given):
            raise InputError("found one address for two nodes; expected one each")
        if missing := [k for k in wanted if k not in given]:
            raise InputError(f"found none for node {nodes.names[missing[0]]}")
    return {k: given[k] for k in wanted}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def on_one_computer(live: Live) -> bool:
    return all(_is_loopback(host_and_port(address)[0]) for address in live.addresses.values())


def require_key(addresses: Collection[Address], key: bytes | None) -> bytes:
    """The key to use. This decides by the addresses' text, before any look-up or socket."""
    beyond = [host for host, _ in addresses if not _is_loopback(host)]
    if beyond and key is None:
        raise InputError(
            f"{beyond[0]} is not a loopback address, so all nodes need a shared key; "
            f"give a key file, or set {KEY_VARIABLE}"
        )
    return key or PUBLIC_KEY


def _resolved(address: Address, family: int) -> tuple[Any, Any]:
    host, port = address
    try:
        found = socket.getaddrinfo(
            _LOOPBACK if host == "localhost" else host, port, family, socket.SOCK_DGRAM
        )
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot find {host}: {error}", "live.addresses") from None
    best = min(found, key=lambda entry: entry[0])  # IPv4 first, so that all nodes choose alike
    return best[0], best[4]


def connect(own: Address, peers: dict[int, Address]) -> tuple[socket.socket, dict[int, Any]]:
    """A socket bound to the node's own address, and where it finds its peers."""
    family, local = _resolved(own, socket.AF_UNSPEC)
    remote = {k: _resolved(address, family)[1] for k, address in peers.items()}
    connection = socket.socket(family, socket.SOCK_DGRAM)
    try:
        connection.bind(local)
    except OSError as error:
        connection.close()
        raise InputError(f"cannot listen on {own[0]}, port {own[1]}: {error.strerror}") from None
    return connection, remote
