"""Datagrams: their layout, their encryption, and the reasons to refuse one."""

import math
import secrets
import struct
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

MAGIC, VERSION = b"FN", 1
_OPENING = MAGIC + bytes([VERSION])
KINDS = {
    "sample": 1, "message": 2, "token": 3, "bundle": 4, "belief": 5, "ask": 6, "call": 7, "ping": 8,
}  # fmt: skip
REASONS = ("malformed", "version", "scenario", "forged", "replayed", "non-finite", "late", "early")

# Magic, version, scenario, session, sender, step, kind, slot, receiver, counter.
HEADER = struct.Struct("<2sB8s16sIQBIIQ")
_NONCE_BYTES, _TAG_BYTES = 12, 16  # the nonce is the end of the header
OVERHEAD = HEADER.size + _TAG_BYTES
LARGEST_PAYLOAD = 65_507 - OVERHEAD
_WINDOW = 1024  # counters, within which datagrams may overtake each other
_WINDOW_BITS = (1 << _WINDOW) - 1
_READINGS = KINDS["sample"], KINDS["bundle"], KINDS["ping"]
_LARGEST_NUMBER = 1e150  # in other messages, so that a rule can square it
_MODEST = bytes(top for top in range(256) if top & 0x7F < 0x46)  # top bytes of doubles under 2⁹⁷

Label = tuple[int, int, int, int]  # step, kind, slot and sender


class Refused(Exception):
    """A datagram that is not used. The argument is one of `REASONS`."""


def finite(payload: bytes) -> bool:
    exponents = payload[7::8]  # only these top bytes can begin an infinity or NaN
    if 0x7F not in exponents and 0xFF not in exponents:
        return True
    return bool(np.isfinite(np.frombuffer(payload, "<f8")).all())


@dataclass(slots=True)
class _Peer:
    session: bytes = b""
    cipher: ChaCha20Poly1305 | None = None
    step: int = -1  # the latest that it has sent
    counter: int = 0  # the highest
    seen: int = 0  # a bit for that counter and each before it


class Wire:
    """Seals one node's datagrams, and opens those of its peers.

    Each start of a node draws a new session, and so has a key of its own to count nonces under.
    `limit` is the largest reading that it accepts, which must be at least 2⁹⁷, or 1.6e29.
    """

    def __init__(
        self,
        key: bytes,
        identity: bytes,
        index: int,
        peers: Collection[int],
        limit: float = math.inf,
    ) -> None:
        self._limit = limit
        self._key, self._identity, self._index, self._peers = key, identity, index, peers
        self._scenario, self._session = identity[:8], secrets.token_bytes(16)
        self._cipher = self._derive(self._session, index)
        self._counters: dict[int, int] = {}
        self._known: dict[int, _Peer] = {}

    def _derive(self, session: bytes, sender: int) -> ChaCha20Poly1305:
        context = MAGIC + struct.pack("<BI", VERSION, sender) + self._identity
        return ChaCha20Poly1305(HKDF(SHA256(), 32, session, context).derive(self._key))

    def seal(self, receiver: int, step: int, kind: int, slot: int, payload: bytes) -> bytes:
        counter = self._counters[receiver] = self._counters.get(receiver, 0) + 1
        header = HEADER.pack(
            MAGIC,
            VERSION,
            self._scenario,
            self._session,
            self._index,
            step,
            kind,
            slot,
            receiver,
            counter,
        )
        return header + self._cipher.encrypt(header[-_NONCE_BYTES:], payload, header)

    def alleged_sender(self, datagram: bytes) -> int | None:
        """The peer that a refused datagram names, which proves nothing."""
        if len(datagram) < HEADER.size or not datagram.startswith(_OPENING):
            return None
        sender: int = HEADER.unpack_from(datagram)[4]
        return sender if sender in self._peers else None

    def knows(self, sender: int | None) -> bool:
        """Whether it has ever opened a datagram of this sender."""
        return sender in self._known

    def set_back(self, step: int) -> None:
        """After a false clock, let the peers restart from this step on."""
        for peer in self._known.values():
            peer.step = min(peer.step, step - 1)

    def _vet(self, kind: int, payload: bytes) -> None:
        if not finite(payload):
            raise Refused("non-finite")
        limit = self._limit
        limit = limit if kind in _READINGS else max(limit * limit, _LARGEST_NUMBER)
        if abs(np.frombuffer(payload, "<f8")).max() > limit:
            raise Refused("malformed")

    def open(self, datagram: bytes, horizon: float) -> tuple[Label, bytes]:
        """Its label and its finite numbers, unless it is of a step beyond the horizon."""
        if not datagram.startswith(_OPENING):
            raise Refused("version" if datagram[:2] == MAGIC and datagram[2:] else "malformed")
        if (length := len(datagram) - OVERHEAD) < 0 or length % 8:
            raise Refused("malformed")
        header = datagram[: HEADER.size]
        _, _, scenario, session, sender, step, kind, slot, receiver, counter = HEADER.unpack(header)
        if scenario != self._scenario:
            raise Refused("scenario")
        if receiver != self._index or sender == receiver or sender not in self._peers:
            raise Refused("malformed")
        peer = self._known.get(sender) or _Peer()
        cipher = peer.cipher if session == peer.session else None
        cipher = cipher or self._derive(session, sender)
        try:
            payload = cipher.decrypt(header[-_NONCE_BYTES:], datagram[HEADER.size :], header)
        except InvalidTag:
            raise Refused("forged") from None
        if payload[7::8].translate(None, _MODEST):
            self._vet(kind, payload)
        if step > horizon:
            raise Refused("early")
        if session != peer.session:
            if step <= peer.step:  # a restarted node begins after all that it sent before
                raise Refused("replayed")
            peer = self._known[sender] = _Peer(session, cipher)
        ahead = counter - peer.counter
        if ahead > 0:
            peer.seen = (peer.seen << ahead | 1) & _WINDOW_BITS if ahead < _WINDOW else 1
            peer.counter = counter
            if step > peer.step:
                peer.step = step
        elif -ahead >= _WINDOW or peer.seen >> -ahead & 1:
            raise Refused("replayed")
        else:
            peer.seen |= 1 << -ahead
        return (step, kind, slot, sender), payload
