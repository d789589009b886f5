"""Serves the web app from a thread, behind its guard."""

import ipaddress
import logging
import secrets
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from pydantic import SecretStr
from starlette.types import ASGIApp

from surveil.config.settings import Web
from surveil.core.secrets import expand
from surveil.core.status import Links
from surveil.errors import SurveilError, UsageError
from surveil.ui.web.access import Guard, Tokens

SHORTEST_TOKEN = 12
CLOSE_S = 3.0


def _listen(settings: Web) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        # Not a UsageError: the setting may be right, and the address appear later, as with a VPN.
        raise SurveilError(
            f"The web view cannot listen on {settings.host} port {settings.port}: {cause}. "
            "Set another host or port in [web]."
        ) from None


def _token(configured: SecretStr | None, key: str) -> str:
    if configured is None:
        return secrets.token_urlsafe(16)
    token = expand(configured.get_secret_value(), f"[web] {key}")
    if len(token) < SHORTEST_TOKEN:
        raise UsageError(f"{key} in [web] could be guessed. Give it {SHORTEST_TOKEN} characters or more.")
    return token


def _config(app: ASGIApp, settings: Web) -> uvicorn.Config:
    if settings.key and not settings.certificate:
        raise UsageError("[web] has a key but no certificate. HTTPS needs both.")
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=1,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.key,
        ssl_keyfile_password="-",  # Or OpenSSL would ask for one on the terminal.
    )
    try:
        config.load()
    except OSError as error:
        cause = (
            "they are not a pair of PEM files without a passphrase"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise UsageError(f"certificate and key in [web] cannot be used: {cause}.") from None
    return config


@contextmanager
def serve(app: ASGIApp, settings: Web, editable: bool = True) -> Iterator[Links]:
    """Serves from a thread, and yields the links to print."""
    tokens = Tokens(
        _token(settings.token, "token"), _token(settings.edit_token, "edit_token") if editable else None
    )
    if tokens.view == tokens.edit:
        raise UsageError(
            "token and edit_token in [web] are the same, so every viewer could change things. Change one."
        )
    # Its logs quote the addresses asked for, with their token.
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())
    logging.getLogger("uvicorn").propagate = False
    with _listen(settings) as listener:
        host, port = listener.getsockname()[:2]
        server = uvicorn.Server(_config(Guard(app, settings, tokens, (host, port)), settings))
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        address = ipaddress.ip_address(host)
        shown = "localhost" if address.is_unspecified else f"[{host}]" if address.version == 6 else host
        link = f"http{'s' * bool(settings.certificate)}://{shown}:{port}/?token="
        try:
            # A configured token outlives this run, so it stays out of the log.
            is_new = tokens.edit and not settings.edit_token
            yield Links(
                link + ("YOUR_TOKEN" if settings.token else tokens.view),
                f"{link}{tokens.edit}" if is_new else None,
            )
        finally:
            server.should_exit = True
            thread.join(CLOSE_S)
