"""A gRPC caller that can stop halfway, as one does whose process is suspended or whose network fails."""

import socket
import struct

from support.serving import PATIENCE_S

SERVICE = "/inference.GRPCInferenceService"

_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_INITIAL_WINDOW_SIZE = 4
_FIRST_WINDOW = 65535
_FRAME_BYTES = 16384


class RawConnection:
    """Just enough HTTP/2. It never widens its own window, so a large answer cannot leave the server."""

    def __init__(self, address, window=_FIRST_WINDOW):
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.ended = set()  # the calls that the server has ended
        self.answering = set()  # the calls whose answer has begun
        self._file = self.socket.makefile("rb")
        self._last_call = -1
        self._first_window = _FIRST_WINDOW
        self._credit = {0: 0}  # by call, beyond the first window; 0 is the connection
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._write(_SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SIZE, window))
        self._read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()
        self.socket.close()

    def call(self, method, message=None, sent=None, service=SERVICE):
        """Start a call and return its number. Send the first `sent` bytes of `message`, or else all."""
        call = self._last_call = self._last_call + 2
        self._credit[call] = 0
        headers = {":method": "POST", ":scheme": "http", ":path": f"{service}/{method}", ":authority": "test"}
        headers |= {"content-type": "application/grpc", "te": "trailers"}
        block = "".join(f"\0{len(name):c}{name}{len(text):c}{text}" for name, text in headers.items())
        self._write(_HEADERS, _END_HEADERS, call, block.encode())
        if message is not None:
            self.send(call, message, sent)
        return call

    def send(self, call, message, sent=None):
        rest = memoryview(struct.pack(">BI", 0, len(message)) + message[:sent])
        while rest and call not in self.ended:
            room = min(_FRAME_BYTES, _FIRST_WINDOW + self._credit[0], self._first_window + self._credit[call])
            if room <= 0:
                self._read()
                continue
            piece, rest = rest[:room], rest[room:]
            self._write(_DATA, 0, call, bytes(piece))
            self._credit[0] -= len(piece)
            self._credit[call] -= len(piece)

    def read_until(self, condition):
        while not condition():
            self._read()

    def _write(self, kind, flags, call, body):
        self.socket.sendall(len(body).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, call) + body)

    def _read(self):
        head = self._file.read(9)
        if not head:
            raise ConnectionResetError
        kind, flags, call = struct.unpack(">BBI", head[3:])
        body = self._file.read(int.from_bytes(head[:3], "big"))
        if kind == _WINDOW_UPDATE:
            self._credit[call] += int.from_bytes(body, "big")
        elif kind == _SETTINGS and not flags & _ACK:
            self._first_window = dict(struct.iter_unpack(">HI", body)).get(
                _INITIAL_WINDOW_SIZE, self._first_window
            )
            self._write(_SETTINGS, _ACK, 0, b"")
        elif kind == _PING and not flags & _ACK:
            self._write(_PING, _ACK, 0, body)
        elif kind == _RESET or (kind == _HEADERS and flags & _END_STREAM):
            self.ended.add(call)
        elif kind == _HEADERS:
            self.answering.add(call)
