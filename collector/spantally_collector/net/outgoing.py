"""What the requests that spantally itself makes have in common."""

import ipaddress
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from spantally_collector.errors import UserError


def retry_after(header: str) -> float | None:
    """The seconds that a Retry-After asks for, whether it is a number or a date."""
    with suppress(ValueError, TypeError, OverflowError):
        return float(header) if header.isdecimal() else (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    return None


def proxy_for(url: str, is_grpc: bool = False) -> str | None:
    """By the Collector's rules: gRPC always takes HTTPS_PROXY, and loopback is never reached through a proxy."""
    target, proxies = urlsplit(url), getproxies_environment()
    scheme = "https" if is_grpc else target.scheme
    proxy = proxies.get(scheme, "").strip()
    if not proxy or _is_exempt(target.hostname or "", target.port, proxies.get("no", "")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    schemes = ("http",) if is_grpc else ("http", "https")
    with suppress(ValueError):
        parts = urlsplit(proxy)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return proxy
    # The URL is not quoted, since it may hold a password.
    raise UserError(f"{scheme.upper()}_PROXY must be an {' or '.join(schemes)} URL, or NO_PROXY must list {target.hostname}.")


def _is_exempt(host: str, port: int | None, no_proxy: str) -> bool:
    entries = [entry.strip() for entry in no_proxy.split(",")]
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        if address.is_loopback or address.is_unspecified or any(_is_in(address, entry) for entry in entries):
            return True
    names = ",".join(entry.removeprefix("*") for entry in ["localhost", *entries])
    return "*" in entries or bool(proxy_bypass_environment(f"{host}:{port}" if port else host, {"no": names}))


def _is_in(address: ipaddress.IPv4Address | ipaddress.IPv6Address, network: str) -> bool:
    try:
        return address in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False
