"""Secrets come from the environment or from files, so that the config can be shared."""

import os
import ssl
from pathlib import Path

from spanwatch.errors import InputError


def secret(name: str) -> str | None:
    """The variable SPANWATCH_<name>, or the text of the file that SPANWATCH_<name>_FILE names."""
    variable = f"SPANWATCH_{name}"
    if path := os.environ.get(f"{variable}_FILE"):
        try:
            return Path(path).read_text("utf-8-sig").strip()
        except OSError, UnicodeError:
            raise InputError(f"{variable}_FILE does not name a readable text file") from None
    return os.environ.get(variable) or None


def tls_context(service: str) -> ssl.SSLContext:
    """Verifies the server's certificate and name, and presents the client's certificate if there is one."""
    prefix = f"SPANWATCH_{service}"
    authority, certificate, key = (
        os.environ.get(f"{prefix}_{n}_FILE") or None for n in ("CA", "CERT", "KEY")
    )
    password = secret(f"{service}_KEY_PASSWORD") or ""  # with none at all, OpenSSL would ask the terminal
    try:
        context = ssl.create_default_context(cafile=authority)
    except OSError as error:
        raise InputError(f"{prefix}_CA_FILE is not a readable PEM certificate: {error.strerror}") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password)
    except OSError as error:
        raise InputError(
            f"{prefix}_CERT_FILE and _KEY_FILE are not a PEM certificate and its key, "
            f"or {prefix}_KEY_PASSWORD is wrong: {error.strerror}"
        ) from None
    return context
