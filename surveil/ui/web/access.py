"""Decides who may see the web app, and who may change things in it."""

import hmac
import ipaddress
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from surveil.config.settings import Web
from surveil.ui.web.rendering import render

COOKIE_S = 30 * 86400
OURS = "x-surveil"  # No other site can make a browser send a header of its choice, as we allow no CORS.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Tokens(NamedTuple):
    view: str
    edit: str | None


class Guard:
    """Checks the Host header, against DNS rebinding, and then the token. It sets `may_edit` in the scope.

    A browser sends a cookie to every port of a host, so the cookie is a digest and never a token itself.
    """

    def __init__(self, app: ASGIApp, settings: Web, tokens: Tokens, address: tuple[str, int]) -> None:
        self._app, self._loopback = app, ipaddress.ip_address(address[0]).is_loopback
        self._tokens = {
            f"surveil-{role}-{address[1]}": token.encode()
            for role, token in tokens._asdict().items()
            if token
        }
        self._names = {name.lower() for name in ("localhost", settings.host, *settings.names)}
        self._names |= {urlsplit(settings.url).hostname or ""} if settings.url else set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        given = self._given(request)
        roles = given | {
            name
            for name, token in self._tokens.items()
            if hmac.compare_digest(request.cookies.get(name, "").encode(), _digest(token))
        }
        scope["may_edit"] = any("edit" in name for name in roles)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(HEADERS)
                for name in given:
                    flags = f"Max-Age={COOKIE_S}; Path=/; HttpOnly; SameSite=Lax" + "; Secure" * (
                        scope["scheme"] == "https"
                    )
                    headers.append("Set-Cookie", f"{name}={_digest(self._tokens[name]).decode()}; {flags}")
            await send(message)

        await (self._refusal(request, bool(roles), bool(given)) or self._app)(
            scope, receive, send_with_headers
        )

    def _given(self, request: Request) -> set[str]:
        """The roles whose token the request itself holds.

        In an address, a + may be meant or stand for a space.
        """
        typed = [part[6:] for part in request.scope["query_string"].split(b"&") if part.startswith(b"token=")]
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ").encode("latin-1")
        offered = [
            bearer,
            *typed,
            *(unquote_to_bytes(each) for own in typed for each in (own, own.replace(b"+", b" "))),
        ]
        return {
            name
            for name, token in self._tokens.items()
            if any(hmac.compare_digest(each, token) for each in offered)
        }

    def _refusal(self, request: Request, is_known: bool, has_token: bool) -> Response | None:
        if not self._is_ours(request.headers.get("host", "")):
            return PlainTextResponse("Unknown host name. Add it to names in [web].", 400)
        if not is_known and not request.scope["path"].startswith("/static/"):
            if "text/html" in request.headers.get("accept", ""):
                return HTMLResponse(
                    render("login.html", is_wrong=b"token=" in request.scope["query_string"]), 403
                )
            return PlainTextResponse("Open the whole link that surveil printed, with its token.", 403)
        is_forged = (
            OURS not in request.headers
            or request.headers.get("sec-fetch-site", "same-origin") != "same-origin"
        )
        if request.method not in ("GET", "HEAD") and is_forged and not has_token:
            return JSONResponse({"problem": "This request did not come from surveil's own pages."}, 403)
        return None

    def _is_ours(self, header: str) -> bool:
        name, _, port = header.lower().rpartition(":")
        host = (name if port.isdigit() else header.lower()).strip("[]")
        try:
            return host in self._names or ipaddress.ip_address(host).is_loopback or not self._loopback
        except ValueError:
            return False


def _digest(token: bytes) -> bytes:
    return hmac.new(token, b"surveil cookie", "sha256").hexdigest().encode()
