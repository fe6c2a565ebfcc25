"""The watch tells slow callers from stalled ones. Its clock and its sockets are the test's."""

from types import SimpleNamespace

import pytest

from graphferry.server.core.memory import Budget
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.traffic import Traffic
from graphferry.server.transport import sockets
from graphferry.server.transport.grpc_calls import Calls
from graphferry.server.transport.grpc_watch import Watch

MIB = 1 << 20


class Port:
    def __init__(self, monkeypatch):
        self.calls = Calls(Traffic(Budget(1024 * MIB), 1024 * MIB), Statistics(), 256 * MIB)
        self.calls.now = 100
        self._watch = Watch(self.calls, 1, 100)
        self._received = {}
        self._sockets = []
        monkeypatch.setattr(sockets, "accepted_on", lambda port: self._sockets)

    def open(self):
        peer = ("127.0.0.1", len(self._sockets) + 1)
        self._received[peer] = 0
        self._sockets.append(
            SimpleNamespace(peer=peer, counters=lambda: sockets.Counters(0, 0, self._received[peer]))
        )
        return self.calls.open(b"ipv4:127.0.0.1:%d" % peer[1], SimpleNamespace(cancel=lambda *_: None), ())

    def receive(self, call, size):
        self._received[call.connection.peer] += size

    def wait(self, seconds):
        for _ in range(round(seconds * 8)):
            self._watch.look(self.calls.now + 1 / 8)


@pytest.fixture
def port(monkeypatch):
    return Port(monkeypatch)


def test_a_slow_upload_goes_on_until_it_stops(port):
    call = port.open()
    for _ in range(90):
        port.receive(call, 300)
        port.wait(1)
    assert not call.is_dropped
    port.wait(31)
    assert call.is_dropped


def test_an_upload_that_waits_behind_others_to_be_handed_over_has_not_stalled(port):
    *whole, last = calls = [port.open() for _ in range(7)]
    for call in calls:
        port.receive(call, 8 * MIB)
    for call in whole:
        port.wait(0.5)
        assert not port.calls.stalled
        port.calls.received(call, 8 * MIB)
    port.wait(1.5)
    assert port.calls.stalled == [last]


@pytest.mark.parametrize("peer", [b"unknown", b"", b"unix:"])
def test_a_caller_without_an_address_is_answered(port, peer):
    """gRPC names no peer for a call whose connection closed while it waited to be accepted."""
    call = port.calls.open(peer, None, ())
    port.wait(1)
    assert call.connection.socket is None and not call.is_dropped
