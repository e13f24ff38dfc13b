"""What `make run` does without a URL: serve the small site beside this file on loopback, and crawl it."""

import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class SmallSite(SimpleHTTPRequestHandler):
    def __init__(self, *arguments):
        super().__init__(*arguments, directory=Path(__file__).with_name("site"))

    def log_message(self, *arguments):
        """The crawl's own records say what was asked for."""


with ThreadingHTTPServer(("127.0.0.1", 0), SmallSite) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    sys.exit(subprocess.call([sys.executable, "-m", "walker", "crawl", "--proxy=", "--assets", url]))
