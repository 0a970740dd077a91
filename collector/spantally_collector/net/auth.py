"""Who may send, scrape and read.

A token with the right always gets in. Without one, a request gets in only if the right is open and no web page can have made
the request: browsers name the page's site in Origin, and a page that rebinds its own name to loopback still shows it in Host.
"""

import base64
import hmac
import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Mapping
from typing import Final

from aiohttp import web

from spantally_collector.config.access import Auth, Right, Token
from spantally_collector.config.binding import UNBOUND, Binding
from spantally_collector.errors import UserError
from spantally_collector.net.status_codes import FORBIDDEN, FOREIGN, UNAUTHENTICATED, Refusal

# On every request to one of the service's routes: the calls that the reader may see.
BINDING: Final = web.RequestKey[Binding]("binding")

# Public DNS cannot answer for these, so no web site can be served under them. Containers reach their host under `.internal`.
_RESERVED_SUFFIXES = (".localhost", ".internal")
_HOST = re.compile(r"\[[0-9a-f:.]+\](?::\d*)?|[0-9.]+(?::\d*)?|(?P<name>[\w.-]+?)\.?(?::\d*)?")


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback


def read_token(token: Token, position: int) -> str:
    """Errors name the token by its position only, in case the secret itself was typed in place of its source."""
    where = f"auth.tokens[{position}]"
    if token.file is None:
        text = os.environ.get(token.env or "")
        if text is None:
            raise UserError(f"The environment variable that {where}.env names is not set.")
    else:
        try:
            text = token.file.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise UserError(f"The file that {where}.file names cannot be read: {error.strerror}.") from None
    if not re.fullmatch(r"[!-~]+", text.strip()):
        raise UserError(f"The token of {where} must be one word of printable ASCII (in a file, saved as UTF-8), and not empty.")
    return text.strip()


def _presented_token(authorization: str) -> bytes:
    """A bearer token, or the password of HTTP Basic, which is how a person gives one to a browser."""
    scheme, _, credentials = authorization.strip().partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        return credentials.strip().encode("ascii") if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""


class Gate:
    """The rules of one config, for one port."""

    def __init__(self, auth: Auth, *, on_loopback: bool) -> None:
        # Tokens are found by a digest under a secret key, so the time that a look-up takes says nothing about any token.
        self._key = secrets.token_bytes(32)
        self._tokens: dict[bytes, Token] = {}
        for position, token in enumerate(auth.tokens):
            if self._tokens.setdefault(self._digest(read_token(token, position).encode()), token) is not token:
                raise UserError(f"auth.tokens[{position}] repeats an earlier token: list each token once, with all its rights.")

        self.granted = {right for token in auth.tokens for right in token.rights}
        self.open: set[Right] = {"send", "scrape", "read"}
        self.open -= self.granted
        if not (on_loopback or auth.open_read):
            self.open.discard("read")
        if any(token.binding and "read" in token.rights for token in auth.tokens):
            self.open.discard("scrape")  # or that reader would find the others' spend on the same port
        self._on_loopback = on_loopback
        self._hosts = {"localhost", socket.gethostname().lower(), *auth.hosts}
        self._last_known_host = ""

    def admit(self, right: Right, authorization: str | None) -> str | None:
        """Returns the tenant that the caller is bound to, or raises Refusal."""
        return None if right in self.open else self._binding(right, authorization).value_of("tenant")

    def admit_http(self, right: Right, headers: Mapping[str, str]) -> str | None:
        binding = self.binding_of(right, headers)
        return None if binding is UNBOUND else binding.value_of("tenant")

    def _binding(self, right: Right, authorization: str | None) -> Binding:
        token = self._tokens.get(self._digest(_presented_token(authorization or "")))
        if right not in self.granted:
            raise Refusal(FORBIDDEN, f"Nobody has the {right} right on this address: give it to a token under auth.tokens.")
        if token is None:
            raise Refusal(UNAUTHENTICATED, f"A token with the {right} right is needed.")
        if right not in token.rights:
            raise Refusal(FORBIDDEN, f"This token lacks the {right} right.")
        return token.binding

    def binding_of(self, right: Right, headers: Mapping[str, str]) -> Binding:
        """Of an HTTP request. Raises Refusal."""
        if (origin := headers.get("Origin")) is not None and (right == "send" or not self._is_own_page(origin, headers)):
            raise Refusal(FOREIGN, "Requests from web pages are refused.")
        if right not in self.open:
            return self._binding(right, headers.get("Authorization"))
        if self._on_loopback and (host := headers.get("Host", "")) != self._last_known_host:
            if not self._is_known_host(host):
                raise Refusal(FOREIGN, "This port is on loopback, and the request's Host is not in auth.hosts.")
            self._last_known_host = host
        return UNBOUND

    def _digest(self, token: bytes) -> bytes:
        return hmac.digest(self._key, token, "sha256")

    def _is_known_host(self, host: str) -> bool:
        found = _HOST.fullmatch(host.lower())
        if found is None:
            return not host
        name = found["name"]
        return name is None or name in self._hosts or name.endswith(_RESERVED_SUFFIXES)

    @staticmethod
    def _is_own_page(origin: str, headers: Mapping[str, str]) -> bool:
        # Behind a proxy that rewrites Host, only the browser can tell.
        return headers.get("Sec-Fetch-Site") == "same-origin" or origin.partition("://")[2] == headers.get("Host")
