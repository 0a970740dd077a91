"""How each emitter spells a model call, as data. The built-in rows are in `tables/`."""

from spantally.dialects.row import DialectRow, RoleCase, When
from spantally.dialects.table import Table, is_usage_key

__all__ = ["DialectRow", "RoleCase", "Table", "When", "is_usage_key"]
