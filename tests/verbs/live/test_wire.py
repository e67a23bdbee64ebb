"""Sealing and opening datagrams. No socket is involved."""

import hashlib
import hmac
import struct

import numpy as np
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from hypothesis import given
from hypothesis import strategies as st

from fadenet.verbs.live.wire import Refused, Wire, finite

KEY, IDENTITY, PAYLOAD = bytes(range(32)), bytes(range(32, 64)), struct.pack("<2d", 1.5, -2.0)


def wire(index, key=KEY, identity=IDENTITY):
    return Wire(key, identity, index, range(3))


def reason(receiver, datagram, horizon=100):
    try:
        receiver.open(datagram, horizon)
    except Refused as refusal:
        return refusal.args[0]
    return None


def test_a_datagram_is_as_the_docs_lay_it_out():
    datagram = wire(2).seal(1, 7, 2, 3, PAYLOAD)
    assert datagram[:11] == b"FN\x01" + IDENTITY[:8]
    assert struct.unpack("<IQBIIQ", datagram[27:56]) == (2, 7, 2, 3, 1, 1)
    extracted = hmac.digest(datagram[11:27], KEY, hashlib.sha256)  # HKDF, from RFC 5869
    key = hmac.digest(extracted, b"FN\x01\x02\0\0\0" + IDENTITY + b"\x01", hashlib.sha256)
    assert ChaCha20Poly1305(key).decrypt(datagram[44:56], datagram[56:], datagram[:56]) == PAYLOAD


def test_any_changed_bit_or_length_is_refused_and_harms_nothing():
    receiver, datagram = wire(0), wire(1).seal(0, 7, 2, 0, PAYLOAD)
    for bit in range(8 * len(datagram)):
        changed = bytearray(datagram)
        changed[bit // 8] ^= 1 << bit % 8
        assert reason(receiver, bytes(changed))
    for length in {*range(len(datagram) + 20)} - {len(datagram)}:
        assert reason(receiver, (datagram + bytes(20))[:length])
    assert receiver.open(datagram, 100) == ((7, 2, 0, 1), PAYLOAD)


def test_each_refusal_has_its_reason():
    good = wire(1).seal(0, 7, 2, 0, PAYLOAD)
    expected = {
        good[:2] + b"\x02" + good[3:]: "version",
        wire(1, identity=bytes(32)).seal(0, 7, 2, 0, PAYLOAD): "scenario",
        wire(1, identity=IDENTITY[:31] + b"!").seal(0, 7, 2, 0, PAYLOAD): "forged",
        wire(1, key=bytes(32)).seal(0, 7, 2, 0, PAYLOAD): "forged",
        wire(1).seal(2, 7, 2, 0, PAYLOAD): "malformed",
        wire(0).seal(0, 7, 2, 0, PAYLOAD): "malformed",
        wire(9).seal(0, 7, 2, 0, PAYLOAD): "malformed",
        wire(1).seal(0, 7, 2, 0, struct.pack("<d", np.inf)): "non-finite",
        wire(1).seal(0, 101, 2, 0, PAYLOAD): "early",
    }
    assert {datagram: reason(wire(0), datagram) for datagram in expected} == expected


@given(st.lists(st.integers(0, 19), max_size=80))
def test_each_datagram_is_opened_once_in_any_order(order):
    sender, receiver = wire(1), wire(0)
    datagrams = [sender.seal(0, step, 2, 0, PAYLOAD) for step in range(20)]
    expected = ["replayed" if k in order[:place] else None for place, k in enumerate(order)]
    assert [reason(receiver, datagrams[k]) for k in order] == expected


def test_a_replay_from_beyond_the_window_is_refused():
    sender, receiver = wire(1), wire(0)
    datagrams = [sender.seal(0, 0, 2, slot, PAYLOAD) for slot in range(1500)]
    assert not any(reason(receiver, datagram) for datagram in datagrams)
    assert {reason(receiver, datagram) for datagram in datagrams} == {"replayed"}


def test_a_restart_has_a_new_key_and_retires_the_old_one():
    before, after, receiver = wire(1), wire(1), wire(0)
    old, new = before.seal(0, 5, 2, 0, PAYLOAD), after.seal(0, 6, 2, 0, PAYLOAD)
    assert old[44:56] == new[44:56] and old[56:72] != new[56:72]  # one nonce, two key streams
    found = [reason(receiver, datagram) for datagram in (old, new, old, new)]
    assert found == [None, None, "replayed", "replayed"]


@given(st.lists(st.floats() | st.sampled_from([1.7e308, -1.7e308])))
def test_finite_agrees_with_numpy(numbers):
    assert finite(np.array(numbers, "<f8").tobytes()) == np.isfinite(numbers).all()


@given(st.floats(1e28, 1e32) | st.floats(1e148, 1e152), st.sampled_from([-1, 1]))
def test_a_reading_beyond_the_limit_or_a_number_too_large_to_square_is_refused(size, sign):
    for kind, limit in (1, 1e30), (2, 1e150), (4, 1e30):
        datagram = wire(1).seal(0, 7, kind, 0, struct.pack("<2d", 1, sign * size))
        found = reason(Wire(KEY, IDENTITY, 0, range(3), limit=1e30), datagram)
        assert found == ("malformed" if size > limit else None)
