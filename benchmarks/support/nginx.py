import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

NGINX = shutil.which("nginx", path=os.environ.get("PATH", "") + ":/usr/sbin")

ECHO = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")

_CONFIGURATION = """
{modules}
daemon off; master_process off; pid {folder}/pid; error_log {folder}/errors; user {user};
events {{ worker_connections 1000; }}
http {{
    types {{ text/html html; text/css css; text/plain txt; text/xml xml; image/svg+xml svg; image/png png;
             application/javascript js; }}
    default_type application/octet-stream;
    log_format paths '$request_uri'; access_log {log}; sendfile on; keepalive_requests 1000000;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{ listen 127.0.0.1:{port} {listening}; root {root}; {directives} }}
}}
"""


def freePort():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def waitForPort(port):
    for _ in range(3000):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.01)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def nginx(root, log=None, directives="", certificate=None):
    """
    Serve a folder on loopback, and yield its origin. The path of each request is added to the file `log`.

    With a trustme `certificate` it speaks HTTPS and offers HTTP/2. `directives` go into its ``server`` block.
    """
    with tempfile.TemporaryDirectory() as folder:
        port, file = freePort(), Path(folder, "nginx.conf")
        if certificate:
            certificate.private_key_and_cert_chain_pem.write_to_path(pem := f"{folder}/site.pem")
            directives += f"ssl_certificate {pem}; ssl_certificate_key {pem}; ssl_protocols TLSv1.2 TLSv1.3;"
        file.write_text(
            _CONFIGURATION.format(
                modules=f"load_module {ECHO};" if "echo_" in directives else "",
                folder=folder,
                user=getpass.getuser(),
                port=port,
                listening="ssl http2" if certificate else "",
                root=root,
                log=f"{Path(log).absolute()} paths" if log else "off",
                directives=directives,
            )
        )
        with subprocess.Popen([NGINX, "-c", file, "-e", f"{folder}/errors"]) as server:
            try:
                waitForPort(port)
                yield f"http{'s' if certificate else ''}://127.0.0.1:{port}"
            finally:
                server.terminate()
