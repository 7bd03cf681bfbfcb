"""Who may call the service."""

import base64
import hmac
import ipaddress
import os
from pathlib import Path
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from shelflife.errors import InputError

_SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def token_for(host: str, token_file: str | None) -> str | None:
    """The token from a file or the environment. Only a loopback address may go without one."""
    try:
        token = Path(token_file).read_text("utf-8-sig") if token_file else os.environ.get("SHELFLIFE_TOKEN")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not text")
        raise InputError(f"Cannot read the file given as --token-file: {cause}.") from None
    how = "Make one with `openssl rand -hex 24`, and put it in SHELFLIFE_TOKEN or in a --token-file."
    if token is None:
        if not is_loopback(host):
            raise InputError(f"Other machines can reach {host!r}, so the service needs a token. {how}")
        return None
    token = token.strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(f"The token must be one line of at least {_SHORTEST_TOKEN} ASCII characters. {how}")
    return token


class Gate:
    """With a token, a request must show it. Without one, it must be addressed to this machine by name.

    The second rule stops a web page whose own host name has been pointed at 127.0.0.1.
    """

    def __init__(self, token: str | None) -> None:
        self._token = token and token.encode()
        self._good_host: bytes | None = None

    def check(self, method: str, path: str, headers: dict[bytes, bytes]) -> None:
        if not self._token:
            self._check_host(headers.get(b"host", b""))
        elif path != "/healthz" and not hmac.compare_digest(_shown_token(headers), self._token):
            # A browser answers a Basic challenge by asking for a password, which is the token.
            challenge = 'Basic realm="shelflife"' if path == "/" else "Bearer"
            text = "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
            raise HTTPException(401, text, {"WWW-Authenticate": challenge})
        # A page on another site can send this type only if the service consents, which it never does.
        if method == "POST" and _media_type(headers) != b"application/json":
            raise HTTPException(415, "Send the header `Content-Type: application/json`.")

    def _check_host(self, host: bytes) -> None:
        if host != self._good_host:
            try:
                name = urlsplit(b"//" + host).hostname
            except ValueError:
                name = None
            if not (name and is_loopback(name.decode())):
                raise HTTPException(
                    403, "Without a token the service answers only as localhost or 127.0.0.1."
                )
            self._good_host = host


def _media_type(headers: dict[bytes, bytes]) -> bytes:
    return headers.get(b"content-type", b"").partition(b";")[0].strip().lower()


def _shown_token(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip() if scheme.lower() == b"bearer" else b""
