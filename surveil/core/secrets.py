"""Keeps passwords and tokens out of everything that we write. Imports nothing heavy.

Nothing here hunts for secrets in text. An address is only ever shown as its scheme, host and port, and the
errors of libraries that were given the whole of it are never quoted.
"""

import os
import re
from urllib.parse import quote, urlsplit

from surveil.errors import UsageError

_ADDRESS = re.compile(r"([a-z][a-z0-9+.-]+)://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIAL_KEY = r"(?:user|usr|pass|pwd)\w*"
_ADDRESS_WITHOUT_SCHEME = re.compile(
    r"""
    :.*@ | [?&]\w+=                                          # A login or a query.
    | (user|usr|pass|pwd|token|auth|key|secret|account)\w*=  # Credentials in the path.
    | :// | ^\W*(rtsp|rtmp|http)s?[:;/]                      # A mistyped or quoted scheme.
    | (^|/)[\w.-]+:\d{1,5}/                                  # A host and port, then a path.
    | ^(\d{1,3}(\.\d{1,3}){3} | \[[0-9a-f:.]+\](:\d+)?)/     # An IP address, then a path.
    | ^([\w-]+\.(local|lan) | ([\w-]+\.){2,}[a-z]{2,})/      # A domain name, then a path.
    """,
    re.IGNORECASE | re.VERBOSE,
)

AMBIGUOUS_HOST = (
    "the host is ambiguous, because the address has more than one possible end of its login. "
    "In a user name or password, write / ? # @ as %2F %3F %23 %40; after the host, write @ as %40"
)


def scheme_of(text: str) -> str | None:
    match = _ADDRESS.fullmatch(text)
    return match[1].lower() if match else None


def split_authority(address: str) -> tuple[str, str]:
    """Return the authority (login, host and port), and the rest from the first `/`, `?` or `#` on."""
    remainder = address.partition("://")[2]
    authority = re.split(r"[/?#]", remainder, maxsplit=1)[0]
    return authority, remainder.removeprefix(authority)


def has_ambiguous_host(address: str) -> bool:
    """Return whether an `@` after the authority could end a password that contains `/`, `?` or `#`.

    A parser would take part of that password for the host. Some cameras cannot decode `%40`, so an `@` in a
    `key=value` parameter is exempt, unless the authority has a login or could be the start of one.
    """
    authority, rest = split_authority(address)
    has_login = "@" in authority
    # `door:81` could be a user name and the digits that start a password. `10.0.0.7:81` is no user name.
    has_qualified_host = bool(re.search(r"[.\[]", authority.partition(":")[0]))
    for at_sign in re.finditer("@", rest):
        prefix = rest[: at_sign.start()]
        key = r"[a-z]{2}" if has_qualified_host else _CREDENTIAL_KEY
        is_parameter_value = "#" not in prefix and re.search(rf"{key}=[^&]*$", prefix, re.IGNORECASE)
        if ":" in authority + prefix and (has_login or not is_parameter_value):
            return True
    return False


def host_of(address: str) -> str | None:
    """The host and port, or `None` where they cannot be told from a password for sure."""
    authority, rest = split_authority(address)
    # In rtsp://admin:12/34@door the part that looks like a host and port is half of the password.
    if "@" in rest:
        return None
    host = authority.rpartition("@")[2]
    return host if _HOST.fullmatch(host) else None


def public_address(text: str) -> str:
    """What may be shown of an address: never its user part, path or query.

    >>> public_address("rtsp://admin:hunter2@10.0.0.7:554/live?token=abc")
    'rtsp://10.0.0.7:554'
    """
    scheme = scheme_of(text)
    if scheme:
        return f"{scheme}://{host_of(text) or '(hidden)'}"
    return "(hidden address)" if _ADDRESS_WITHOUT_SCHEME.search(text) else text


def public_path(path: str | os.PathLike[str]) -> str:
    """What may be shown of a path that does not exist, since it may be an address given by mistake."""
    text = os.fspath(path)
    address = re.sub(r"^(\w{2,}):[/\\](?!/)", r"\1://", text)  # A `Path` has made one slash of the two.
    return text if os.path.lexists(text) else public_address(address)


def expand(text: str, setting: str, allow_empty: bool = False) -> str:
    """Replace each `${NAME}` with its environment variable, percent-encoded inside an address's login.

    An empty value is an error unless `allow_empty`, because it shifts the other parts of an address.
    """
    login_length = split_authority(text)[0].rfind("@") if scheme_of(text) else -1
    user_end = text.index("://") + len("://") + login_length if login_length > 0 else -1

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise UsageError(f"{setting} needs the environment variable {match[1]}, which is not set.")
        if not allow_empty and not os.environ[match[1]].strip():
            raise UsageError(f"{setting} needs the environment variable {match[1]}, which is empty.")
        return quote(os.environ[match[1]], safe="") if match.end() <= user_end else os.environ[match[1]]

    return _VARIABLE.sub(value, text)


def with_login(address: str, username: str | None, password: str | None) -> str:
    """The address with this user name or password in place of its own."""
    if username is None and password is None:
        return address
    parts = urlsplit(address)
    user = (parts.username or "") if username is None else quote(username, safe="")
    word = (parts.password or "") if password is None else quote(password, safe="")
    return parts._replace(netloc=f"{user}:{word}@{parts.netloc.rpartition('@')[2]}").geturl()
