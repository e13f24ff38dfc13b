"""A site with a login form, for the user "reader" with the password "sesame": python members.py PORT"""

import secrets
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

FORM = '<form method="post"><input name="user"> <input name="password" type="password"> <button>Sign in</button></form>'
SESSION = f"session={secrets.token_hex()}"


class Members(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/login":
            self.answer(200, FORM)
        elif SESSION in self.headers.get("Cookie", ""):
            self.answer(200, "<title>Members only</title>Welcome.")
        else:
            self.answer(302, headers={"Location": "/login"})

    def do_POST(self):
        fields = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        if fields == {"user": ["reader"], "password": ["sesame"]}:
            self.answer(303, headers={"Location": "/", "Set-Cookie": SESSION})
        else:
            self.answer(200, FORM)

    def answer(self, status, html="", headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "text/html", "Content-Length": len(html), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(html.encode())

    def log_message(self, *arguments):
        """The crawl's own records say what was requested."""


HTTPServer(("127.0.0.1", int(sys.argv[1])), Members).serve_forever()
