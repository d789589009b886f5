"""Parses a receiver's Apprise address, and refuses one whose destination Apprise would have to guess.

Apprise is lenient: it reads a host as a token or topic of a public service, drops invalid targets, and picks
a recipient when none is given. Nothing here uses the network, and no message quotes the address.
"""

import logging
import re

from apprise import Apprise, AppriseAsset, LogCapture, NotifyBase
from apprise.plugins import N_MGR, url_to_dict
from apprise.utils.parse import parse_list, parse_urls

from surveil.core.secrets import AMBIGUOUS_HOST, has_ambiguous_host, scheme_of, split_authority

UNKNOWN_ADDRESS = (
    "Apprise cannot parse it. Write it as ntfys://HOST/TOPIC, tgram://TOKEN/CHAT or "
    "mailtos://USER:PASSWORD@HOST?to=ADDRESS; docs/alerts.md has more"
)
MISSING_SENDER = "the sender is missing, since USER@HOST is not an e-mail address here. Add &from=ADDRESS"
SEVERAL_RECIPIENTS = "it has several recipients. Give each a [[notify]] of its own"
NTFY_FORMS = "Write ntfys://HOST/TOPIC, or ntfys://ntfy.sh/TOPIC for the public service"

# Apprise treats the target as optional for these plugins, and then sends to whoever first wrote to the bot
# (Telegram), USER@HOST (e-mail), every joined room (Matrix), or the whole organisation's general channel.
GUESSED_TARGETS = {
    "NotifyTelegram": "the chat ID is missing. Write tgram://TOKEN/CHAT",
    "NotifyEmail": "the recipient is missing. Add ?to=ADDRESS",
    "NotifyMatrix": "the room is missing. Add /#ROOM",
    "NotifyZulip": "the stream is missing. Add /STREAM",
    "NotifyTwist": "the channel is missing. Add /CHANNEL",
    "NotifyNextMsg": "the channel is missing. Add /CHANNEL",
    "NotifyTrigv": "the channel is missing. Add /CHANNEL",
}
MAX_PORT = 65535
COMMON_OPTIONS = ("user", "pass", "password")  # Every plugin accepts these without declaring them.
MATRIX_WEBHOOK_MODES = ("matrix", "slack", "t2bot", "hookshot")  # The webhook's token selects the room.


def parse_receiver_address(address: str, asset: AppriseAsset) -> NotifyBase:
    """Return the Apprise service for `address`. Raises `ValueError` that names the wrong or missing part."""
    _check_syntax(address)
    with LogCapture(level=logging.WARNING, fmt="%(levelname)s %(message)s") as captured:
        service = Apprise.instantiate(address, asset)
        parser_log = captured.getvalue()
    if service is None:
        raise ValueError(MISSING_SENDER if _lacks_sender(address, asset) else UNKNOWN_ADDRESS)
    arguments = url_to_dict(address)
    _check_host(address, service, arguments)
    if re.search(r"^WARNING .*(invalid|dropp|ignor)", parser_log, re.IGNORECASE | re.MULTILINE):
        raise ValueError("a target or option is invalid, so Apprise would ignore it. Correct or remove it")
    _check_target(service, arguments)
    if len(service) > 1:  # If one failed, the others would get each retry.
        raise ValueError(SEVERAL_RECIPIENTS)
    return service


def _lacks_sender(address: str, asset: AppriseAsset) -> bool:
    """Return whether an e-mail address that Apprise refuses would be valid with a `from` option."""
    if scheme_of(address) not in ("mailto", "mailtos") or re.search(r"[?&]from=", address):
        return False
    separator = "&" if "?" in address else "?"
    return Apprise.instantiate(f"{address}{separator}from=sender@example.org", asset) is not None


def _check_syntax(address: str) -> None:
    if not (scheme := scheme_of(address)):
        raise ValueError(UNKNOWN_ADDRESS)
    if len(parse_urls(address)) > 1:
        raise ValueError(SEVERAL_RECIPIENTS)
    authority, rest = split_authority(address)
    if authority.endswith(":") and rest.startswith("//"):
        raise ValueError(
            f"it has a second scheme where the host belongs. Write the host right after {scheme}://"
        )
    if scheme not in N_MGR or not _accepts_host(plugin := N_MGR[scheme]):
        return
    if any(token.get("prefix") == "@" for token in plugin.template_tokens.values()):
        address = address.replace("/@", "/%40")  # A target such as /@user.
    address = _encode_option_values(address, plugin)
    # Of several @ in the authority, Apprise takes the first as the end of the login.
    if authority.count("@") > 1 or has_ambiguous_host(address):
        raise ValueError(AMBIGUOUS_HOST)
    if not _get_written_host(address).partition(":")[0] and rest.startswith("/"):
        raise ValueError(f"the host is missing. Write it right after {scheme}:// and any login")


def _encode_option_values(address: str, plugin: type[NotifyBase]) -> str:
    """Percent-encode each `@` in the plugin's own query options, such as `?to=a@example.org`."""
    keys = "|".join(map(re.escape, [*plugin.template_args, *COMMON_OPTIONS]))
    return re.sub(
        rf"[?&](?:{keys}|[:+-][\w-]+)=[^&#]*", lambda option: option[0].replace("@", "%40"), address
    )


def _check_host(address: str, service: NotifyBase, arguments: dict) -> None:
    """Refuse a fallback from a self-hosted server to the vendor's public service."""
    is_vendor_url = scheme_of(address) in ("http", "https")  # Apprise has matched the vendor's own host.
    if is_vendor_url or not _accepts_host(type(service)):
        return
    if service.port is not None and not 0 < service.port <= MAX_PORT:
        raise ValueError(f"the port is not between 1 and {MAX_PORT}")
    if arguments["qsd"].get("mode"):
        if getattr(service, "mode", None) == "cloud" and service.port:
            raise ValueError(
                f"it has a host and port, but mode=cloud sends alerts to the public {service.service_name} "
                "service. Remove mode=cloud"
            )
        return
    if getattr(service, "mode", None) == "cloud":
        if type(service).__name__ == "NotifyNtfy":
            raise ValueError(f"the host or the topic is missing, so alerts would go to ntfy.sh. {NTFY_FORMS}")
        raise ValueError(
            f"the host is missing or incomplete, so alerts would go to the public {service.service_name} "
            "service. Write your server's host and full path, or add ?mode=cloud for the public service"
        )
    if not service.host and re.search(r"[.:]|^localhost$", _get_written_host(address)):
        raise ValueError(
            f"the token is missing, so the host would be sent to the public {service.service_name} service "
            "as the token. Add the token"
        )


def _check_target(service: NotifyBase, arguments: dict) -> None:
    plugin_name = type(service).__name__
    if plugin_name == "NotifyNtfy" and not getattr(service, "topics", None):
        raise ValueError(f"the topic is missing. {NTFY_FORMS}")
    if parse_list(arguments.get("targets")):  # As in the plugins, a target of separators alone is dropped.
        return
    if plugin_name == "NotifyMatrix" and arguments.get("mode") in MATRIX_WEBHOOK_MODES:
        return
    if plugin_name in GUESSED_TARGETS:
        raise ValueError(GUESSED_TARGETS[plugin_name])
    if plugin_name == "NotifySlack" and getattr(service, "mode", None) == "bot":  # It would use #general.
        raise ValueError("the channel is missing. Add /#CHANNEL")
    if "targets" in arguments and _requires_target(type(service)):
        raise ValueError("the target is missing. Add the recipient or channel to the end of the path")


def _accepts_host(plugin: type[NotifyBase]) -> bool:
    templates: tuple[str, ...] = plugin.templates
    return any("{host}" in template for template in templates)


def _requires_target(plugin: type[NotifyBase]) -> bool:
    templates: tuple[str, ...] = plugin.templates
    tokens = plugin.template_tokens
    fields = [f"{{{name}}}" for name, token in tokens.items() if token.get("map_to", name) == "targets"]
    return all(any(field in template for field in fields) for template in templates)


def _get_written_host(address: str) -> str:
    return split_authority(address)[0].rpartition("@")[2]
