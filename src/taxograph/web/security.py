"""The checks that precede every request: Host, Origin, token and size. Responses get the security headers."""

import hmac
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 10_000_000
MAX_UPLOAD_BYTES = 200_000_000
UPLOAD_PATH = "/api/uploads"
REPORT_PATH = "/report"
STATIC_PREFIX = "/static/"
# These serve the same files for every project. The pages then send the token that the link gave them.
PUBLIC_PATHS = ("/", "/docs")
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SecurityMiddleware:
    """Rejects a request that fails a check, before any handler reads it.

    Parameters
    ----------
    app : ASGIApp
    token : str
        The bearer token. It is no cookie, because a browser sends cookies to every port of a host.
    host_names : iterable of str
        The accepted names in the Host header besides localhost. An address is accepted if it is a loopback address
        or the one on which the request arrived.
    """

    def __init__(self, app: ASGIApp, token: str, host_names: Iterable[str]) -> None:
        self._app = app
        self._token = token.encode()
        self._report_token = derive_report_token(token).encode()
        self._host_names = {"localhost", *(name.lower() for name in host_names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        max_byte_count = MAX_UPLOAD_BYTES if scope["path"] == UPLOAD_PATH else MAX_REQUEST_BYTES
        byte_count = 0

        async def read_limited_message() -> Message:
            nonlocal byte_count
            message = await receive()
            byte_count += len(message.get("body", b""))
            _check_size(byte_count, max_byte_count)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            self._check_request(scope, max_byte_count)
        except HTTPException as error:
            response = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, read_limited_message, send_with_headers)

    def _check_request(self, scope: Scope, max_byte_count: int) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_own_host(host, scope):
            raise HTTPException(403, f"The Host header {host!r} is not accepted. Pass its name as --allow-host.")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, f"The Origin header {origin!r} is not this server.")
        is_public = scope["path"] in PUBLIC_PATHS or scope["path"].startswith(STATIC_PREFIX)
        if not is_public and not self._is_authorized(scope, headers):
            message = "The Authorization header must be `Bearer TOKEN`, with the token that `taxograph serve` printed."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        if headers.get("content-length", "").isdecimal():
            _check_size(int(headers["content-length"]), max_byte_count)

    def _is_authorized(self, scope: Scope, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return hmac.compare_digest(token.strip().encode(), self._token)
        # A link cannot set a header.
        link_token = QueryParams(scope["query_string"]).get("token", "")
        return scope["path"] == REPORT_PATH and hmac.compare_digest(link_token.encode(), self._report_token)

    def _is_own_host(self, host: str, scope: Scope) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in self._host_names:
                return True
            address = ipaddress.ip_address(name)
        except ValueError:
            return False
        local_address, _ = scope.get("server") or ("", 0)
        return address.is_loopback or name == local_address


def derive_report_token(token: str) -> str:
    """Return the token that opens only the report. A browser writes the page's URL into a saved or printed copy."""
    return hmac.new(token.encode(), REPORT_PATH.encode(), "sha256").hexdigest()[:32]


def _check_size(byte_count: int, max_byte_count: int) -> None:
    if byte_count > max_byte_count:
        raise HTTPException(413, f"The request body exceeds the limit of {max_byte_count / 1e6:,.0f} MB. Split it.")
