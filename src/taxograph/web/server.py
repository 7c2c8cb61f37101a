"""The listening socket, the token and the uvicorn server."""

import errno
import logging
import os
import re
import secrets
import socket
import sys
import threading
import webbrowser
from urllib.parse import quote

import uvicorn
from fastapi import FastAPI

from taxograph.utils.exceptions import InputError

TOKEN_VARIABLE = "TAXOGRAPH_TOKEN"
DEFAULT_PORT = 8765
DEFAULT_PORT_COUNT = 20
SHUTDOWN_TIMEOUT_SECONDS = 5


class RepeatedMessageFilter(logging.Filter):
    """Passes each distinct message once. A server would otherwise repeat a warning for every request."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._messages
        self._messages.add(record.getMessage())
        return is_new


def get_token() -> str:
    """Return the value of `TOKEN_VARIABLE`, or a random token if that is unset or empty."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(
            f"{TOKEN_VARIABLE} has a space or a non-ASCII character, which no header can carry. Remove it."
        )
    return token or secrets.token_urlsafe(24)


def open_socket(host: str, port: int | None) -> socket.socket:
    """Listen on `host` and `port`. With None, use the first free port from `DEFAULT_PORT`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = range(DEFAULT_PORT, DEFAULT_PORT + DEFAULT_PORT_COUNT) if port is None else [port]
    for candidate in ports:
        try:
            listener = socket.create_server((host, candidate), family=family, backlog=socket.SOMAXCONN)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise InputError(
                    f"Cannot listen on {host}, port {candidate}: {error}. Check --host and --port."
                ) from None
        else:
            # Connections inherit this. Otherwise a response's body waits for the acknowledgement of its headers.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"Port {ports[0]} is in use. Choose another with --port.")


def format_link(listener: socket.socket, token: str) -> str:
    """Return the URL that opens the app on this machine."""
    address, port, *_ = listener.getsockname()
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    host = f"[{address}]" if ":" in address else address
    return f"http://{host}:{port}/?token={quote(token, safe='')}"


def run_server(app: FastAPI, listener: socket.socket) -> None:
    """Serve until the process is interrupted. No access log is written, because URLs may contain the token."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    uvicorn.Server(config).run([listener])


def open_browser(link: str) -> None:
    """Open `link` without waiting. Without a display nothing happens, because a text browser cannot run the app."""
    if sys.platform in ("win32", "darwin") or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
