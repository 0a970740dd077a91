"""How each emitter spells a model call, as data."""

from spantally.dialects.row import DialectRow

__all__ = ["DialectRow"]
