"""Posts each alert to the webhook, oldest first, until it is taken."""

import os
import time
from typing import Final
from urllib.parse import urlsplit

import aiohttp

from spantally.problems import Cause, Problems
from spantally_collector.config.budgets import Budgets
from spantally_collector.config.live import LiveConfig
from spantally_collector.errors import UserError
from spantally_collector.fleet.alert_claims import Claim
from spantally_collector.fleet.replica import Replica
from spantally_collector.net.outgoing import proxy_for, retry_after
from spantally_collector.store.database import Database
from spantally_collector.store.disk import Disk
from spantally_collector.store.unsent_alerts import mark_sent, oldest_unsent

TIMEOUT_SECONDS: Final = 10
MAX_DELAY: Final = 300
MAX_ASKED_DELAY: Final = 3600
# The message itself is at fault, so another try would only block those behind it.
HOPELESS: Final = (400, 413, 422)

WEBHOOK_FAILED: Final = Cause(
    "webhook_failed",
    "The budget webhook did not take an alert. It is tried again, unless the answer was 400, 413 or 422.",
    "Check the URL in the environment variable that budgets.webhook_url_env names.",
)


def _is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def webhook_url(budgets: Budgets) -> str | None:
    url = os.environ.get(budgets.webhook_url_env, "").strip() if budgets.webhook_url_env else None
    if url is not None and not _is_http(url):
        raise UserError("The environment variable that budgets.webhook_url_env names must be set, to an http or https URL.")
    return url


class Webhook:
    def __init__(self, config: LiveConfig, database: Database, disk: Disk, problems: Problems, replica: Replica | None) -> None:
        self._database, self._disk, self._problems, self._replica = database, disk, problems, replica
        self._url = config.derive(lambda config: webhook_url(config.budgets))
        self._delay, self._next_try = 1.0, 0.0

    async def send_all(self) -> None:
        while (url := self._url.current) and time.monotonic() >= self._next_try and (alert := oldest_unsent(self._database)):
            claim = await self._replica.claim_alert(alert.digest) if self._replica else Claim.GRANTED
            if claim is Claim.TAKEN:
                return
            asked_delay = None if claim is Claim.SENT else await self._post(url, alert.message)
            if asked_delay is None:
                await self._disk.writable.wait()
                mark_sent(self._database, alert)
                self._delay = 1
                if self._replica and claim is Claim.GRANTED:
                    await self._replica.note_alert_sent(alert.digest)
            else:
                self._next_try = time.monotonic() + max(self._delay, min(asked_delay, MAX_ASKED_DELAY))
                self._delay = min(2 * self._delay, MAX_DELAY)

    async def _post(self, url: str, message: str) -> float | None:
        """None if the alert is done with, and else the least seconds to wait before another try."""
        timeout, headers = aiohttp.ClientTimeout(TIMEOUT_SECONDS), {"Content-Type": "application/json"}
        try:
            async with aiohttp.request(
                "POST", url, data=message.encode(), headers=headers, timeout=timeout, allow_redirects=False, proxy=proxy_for(url)
            ) as reply:
                status = reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            self._problems.note(WEBHOOK_FAILED, detail=type(error).__name__)  # its text may quote the URL
            return 0
        if status // 100 == 2:
            return None
        self._problems.note(WEBHOOK_FAILED, detail=f"HTTP {status}")
        return None if status in HOPELESS else retry_after(reply.headers.get("Retry-After", "")) or 0
