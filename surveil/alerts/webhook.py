"""Posts alerts as JSON."""

import logging
import ssl
from urllib.request import getproxies, proxy_bypass

import httpx2

from surveil.alerts.alert import MAX_RETRY_DELAY_S, Alert, Health, describe_http_failure, is_permanent_failure
from surveil.core.secrets import AMBIGUOUS_HOST, has_ambiguous_host, public_address
from surveil.errors import UsageError

TIMEOUT_S = 5.0
HEADERS = {"Content-Type": "application/json", "User-Agent": "surveil"}


class WebhookSender:
    name, takes_pictures = "webhook", False
    max_retry_delay_s = MAX_RETRY_DELAY_S

    def __init__(self, url: str) -> None:
        if has_ambiguous_host(url):
            raise UsageError(f"url in [webhook]: {AMBIGUOUS_HOST}.")
        try:
            self._url = httpx2.URL(url.strip())
            if (
                self._url.scheme not in ("http", "https")
                or not self._url.host
                or not 0 < (self._url.port or 1) < 65536
            ):
                raise ValueError
        except ValueError, httpx2.InvalidURL:  # Their text can quote the address.
            raise UsageError("url in [webhook] is not an http:// or https:// address.") from None
        logging.getLogger("httpx2").setLevel(logging.WARNING)  # It logs each address, secrets and all.
        proxy = None if proxy_bypass(self._url.host) else getproxies().get(self._url.scheme)
        try:
            # It follows no redirect, which would turn the post into a GET, and perhaps to another host.
            self._client = httpx2.Client(
                headers=HEADERS,
                timeout=TIMEOUT_S,
                proxy=proxy and (proxy if "://" in proxy else f"http://{proxy}"),
                verify=ssl.create_default_context(),
                trust_env=False,
            )
        except ValueError, ImportError, httpx2.InvalidURL:
            raise UsageError(
                f"The webhook cannot use {self._url.scheme}_proxy. Set it to an HTTP proxy."
            ) from None
        self.health = Health(f"The webhook at {public_address(url.strip())}")

    def wants(self, alert: Alert) -> bool:
        return alert.programs

    def deliver(self, alert: str, picture: bytes | None) -> bool:
        try:
            with self._client.stream("POST", self._url, content=alert) as answer:
                self.health.report(None if answer.is_success else describe_http_failure(answer.status_code))
                return answer.is_success or is_permanent_failure(answer.status_code)
        except (httpx2.HTTPError, ValueError, RuntimeError) as error:  # The last comes once it is closed.
            self.health.report(
                str(error) if isinstance(error, httpx2.ConnectError) else "it gave no proper answer"
            )
            return False

    def close(self) -> None:
        self._client.close()
