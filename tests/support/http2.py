"""HTTPS servers that speak both HTTP/1.1 and HTTP/2: nginx, Node, and one that sends the frames that it is told to."""

import json
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import trustme
from hpack import Decoder, Encoder
from hyperframe import frame as frames

from benchmarks.support.nginx import freePort, waitForPort
from tests.support.processes import require

AUTHORITY = trustme.CA()
CERTIFICATE = AUTHORITY.issue_cert("127.0.0.1")
_PREFACE = 24


@contextmanager
def node(script, *arguments):
    """Run a script that is given its port and its certificate's file, and yield its origin."""
    program, port = require(shutil.which("node"), "Node"), freePort()
    with (
        CERTIFICATE.private_key_and_cert_chain_pem.tempfile() as pem,
        subprocess.Popen([program, Path(script), str(port), pem, *map(json.dumps, arguments)]) as server,
    ):
        try:
            waitForPort(port)
            yield f"https://127.0.0.1:{port}"
        finally:
            server.kill()


@dataclass
class Stream:
    """A request that a `FrameSite` has read, with ways to answer it."""

    id: int
    headers: dict
    #: 1 the first time that this path is asked for, and on the first connection.
    count: int
    connection: int
    socket: socket.socket
    encoder: Encoder

    def send(self, *some):
        self.socket.sendall(b"".join(each if isinstance(each, bytes) else each.serialize() for each in some))

    def head(self, *fields, status="200", end=False):
        block = self.encoder.encode([(":status", status), ("content-type", "text/html"), *fields])
        self.send(frames.HeadersFrame(self.id, block, flags=["END_HEADERS", *["END_STREAM"] * end]))

    def data(self, text, end=True):
        self.send(frames.DataFrame(self.id, text.encode(), flags=["END_STREAM"] * end))

    def answer(self, text=""):
        self.head()
        self.data(text)

    def reset(self, code):
        self.send(frames.RstStreamFrame(self.id, code))

    def goAway(self, last, code=0):
        self.send(frames.GoAwayFrame(0, last, code))

    def hangUp(self):
        self.socket.shutdown(socket.SHUT_WR)


class FrameSite(socketserver.ThreadingTCPServer):
    """
    A route is HTML, or a function that answers a `Stream`, now or when a later one comes. ``*`` takes other paths.

    Over HTTP/1.1 a route that is a function answers ``old``. `greeting` is sent in place of the server's settings.
    """

    daemon_threads = True

    def __init__(self, routes, greeting=None, settings=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = {"/robots.txt": "", **routes}
        self.greeting = frames.SettingsFrame(0, settings or {}).serialize() if greeting is None else greeting
        self.url = f"https://127.0.0.1:{self.server_address[1]}/"
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.set_alpn_protocols(["h2", "http/1.1"])
        CERTIFICATE.configure_cert(self.context)
        #: Each connection's protocol, each request's protocol and path, and the streams that the client has reset.
        self.protocols, self.requests, self.resets = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def routeFor(self, protocol, path):
        self.requests.append((protocol, path))
        return self.routes.get(path, self.routes.get("*", ""))

    def stop(self):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.settimeout(60)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with (
            suppress(OSError),
            self.server.context.wrap_socket(self.request, server_side=True) as connection,
            connection.makefile("rb") as source,
        ):
            self.server.protocols.append(connection.selected_alpn_protocol())
            (self._http2 if connection.selected_alpn_protocol() == "h2" else self._http1)(connection, source)

    def _http1(self, connection, source):
        while line := source.readline():
            while source.readline().strip():
                pass
            route = self.server.routeFor("http/1.1", line.split()[1].decode())
            body = b"old" if callable(route) else route.encode()
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n")
            connection.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def _http2(self, connection, source):
        site, number, decoder, encoder = self.server, len(self.server.protocols), Decoder(), Encoder()
        connection.sendall(site.greeting)
        source.read(_PREFACE)
        while header := source.read(9):
            frame, length = frames.Frame.parse_frame_header(memoryview(header))
            frame.parse_body(memoryview(source.read(length)))
            if isinstance(frame, frames.RstStreamFrame):
                site.resets.append(frame.stream_id)
            elif isinstance(frame, frames.HeadersFrame) and site.greeting:
                headers = dict(decoder.decode(frame.data))
                route = site.routeFor("h2", headers[":path"])
                count = site.requests.count(("h2", headers[":path"]))
                stream = Stream(frame.stream_id, headers, count, number, connection, encoder)
                route(stream) if callable(route) else stream.answer(route)
