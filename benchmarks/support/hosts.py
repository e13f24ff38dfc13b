"""Many small sites on the addresses 127.1.x.y, served by a process of their own."""

import asyncio
import gzip
import multiprocessing
import random
import socket
import ssl
import struct
from contextlib import contextmanager

from benchmarks.support.nginx import freePort, waitForPort

FAULTS = ("silence", "reset", "truncated", "garbage", "drip", "bomb", "loop", "429", "500", "503")
BOMB = gzip.compress(bytes(50_000_000), 1)


def addressOf(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


def response(status, body=b"", more=""):
    return (
        f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n{more}\r\n".encode() + body
    )


class Sites(asyncio.Protocol):
    """Each site's /0 links to its other pages. With `faults`, so do those of every fifth host, but they fail."""

    def __init__(self, pages, latency, faults):
        self.pages, self.latency, self.faults = pages, latency, faults

    def connection_made(self, transport):
        self.transport = transport
        self.host = int(transport.get_extra_info("sockname")[0].rpartition(".")[2])

    def data_received(self, data):
        asyncio.get_running_loop().call_later(self.latency, self.answer, data.split()[1].decode())

    def answer(self, path):
        if path == "/robots.txt":
            return self.transport.write(response(404))
        page = int(path[1:])
        chance = random.Random(page * 1000 + self.host)
        # Half of the failing hosts fail every page in one way, and the rest fail some pages in any way.
        if self.faults and page and self.host % 10 == 0:
            return self.fail(FAULTS[self.host // 10 % len(FAULTS)], path)
        if self.faults and page and self.host % 10 == 5 and chance.random() < 0.3:
            return self.fail(chance.choice(FAULTS), path)
        links = [chance.randrange(self.pages) for _ in range(10)] if page else range(self.pages)
        body = f"<meta charset=utf-8><title>Page {page}</title><p>{'Some words. ' * 100}"
        return self.transport.write(
            response(200, (body + "".join(f"<a href=/{each}>on</a>" for each in links)).encode())
        )

    def fail(self, fault, path):
        if fault == "reset":
            self.transport.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            self.transport.abort()
        elif fault in ("truncated", "drip", "garbage"):
            self.transport.write(
                b"220 this is not a web server\r\n" if fault == "garbage" else response(200, bytes(99))[:-50]
            )
            if fault != "drip":
                self.transport.close()
        elif fault == "bomb":
            self.transport.write(response(200, BOMB, "Content-Encoding: gzip\r\n"))
        elif fault == "loop":
            self.transport.write(response(302, more=f"Location: {path}\r\n"))
        elif fault != "silence":
            self.transport.write(response(fault))


async def serve(port, certificate, *how):
    # One socket for every address, but on the loopback device alone.
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    listener.bind(("", port))
    context = None
    if certificate:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate.configure_cert(context)
    server = await asyncio.get_running_loop().create_server(
        lambda: Sites(*how), sock=listener, ssl=context, backlog=1000
    )
    await server.serve_forever()


@contextmanager
def manyHosts(count, pages, *, latency=0.0, certificate=None, faults=False):
    """Yield the first page of each of `count` sites."""
    port = freePort()
    process = multiprocessing.get_context("fork").Process(
        target=lambda: asyncio.run(serve(port, certificate, pages, latency, faults))
    )
    process.start()
    try:
        waitForPort(port)
        yield [f"http{'s' if certificate else ''}://{addressOf(number)}:{port}/0" for number in range(count)]
    finally:
        process.kill()
