"""Finds the layout of a file, among the user's and the built-in ones."""

from collections.abc import Collection, Sequence

from spantally_collector.bills.tables import has_column, plain_name
from spantally_collector.config.bills import Layout, built_in
from spantally_collector.errors import UserError

MAX_NAMES_SHOWN = 12


def _completed(layout: Layout) -> Layout:
    """With all that it takes from the layout that it is like."""
    if layout.like is None:
        first_columns = [
            columns[0] for columns in (layout.columns.amount, layout.columns.tokens, layout.columns.model) if columns
        ]
        return layout.model_copy(update={"needs": layout.needs or tuple(first_columns)})
    base = _completed(next(known for known in built_in().layouts if known.name == layout.like))
    own = {key: getattr(layout, key) for key in layout.model_fields_set}
    own["columns"] = base.columns.model_copy(update=layout.columns.model_dump(exclude_unset=True))
    return base.model_copy(update=own)


def _lacking(layout: Layout, names: Collection[str]) -> list[str]:
    return [need for need in layout.needs if not any(has_column(names, column) for column in need.split("|"))]


class Layouts:
    def __init__(self, own: Sequence[Layout]) -> None:
        self._layouts = [_completed(layout) for layout in (*own, *built_in().layouts)]

    def find(self, names: Collection[str]) -> Layout | None:
        return next((layout for layout in self._layouts if not _lacking(layout, names)), None)

    def unknown(self, file: str, columns: Sequence[str]) -> UserError:
        names = set(map(plain_name, columns))
        if any(name.startswith(("resourcespans", "resourcelogs", "batches", "traceid")) for name in names):
            return UserError(f"{file} seems to hold traces or calls, and not a bill. `spantally import` reads traces.")

        def known_columns(layout: Layout) -> int:
            return len({plain_name(column) for _, columns in layout.columns for column in columns} & names)

        nearest = max(reversed(self._layouts), key=known_columns)
        lacking = " and ".join(" or ".join(need.split("|")) for need in _lacking(nearest, names))
        shown = ", ".join(column.strip()[:40] for column in columns[:MAX_NAMES_SHOWN]) + ", ..." * (
            len(columns) > MAX_NAMES_SHOWN
        )
        return UserError(
            f"{file} has no header that spantally knows. "
            + (f"It is nearest to the layout `{nearest.name}`, which needs {lacking}. " if known_columns(nearest) > 1 else "")
            + f"Its columns seem to be: {shown if shown.isprintable() else ascii(shown)}. "
            "A plain CSV needs `model` and `amount`. Other columns can be described under bills.layouts in the config."
        )
