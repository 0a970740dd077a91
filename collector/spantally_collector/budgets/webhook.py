"""Posts each alert to the webhook, oldest first, until it is taken."""

import os
import time
from typing import Final

import aiohttp

from spantally.problems import Cause, Problems
from spantally_collector.config.budgets import Budgets
from spantally_collector.config.live import LiveConfig
from spantally_collector.errors import UserError
from spantally_collector.store.database import Database
from spantally_collector.store.unsent_alerts import mark_sent, oldest_unsent

TIMEOUT_SECONDS: Final = 10
MAX_DELAY: Final = 300
# The message itself is at fault, so another try would only block those behind it.
HOPELESS: Final = (400, 413, 422)

WEBHOOK_FAILED: Final = Cause(
    "webhook_failed",
    "The budget webhook did not take an alert. It is tried again, unless the answer was 400, 413 or 422.",
    "Check the URL in the environment variable that budgets.webhook_url_env names.",
)


def webhook_url(budgets: Budgets) -> str | None:
    url = os.environ.get(budgets.webhook_url_env, "").strip() if budgets.webhook_url_env else None
    if url is not None and not url.startswith(("http://", "https://")):
        raise UserError("The environment variable that budgets.webhook_url_env names must be set, to an http or https URL.")
    return url


class Webhook:
    def __init__(self, config: LiveConfig, database: Database, problems: Problems) -> None:
        self._database, self._problems = database, problems
        self._url = config.derive(lambda config: webhook_url(config.budgets))
        self._delay, self._next_try = 1.0, 0.0

    async def send_all(self) -> None:
        while (url := self._url.current) and time.monotonic() >= self._next_try and (alert := oldest_unsent(self._database)):
            if await self._post(url, alert.message):
                mark_sent(self._database, alert)
                self._delay = 1
            else:
                self._next_try, self._delay = time.monotonic() + self._delay, min(2 * self._delay, MAX_DELAY)

    async def _post(self, url: str, message: str) -> bool:
        """Errors are named by their type, since their text may quote the URL."""
        timeout, headers = aiohttp.ClientTimeout(TIMEOUT_SECONDS), {"Content-Type": "application/json"}
        try:
            async with aiohttp.request(
                "POST", url, data=message.encode(), headers=headers, timeout=timeout, allow_redirects=False
            ) as reply:
                status = reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            self._problems.note(WEBHOOK_FAILED, detail=type(error).__name__)
            return False
        if status // 100 != 2:
            self._problems.note(WEBHOOK_FAILED, detail=f"HTTP {status}")
        return status // 100 == 2 or status in HOPELESS
