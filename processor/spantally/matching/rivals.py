"""Counts that came in no trace, when only time ties them to a view in another run.

A wrong choice would bill one run's tokens to another. No choice counts one call too many, and leaves the tokens where they are.
"""

from typing import Final

from spantally.matching import rules
from spantally.matching.neighbours import Pair
from spantally.matching.views import ResolvedView
from spantally.problems import Cause

UNCERTAIN_TWIN: Final = Cause(
    "uncertain_twin",
    "Counts came in no trace, and time alone could not tell whether they belong to a span without usage, or to which. The tokens "
    "counted once, but their run, their labels and the number of calls may be wrong.",
    "Have both emitters send the response id, or have the other send usage too. For streamed OpenAI calls, set "
    "`stream_options: {include_usage: true}`.",
)

SURE: Final = 0
LIKELY: Final = 1  # it joins the closest, and is reported
UNDECIDABLE: Final = 2  # it stays apart, and is reported

MARGIN: Final = 4  # a rival that is this many times further off is no rival


def doubt(counted: list[ResolvedView], pairs: list[Pair]) -> int:
    """`counted` are one call's views. Each pair has one of them and then a view without usage; the closest pair is the first."""
    best = pairs[0]
    if not all(rules.is_detached(view.record) for view in counted) or rules.share_session(best.one, best.other):
        return SURE
    rivals = [pair for pair in pairs if pair.other.record.run != best.other.record.run]
    if all(view.is_instant() for view in counted):  # with no start to compare, closer is hardly likelier
        return UNDECIDABLE if rivals else LIKELY
    rivals = [pair for pair in rivals if pair.distance <= MARGIN * best.distance + rules.CLOCK_STEP]
    if not rivals:
        return SURE
    return LIKELY if all(pair.other.labels == best.other.labels for pair in rivals) else UNDECIDABLE
