"""Posts each alert to the webhook, oldest first, until it is taken."""

import os
from typing import TYPE_CHECKING, Final

import aiohttp

from spantally.problems import Cause
from spantally_collector.config.budgets import Budgets
from spantally_collector.errors import UserError

if TYPE_CHECKING:
    from spantally_collector.server.service import Service

TIMEOUT_SECONDS: Final = 10
LONGEST_DELAY: Final = 300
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
    def __init__(self, service: "Service") -> None:
        self._service = service
        self._delay, self._next_try = 1.0, 0.0
        webhook_url(service.config.budgets)

    async def send_all(self) -> None:
        service = self._service
        url, execute = webhook_url(service.config.budgets), service.database.execute
        while url and service.clock() >= self._next_try:
            alert = execute("SELECT digest, message FROM alerts WHERE message IS NOT NULL ORDER BY at LIMIT 1").fetchone()
            if alert is None:
                return
            if await self._post(url, alert[1]):
                execute("UPDATE alerts SET message = NULL WHERE digest = ?", alert[:1])
                self._delay = 1
            else:
                self._next_try, self._delay = service.clock() + self._delay, min(2 * self._delay, LONGEST_DELAY)

    async def _post(self, url: str, message: str) -> bool:
        """Errors are named by their type, since their text may quote the URL."""
        timeout, headers = aiohttp.ClientTimeout(TIMEOUT_SECONDS), {"Content-Type": "application/json"}
        try:
            async with aiohttp.request(
                "POST", url, data=message.encode(), headers=headers, timeout=timeout, allow_redirects=False
            ) as reply:
                status = reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            self._service.problems.note(WEBHOOK_FAILED, detail=type(error).__name__)
            return False
        if status // 100 != 2:
            self._service.problems.note(WEBHOOK_FAILED, detail=f"HTTP {status}")
        return status // 100 == 2 or status in HOPELESS
