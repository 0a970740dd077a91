"""The kinds of waste, with what each assumes and what to do about it."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from spantally.model.money import from_nanos
from spantally_collector.reports.formats import Amount
from spantally_collector.reports.totals import Row
from spantally_collector.store.columnar.waste import CACHE_SECONDS, CLIFF_PERCENT


class Kind(NamedTuple):
    title: str
    assumption: str
    advice: str


KINDS: Final = {
    "paid_failures": Kind(
        "Failed calls that were paid for",
        "The provider billed the tokens that a failed call reported, and its answer was not used.",
        "Look for timeouts that cut off long answers, and for retries of errors that cannot pass.",
    ),
    "repeated_calls": Kind(
        "Repeated calls",
        "A run's calls with exactly the same number of input tokens sent the same prompt, and one answer was enough.",
        "Stop a loop that makes no progress, limit retries, or keep the first answer.",
    ),
    "long_loops": Kind(
        "Runs that went on far longer than usual",
        "These runs could have stopped at the length that 95% of the agent's runs stay within.",
        "Give the agent a limit on its turns, or add a budget for each run.",
    ),
    "cache_unused": Kind(
        "Growing conversations that never read the cache",
        f"Each turn began with the prompt of the turn before, at most {CACHE_SECONDS // 60} minutes earlier. "
        "The cost of writing to the cache is deducted.",
        "Turn on prompt caching, and keep what varies, such as the time, at the end of the prompt.",
    ),
    "cache_never_read": Kind(
        "Cache that is written and hardly ever read",
        "No other agent or tenant read these writes. The amount is their surcharge, less what the few reads saved.",
        "Put the cache's breakpoint after the part of the prompt that stays the same, or turn caching off here.",
    ),
    "context_cliff": Kind(
        "Calls just over a long-context threshold",
        f"These prompts could be up to {CLIFF_PERCENT}% shorter, which would put the whole call at the lower rates.",
        "Trim or compact the context before it reaches the threshold.",
    ),
    "underused_seats": Kind(
        "Seats that cost more than their use",
        "All of the holder's use reaches spantally, and could be bought at the API's list prices.",
        "Move the holder to an API key or a cheaper plan.",
    ),
    "unused_seats": Kind(
        "Seats that nobody used",
        "Every holder's calls reach spantally.",
        "Cancel these seats, or give them to people who pay by the token.",
    ),
}


class Finding(NamedTuple):
    kind: str
    where: Mapping[str, str]
    amount: int  # billionths
    currency: str
    calls: int
    run_id: str | None

    def row(self) -> Row:
        return self._asdict() | {"amount": Amount(f"{from_nanos(self.amount):f}")} | KINDS[self.kind]._asdict()
