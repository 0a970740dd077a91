"""spantally's accounting as a library: the service's answers, with no server. See docs/library.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from spantally import compiled as compiled  # before any module that it may load

if TYPE_CHECKING:
    from spantally.library.raw_usage import read_usage as read_usage
    from spantally.library.settings import Settings as Settings
    from spantally.library.spend import Attribution as Attribution
    from spantally.library.spend import Cost as Cost
    from spantally.library.spend import SpendRecord as SpendRecord
    from spantally.library.spend import spend_of as spend_of
    from spantally.library.spend import totals_by as totals_by
    from spantally.library.tracker import Tracker as Tracker
    from spantally.library.tracker_processor import TrackingProcessor as TrackingProcessor
    from spantally.library.usage_report import ReportedCost as ReportedCost
    from spantally.library.usage_report import UsageError as UsageError
    from spantally.library.usage_report import UsageReport as UsageReport
    from spantally.model.totals import MixedCurrencies as MixedCurrencies
    from spantally.model.totals import Totals as Totals
    from spantally.model.usage import Usage as Usage
    from spantally.otlp import MalformedRequest as MalformedRequest

# Each is loaded when first used, so that importing the package is quick.
_HOMES = {
    "library.tracker_processor": ["TrackingProcessor"],
    "library.raw_usage": ["read_usage"],
    "library.usage_report": ["ReportedCost", "UsageError", "UsageReport"],
    "library.settings": ["Settings"],
    "library.spend": ["Attribution", "Cost", "SpendRecord", "spend_of", "totals_by"],
    "library.tracker": ["Tracker"],
    "otlp": ["MalformedRequest"],
    "model.totals": ["MixedCurrencies", "Totals"],
    "model.usage": ["Usage"],
}


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)


if not TYPE_CHECKING:
    __all__ = __dir__()

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = found = getattr(import_module(f"spantally.{module}"), name)
                return found
        raise AttributeError(f"module 'spantally' has no attribute {name!r}")
