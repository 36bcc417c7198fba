"""Serves one web page on loopback, at a random address and for a limited time, and says how to reach it."""

import getpass
import os
import secrets
import sys
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SERVED_SECONDS = 600


def serve_page(html: str, seconds: float = SERVED_SECONDS) -> tuple[int, str]:
    """Serve the page, and return its port and address. The address is random, since other users can reach the port."""
    content = html.encode()
    path = f"/{secrets.token_urlsafe(16)}"

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            if not secrets.compare_digest(self.path.encode(), path.encode()):
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing, since the log would be printed over the room."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)

    def serve() -> None:
        with server:
            server.serve_forever(0.2)

    timer = threading.Timer(seconds, server.shutdown)
    timer.daemon = True
    timer.start()
    threading.Thread(target=serve, daemon=True).start()
    return server.server_port, f"http://127.0.0.1:{server.server_port}{path}"


def open_locally(address: str) -> bool:
    """Open the address in a desktop browser, if there is one. A text browser would take over the terminal."""
    has_desktop = sys.platform == "darwin" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return bool(has_desktop) and not os.environ.get("SSH_CONNECTION") and webbrowser.open(address)


def tunnel_command(port: int) -> str:
    """The `ssh` command that forwards the port to the operator's own computer."""
    connection = os.environ.get("SSH_CONNECTION", "").split()
    host, ssh_port = connection[2:] if len(connection) == 4 else ("THIS-MACHINE", "22")
    option = "" if ssh_port == "22" else f" -p {ssh_port}"
    return f"ssh -L {port}:127.0.0.1:{port} -N{option} {getpass.getuser()}@{host}"
