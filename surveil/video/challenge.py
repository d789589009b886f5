"""Asks a camera how it wants to be logged in to, since FFmpeg says only that it failed."""

import re
import socket
from urllib.parse import urlsplit

PORTS = {"rtsp": 554, "http": 80}
TIMEOUT_S = 3.0


def wants_sha256(address: str) -> bool:
    """FFmpeg answers the last digest challenge, and only with MD5. No login is sent here."""
    parts = urlsplit(address)
    if parts.scheme not in PORTS:
        return False
    host, path = parts.netloc.rpartition("@")[2], f"{parts.path or '/'}?{parts.query}".removesuffix("?")
    requests = {
        "rtsp": f"DESCRIBE rtsp://{host}{path} RTSP/1.0\r\nCSeq: 1\r\n\r\n",
        "http": f"GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n",
    }
    try:
        with socket.create_connection((parts.hostname, parts.port or PORTS[parts.scheme]), TIMEOUT_S) as link:
            link.sendall(requests[parts.scheme].encode())
            answer = link.recv(1 << 14)
    except OSError, ValueError:
        return False
    digests = re.findall(rb"(?im)^www-authenticate:\s*digest(.*)$", answer)
    return bool(digests and re.search(rb'(?i)algorithm="?sha', digests[-1]))
