"""Makes FFmpeg check a camera's certificate."""

import ssl
from pathlib import Path

import certifi
from cryptography import x509

from surveil.errors import UsageError


def untrusted(certificate: Path | None) -> str:
    """Why a handshake may have failed."""
    if certificate:
        return (
            f"it does not show the certificate in {certificate.name}, so it may be an impostor; "
            "or that has expired, or lacks a host name; or this port does not speak TLS"
        )
    return (
        "its certificate is not trusted, or this port does not speak TLS. To trust the camera's own "
        'certificate, save it as a PEM file and set certificate = "FILE" in its [[camera]]'
    )


def tls_attempts(certificate: Path | None) -> list[dict[str, str]]:
    """FFmpeg's options for each try at connecting. With a `certificate`, that alone is trusted.

    Without `ca_file`, PyAV's builds look for authorities only in Red Hat's /etc/pki/tls/cert.pem.
    """
    trusted = certificate or ssl.get_default_verify_paths().cafile or certifi.where()
    options = {"tls_verify": "1", "ca_file": str(trusted)}
    # A camera makes its certificate before it knows its address, so the name in it will do as well.
    return [
        options,
        *(options | {"verifyhost": name} for name in (_names(certificate) if certificate else [])[:1]),
    ]


def _names(path: Path) -> list[str]:
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path}: cannot read the camera's certificate: {error.strerror}.") from None
    except ValueError:
        raise UsageError(
            f"{path}: this is not a certificate in PEM form, which starts -----BEGIN CERTIFICATE-----. "
            "Convert a DER file with: openssl x509 -inform der -in FILE -out camera.pem"
        ) from None
    others = [
        each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)
    ]
    named = [name for names in others for name in names if isinstance(name, x509.DNSName | x509.IPAddress)]
    return [
        str(name.value)
        for name in (*named, *certificate.subject.get_attributes_for_oid(x509.OID_COMMON_NAME))
    ]
