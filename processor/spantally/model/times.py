"""Times are Unix nanoseconds."""

from typing import Final

DAY: Final = 86_400 * 10**9
