"""The HTTP port by itself, with routes and a clock that the tests control: connections, room and threads."""

import asyncio
import gzip
import http.client
import random
import select
import socket
import ssl
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
import trustme
from aiohttp import web
from grpc import StatusCode

from graphferry.server import Settings
from graphferry.server.core.memory import Budget
from graphferry.server.core.statistics import Statistics
from graphferry.server.core.status import StatusError
from graphferry.server.core.traffic import Traffic
from graphferry.server.transport import http_connections, http_exchange
from graphferry.server.transport.http_routes import Route, exchange_of
from graphferry.server.transport.http_server import HttpServer
from graphferry.server.transport.http_threads import Converter, Report
from graphferry.server.transport.security import Security
from support.serving import PATIENCE_S, http_call, wait_until

MIB = 1 << 20
MOST_CONNECTIONS = 16
LIMIT = 4 * MIB  # on bytes in transit
HELD = 5 * MIB // 2  # by an answer, of which two fit


class Port:
    def __init__(self, stack, **settings):
        self.now = 0
        self.gate = threading.Event()
        self.begun = []  # a name for each call or conversion that has reached the gate
        self.pieces = 0
        self.traffic = Traffic(Budget(256 * MIB), LIMIT)
        self._stack = stack
        self._converter = Converter()
        self.report = Report(lambda: b"%d" % self._blocked("report") * MIB, "text/plain", self.traffic)
        routes = [
            Route("GET", "/live", self._live, is_public=True),
            Route("POST", "/length", self._length),
            Route("GET", "/wait", self._wait),
            Route("GET", "/answer", self._answer),
            Route("GET", "/convert/{size}", self._convert),
            Route("GET", "/report", self.report.answer),
            Route("GET", "/late", self._late),
        ]
        settings = Settings("", http_port=0, max_request_bytes=8 * MIB, **settings)
        self.server = HttpServer(routes, Security(settings), Statistics(), self.traffic, settings)
        self.connections = self.server._connections

    async def _live(self, request):
        return web.Response()

    async def _length(self, request):
        return web.Response(text=str(len(await exchange_of(request).read(lambda _, size: 2 * size))))

    async def _wait(self, request):
        self.begun.append("wait")
        while not self.gate.is_set():
            await asyncio.sleep(0.005)
        return web.Response()

    async def _answer(self, request):
        def pieces():
            for self.pieces in range(1, 65):
                yield bytes(MIB)

        exchange_of(request).hold_answer(HELD, HELD)
        return await exchange_of(request).send(pieces(), {}, HELD)

    async def _convert(self, request):
        size = int(request.match_info["size"])
        return web.Response(text=str(await self._converter.run(size, self._blocked, size)))

    async def _late(self, request):
        raise StatusError(StatusCode.DEADLINE_EXCEEDED, "too long")

    def _blocked(self, name):
        self.begun.append(name)
        count = len(self.begun)
        self.gate.wait(PATIENCE_S)
        return count

    def connect(self, data=b""):
        """Return a new connection, once the port has it."""
        known = set(self.connections._open)
        host, port = self.server.address.split(":")
        sock = self._stack.enter_context(socket.create_connection((host, int(port)), PATIENCE_S))
        wait_until(lambda: set(self.connections._open) - known)
        self.send(sock, data)
        return sock

    def send(self, sock, data):
        sock.sendall(data)
        self.pass_time(0)

    def pass_time(self, seconds):
        """Move the clock on, and let the port notice."""
        self.now += seconds

        async def turns():
            for _ in range(12):
                await asyncio.sleep(0.0005)

        self.server._run(turns())

    def call(self, route, body=None, headers=None):
        return http_call(self.server.address, route, body, headers)


@pytest.fixture
def open_port(monkeypatch):
    monkeypatch.setattr(http_connections, "_SWEEP_SECONDS", 0.001)
    monkeypatch.setattr(http_connections, "connections_per_port", lambda: MOST_CONNECTIONS)

    gates = []

    @contextmanager
    def opened(**settings):
        with ExitStack() as stack:
            port = Port(stack, **settings)
            monkeypatch.setattr(http_connections, "monotonic", lambda: port.now)
            gates.append(port.gate)
            with closing(port.server):
                yield port
        assert (port.traffic.in_transit, port.traffic.memory.free) == (0, port.traffic.memory.limit)

    yield opened
    for gate in gates:
        gate.set()


@pytest.fixture
def port(open_port):
    with open_port() as port:
        yield port


def get(route):
    return f"GET {route} HTTP/1.1\r\nHost: test\r\n\r\n".encode()


def post(size):
    return f"POST /length HTTP/1.1\r\nHost: test\r\nContent-Length: {size}\r\n\r\n".encode()


def reply(sock):
    with closing(http.client.HTTPResponse(sock)) as response:
        response.begin()
        return response.status, response.read()


def is_silent(sock):
    """Whether the port has neither answered nor closed."""
    return not select.select([sock], [], [], 0)[0]


def rest(sock):
    """Return how many bytes come before the port closes the connection."""
    size = 0
    with suppress(ConnectionError):
        while data := sock.recv(MIB):
            size += len(data)
    return size


def test_silent_connections_and_dripping_headers_are_closed(port):
    silent, dripping = port.connect(), port.connect(b"GET /live HTTP/1.1\r\n")
    port.pass_time(19)
    port.send(dripping, b"A: b\r\n")
    assert is_silent(silent)
    assert is_silent(dripping)
    port.pass_time(2)
    assert rest(silent) == rest(dripping) == 0


def test_a_connection_is_kept_between_requests_for_a_while(port):
    idle, dripping = port.connect(), port.connect()
    for _ in range(2):
        for sock in (idle, dripping):
            port.send(sock, get("/live"))
            assert reply(sock)[0] == 200
        port.pass_time(40)
    port.send(dripping, b"G")
    port.pass_time(21)
    assert rest(dripping) == 0
    assert is_silent(idle)
    port.pass_time(5)
    assert rest(idle) == 0


def test_an_unfinished_handshake_is_closed_and_a_finished_one_carries_large_bodies(open_port, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    with open_port(tls_cert=tmp_path / "both.pem", tls_key=tmp_path / "both.pem") as port:
        unfinished = port.connect(b"\x16\x03\x01")
        port.pass_time(21)
        assert rest(unfinished) == 0
        assert http_call(port.server.address, "/length", bytes(MIB), tls=trusting) == (200, b"%d" % MIB)
        assert len(http_call(port.server.address, "/answer", tls=trusting)[1]) == 64 * MIB


def test_unfinished_headers_are_limited(port):
    field = b"A: " + b"b" * 7000 + b"\r\n"
    assert reply(port.connect(get("/live")[:-2] + field * 9 + b"\r\n"))[0] == 200
    assert reply(port.connect(get("/live")[:-2] + field * 10))[0] == 431


def test_a_pipelined_body_is_not_taken_for_headers(port):
    sock = port.connect()
    with ThreadPoolExecutor() as pool:
        pool.submit(sock.sendall, (post(100_000) + bytes(100_000)) * 40 + get("/live"))
        answers = b""
        while answers.count(b"200 OK") < 41:
            answers += sock.recv(MIB) or pytest.fail(f"closed after {answers[-200:]}")


def test_a_dripping_body_is_closed_but_a_slow_one_and_a_long_wait_are_not(port):
    dripping, slow, waiting = (
        port.connect(post(60_000)),
        port.connect(post(60_000)),
        port.connect(get("/wait")),
    )
    for step in range(10):
        port.pass_time(20)
        port.send(slow, bytes(6000))
        if step == 0:
            port.send(dripping, bytes(20))
    assert rest(dripping) == 0
    assert reply(slow) == (200, b"60000")
    port.gate.set()
    assert reply(waiting)[0] == 200


def test_an_answer_is_made_as_it_is_taken_and_held_until_it_has_left(port):
    steady, stalled = port.connect(get("/answer")), port.connect(get("/answer"))
    assert port.traffic.in_transit == 2 * HELD
    assert port.pieces < 32
    assert port.call("/answer")[0] == 429
    assert port.call("/length", b"small") == (200, b"5")
    assert len(reply(steady)[1]) == 64 * MIB
    wait_until(lambda: port.pass_time(31) or port.traffic.in_transit == 0)
    assert rest(stalled) < 32 * MIB


def test_an_answer_takes_the_place_of_those_that_have_stalled(port):
    stalled = [port.connect(get("/answer")) for _ in range(2)]
    port.pass_time(0)
    port.pass_time(3)
    assert port.call("/answer")[0] == 200
    assert max(map(rest, stalled)) < 32 * MIB


def test_at_the_cap_the_idlest_connection_makes_way_and_the_log_says_so_once(port, caplog):
    held = []
    for _ in range(3 * MOST_CONNECTIONS):
        held.append(port.connect())
        port.pass_time(0.2)
    assert [is_silent(sock) for sock in held] == [False] * 32 + [True] * 16
    assert port.call("/live")[0] == 200
    assert caplog.text.count("too many connections") == 1


def test_calls_leave_places_for_health_checks(port):
    stalled = port.connect(post(100))
    waiting = [port.connect(get("/wait")) for _ in range(13)]
    assert port.call("/wait")[0] == 429
    port.pass_time(2)
    waiting.append(port.connect(get("/wait")))
    assert rest(stalled) == 0
    for _ in range(5):
        port.connect()
        port.pass_time(1)
    assert port.call("/live")[0] == 200
    port.gate.set()
    assert [reply(sock)[0] for sock in waiting] == [200] * 14


def test_a_body_waits_for_room_while_small_ones_pass(port):
    port.connect(post(3 * MIB) + bytes(1000))
    assert port.traffic.in_transit == 0
    start = post(3 * MIB) + bytes(70_000)
    first, second = port.connect(start), port.connect(start)
    assert (port.traffic.in_transit, port.traffic.is_contended) == (3 * MIB, True)
    assert port.call("/length", b"small") == (200, b"5")
    for sock in (first, second):
        sock.sendall(bytes(3 * MIB - 70_000))
        assert reply(sock) == (200, b"%d" % (3 * MIB))


def test_a_stalled_body_gives_up_its_room_once_another_waits(port):
    start = post(3 * MIB) + bytes(70_000)
    stalled = port.connect(start)
    port.pass_time(5)
    assert is_silent(stalled)
    assert port.call("/length", bytes(3 * MIB))[0] == 200
    assert rest(stalled) == 0


def test_a_body_that_finds_no_room_is_refused(port, monkeypatch):
    monkeypatch.setattr(http_exchange, "WAIT_SECONDS", 0)
    port.connect(post(2 * MIB) + bytes(70_000))
    assert port.call("/length", bytes(3 * MIB))[0] == 429
    for size, status in ((MIB + 1, 200), (3 * MIB, 429)):
        assert port.call("/length", gzip.compress(bytes(size), 1), {"Content-Encoding": "gzip"})[0] == status
        chunked = b"%x\r\n%b\r\n0\r\n\r\n" % (size, bytes(size))
        assert port.call("/length", chunked, {"Transfer-Encoding": "chunked"})[0] == status


def test_of_two_growing_bodies_that_do_not_fit_one_is_refused_and_one_is_read(port):
    head = b"POST /length HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n" % (4 * MIB)
    first, second = (port.connect(head + bytes(70_000)) for _ in range(2))
    first.sendall(bytes(2 * MIB))
    wait_until(lambda: port.traffic.in_transit > 3 * MIB)
    with ThreadPoolExecutor() as pool:
        for sock, sent in ((first, 2 * MIB + 70_000), (second, 70_000)):
            pool.submit(sock.sendall, bytes(4 * MIB - sent) + b"\r\n0\r\n\r\n")
    assert sorted(reply(sock)[0] for sock in (first, second)) == [200, 429]


def test_a_compressed_body_must_be_whole(port):
    data = random.Random(0).randbytes(40_000) + bytes(600_000)
    packed = gzip.compress(data)
    whole = [
        ("gzip", packed),
        ("GZIP", gzip.compress(data[:9]) + gzip.compress(b"") + gzip.compress(data[9:])),
        ("deflate", zlib.compress(data)),
        ("deflate", zlib.compress(data, wbits=-15)),
        ("identity", data),
    ]
    expected = port.call("/length", data)
    assert expected[0] == 200
    for encoding, body in whole:
        assert port.call("/length", body, {"Content-Encoding": encoding}) == expected
    damaged = [packed[:-1], packed[:-8], packed[:5], packed[:-8] + bytes(8), packed + b"more"]
    for encoding, body in [
        *(("gzip", each) for each in damaged),
        ("deflate", whole[2][1][:-1]),
        ("br", data),
    ]:
        assert port.call("/length", body, {"Content-Encoding": encoding})[0] == 400


def test_a_refused_body_is_not_decompressed(port):
    bomb = gzip.compress(bytes(16 * MIB))[:-8] + bytes(8)  # Its wrong checksum would end the connection.
    head = post(len(bomb)).replace(b"/length", b"/absent")[:-2] + b"Content-Encoding: gzip\r\n\r\n"
    sock = port.connect(head + bomb)
    assert reply(sock)[0] == 404
    port.send(sock, get("/live"))
    assert reply(sock)[0] == 200


def test_the_limit_on_a_request_holds_however_it_is_sent(port):
    assert reply(port.connect(post(8 * MIB + 1)))[0] == 413
    for size, status in ((8 * MIB, 200), (8 * MIB + 1, 413)):
        assert port.call("/length", gzip.compress(bytes(size), 1), {"Content-Encoding": "gzip"})[0] == status


def test_large_conversions_take_turns_and_hold_up_nothing_else(port):
    first, gone, third = (port.connect(get(f"/convert/{size * MIB}")) for size in (2, 3, 4))
    gone.close()
    medium = port.connect(get(f"/convert/{MIB}"))
    wait_until(lambda: port.begun == [2 * MIB, MIB])
    assert port.call("/live")[0] == 200
    port.gate.set()
    assert [reply(sock) for sock in (first, medium, third)] == [(200, b"1"), (200, b"2"), (200, b"3")]


def test_callers_share_the_next_rendering_of_a_report(port):
    first = port.connect(get("/report"))
    wait_until(lambda: port.begun)
    others = [port.connect(get("/report")) for _ in range(8)]
    assert port.call("/live")[0] == 200
    port.gate.set()
    assert reply(first) == (200, b"1" * MIB)
    wait_until(lambda: port.traffic.in_transit <= MIB and len(port.begun) == 2)
    assert {reply(sock) for sock in others} == {(200, b"2" * MIB)}


def test_a_shutdown_waits_for_no_thread_and_no_caller_past_its_deadline(open_port):
    with open_port() as port:
        calls = [
            get(f"/convert/{MIB}"),
            get("/report"),
            get("/wait"),
            get("/answer"),
            post(MIB) + bytes(70_000),
        ]
        for call in calls:
            port.connect(call)
        wait_until(lambda: len(port.begun) == 3)
        port.server.drain(time.monotonic())
    working = [thread for thread in threading.enumerate() if thread.name in ("http-convert", "http-report")]
    assert [thread.daemon for thread in working] == [True, True]


def test_a_run_that_takes_too_long_is_a_gateway_timeout(port):
    assert port.call("/late") == (504, b'{"error": "too long"}')
