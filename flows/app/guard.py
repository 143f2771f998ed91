"""Who may call the app, and with how much."""

import json
import secrets
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_JSON_BYTES = 2**20
MAX_UPLOAD_BYTES = 25 * 2**20
_TOO_LARGE = f"A request has at most {MAX_JSON_BYTES >> 20} MB, or {MAX_UPLOAD_BYTES >> 20} MB with a photo."
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # a browser's cache would outlast `forget`
}


class Json(JSONResponse):
    """In ASCII, since a message may repeat half a character that a caller sent."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode()


def refusal(status: int, message: str) -> Json:
    return Json({"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _names_loopback(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False


class Guard:
    """Without a token, the Host header must be loopback: another site can point its own name at 127.0.0.1."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    def _refusal(self, path: str, headers: Headers) -> Json | None:
        host = headers.get("host", "")
        if not self._token and not _names_loopback(host):
            return refusal(403, "This app answers only as localhost. For another name, start it with --token.")
        if not path.startswith("/api/"):  # the page and the description hold no data
            return None
        is_own_origin = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
        if not is_own_origin or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return refusal(403, "Another site's page may not call this app.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self._token and not (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), self._token.encode())
        ):
            return refusal(401, "Give the app's token, as the header `Authorization: Bearer TOKEN`.")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        is_too_large = False

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        async def send_unless_too_large(message: Message) -> None:
            nonlocal is_too_large  # the framework's own reply to that is not JSON, and names no limit
            is_too_large |= message.get("status") == 413
            if not is_too_large:
                await send_with_headers(message)

        respond = self._refusal(scope["path"], Headers(scope=scope)) or self._app
        await respond(scope, receive, send_unless_too_large)
        if is_too_large:
            await refusal(413, _TOO_LARGE)(scope, receive, send_with_headers)
