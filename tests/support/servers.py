"""A scripted HTTP server on loopback that sends exactly the bytes it is given."""

import socket
import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass


@dataclass
class Hit:
    method: str
    path: str
    headers: dict
    body: bytes
    at: float
    #: 1 the first time that this path is asked for.
    count: int
    #: How many requests were open, with this one.
    open: int
    socket: socket.socket


def reply(body="", status=200, type="text/html", **headers):
    """A whole response. Underscores in a header's name stand for hyphens, and a list repeats it."""
    data = body.encode() if isinstance(body, str) else body
    fields = {"Content_Type": type, "Content_Length": len(data), **headers}
    lines = [
        f"{name.replace('_', '-')}: {value}\r\n"
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
        if value is not None
    ]
    return f"HTTP/1.1 {status} Status\r\n{''.join(lines)}\r\n".encode("latin-1") + data


def anchors(*hrefs):
    return "\n".join(f'<a href="{href}">link</a>' for href in hrefs)


def redirect(to, status=301, **headers):
    return reply(status=status, Location=to, **headers)


def thenHangUp(data):
    return lambda hit: hit.socket.sendall(data)


def silence(hit):
    """Answers nothing until the client hangs up."""
    hit.socket.recv(1)


class Site(socketserver.ThreadingTCPServer):
    """
    A route is HTML as a string, a whole response as bytes, or a function from a `Hit` to either.

    A function that returns None has written its own answer, and the connection is closed. The route ``*``
    takes every other path but /robots.txt; without it, those answer 404.
    """

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 256

    def __init__(self, routes, host="127.0.0.1", port=0, tls=None):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.routes = routes
        self.tls = tls
        self.port = self.server_address[1]
        self.origin = f"http{'s' if tls else ''}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self.url = self.origin + "/"
        self.hits = []
        self.counts = Counter()
        self.connections = 0
        self.sockets = set()
        self.open = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def paths(self):
        """What was asked for, in order, without robots.txt."""
        return [hit.path for hit in self.hits if hit.path != "/robots.txt"]

    def hit(self, path):
        return next(hit for hit in self.hits if hit.path == path)

    def stop(self):
        self.shutdown()
        self.server_close()
        for each in list(self.sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        site, connection = self.server, self.request
        site.connections += 1
        with suppress(OSError, ValueError):
            connection.settimeout(60)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if site.tls:
                connection = site.tls.wrap_socket(connection, server_side=True)
            site.sockets.add(connection)
            with connection, connection.makefile("rb") as stream:
                while self._answer(site, connection, stream):
                    pass
        site.sockets.discard(connection)

    def _answer(self, site, connection, stream):
        method, path, _ = stream.readline().decode("latin-1").split(" ")
        headers = {}
        while line := stream.readline().decode("latin-1").strip("\r\n"):
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip(" ")
        body = stream.read(int(headers.get("content-length", 0)))
        with site.lock:
            site.counts[path] += 1
            site.open += 1
            hit = Hit(method, path, headers, body, time.monotonic(), site.counts[path], site.open, connection)
            site.hits.append(hit)
        try:
            missing = reply("not found", 404)
            route = site.routes.get(path, missing if path == "/robots.txt" else site.routes.get("*", missing))
            answer = route(hit) if callable(route) else route
        finally:
            with site.lock:
                site.open -= 1
        if answer is None:
            return False
        data = reply(answer) if isinstance(answer, str) else answer
        connection.sendall(data.partition(b"\r\n\r\n")[0] + b"\r\n\r\n" if method == "HEAD" else data)
        return True
