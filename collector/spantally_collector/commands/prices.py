from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from spantally_collector.commands._options import ConfigFile

if TYPE_CHECKING:
    from spantally.prices.catalog import Catalog
    from spantally.prices.changes import Changes
    from spantally_collector.config.model import Config
    from spantally_collector.reports.price_effects import Effect

PUBLISHED_LIST = "https://genai-prices.pydantic.dev/v1/prices"
MAX_ROWS_SHOWN = 20
LEDGER_DAYS = 30
# A list that lacks more of the old one's models is taken for a part of one.
MAX_REMOVED_SHARE = 0.1


class Action(StrEnum):
    show = "show"
    update = "update"


def command(
    action: Annotated[Action, Argument(metavar="[show|update]", show_default=False)] = Action.show,
    config: ConfigFile = None,
    source: Annotated[str, Option("--from", metavar="URL|FILE", help="Where `update` gets the list.")] = PUBLISHED_LIST,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what `update` would change.")] = False,
    force: Annotated[bool, Option("--force", help="Take a list even if it lacks models that have a price now.")] = False,
    everything: Annotated[bool, Option("--all", help="Show every change.")] = False,
) -> None:
    """Show which price list is in use. With `update`, fetch the newest, show what changed and use it."""
    from spantally_collector.config.load import load_config
    from spantally_collector.config.price_list import list_in_use, names_its_own_list
    from spantally_collector.errors import UserError

    settings = load_config(config)
    if action == Action.update:
        _update(settings, source, dry_run, force, None if everything else MAX_ROWS_SHOWN)
        return
    if source != PUBLISHED_LIST or dry_run or force:
        raise UserError("These options are for `spantally prices update`.")
    catalog, fetched = settings.prices.catalog, list_in_use(settings.data_dir)
    origin = (
        "named in prices.list_file"
        if names_its_own_list(settings)
        else f"fetched on {fetched.fetched}"
        if fetched
        else "installed"
    )
    print(f"The price list is {catalog.revision}, {origin}. It has {sum(1 for _ in catalog.listings()):,} models.")
    print("`spantally prices update` fetches the newest.")


def _update(settings: "Config", source: str, dry_run: bool, force: bool, max_rows: int | None) -> None:
    from datetime import UTC, datetime

    from spantally.prices.changes import compare_lists
    from spantally_collector.config.price_list import keep_list, names_its_own_list
    from spantally_collector.errors import UserError
    from spantally_collector.maintenance.price_update import UNCHANGED, checked, fetch

    if names_its_own_list(settings) and not dry_run:
        raise UserError(f"prices.list_file names the list in use. Replace that file yourself, or remove the key. {UNCHANGED}")
    now, content = datetime.now(UTC), fetch(source)
    old, new = settings.prices.catalog, checked(content, source, now)
    if new.revision == old.revision:
        print(f"{old.revision} is already in use. {UNCHANGED}")
        return
    changes = compare_lists(old, new, now)
    print(f"From {old.revision} to {new.revision}. Rates are in US dollars for a million tokens, or a thousand searches.")
    _print_changes(changes, max_rows)
    effects = _print_effects(settings, new, max_rows)

    loses_a_price = any(effect.old_cost is not None and effect.new_cost is None for effect in effects)
    if dry_run:
        print(f"\n{UNCHANGED}")
    elif not force and (loses_a_price or len(changes.removed) > MAX_REMOVED_SHARE * sum(1 for _ in old.listings())):
        lacks = "a model in the ledger" if loses_a_price else f"{len(changes.removed):,} of the models"
        raise UserError(f"The new list has no price for {lacks}, so it may be incomplete. {UNCHANGED} To take it, add --force.")
    else:
        keep_list(settings.data_dir, content)
        print("\nThe new list is in use. A running service takes it up within seconds.")
        print("Stored calls keep their prices. `spantally reprice` shows what the new list would change.")


def _print_changes(changes: "Changes", max_rows: int | None) -> None:
    from spantally_collector.reports.formats import table

    for kind, rows in (("changed", changes.changed), ("added", changes.added), ("removed", changes.removed)):
        print(f"\nModels {kind}: {len(rows):,}")
        if rows:
            print(table(["provider", "model", "rates"], rows[:max_rows], indent="  "))
        if len(rows) > len(rows[:max_rows]):
            print("  --all shows the rest.")


def _print_effects(settings: "Config", new: "Catalog", max_rows: int | None) -> list["Effect"]:
    from datetime import UTC

    from spantally.prices import Pricer, from_nanos
    from spantally.problems import Problems
    from spantally_collector.errors import UserError
    from spantally_collector.query import periods
    from spantally_collector.reports import open_source
    from spantally_collector.reports.formats import money, table
    from spantally_collector.reports.price_effects import price_effects

    before, after = (Pricer(prices, Problems()) for prices in (settings.prices, settings.prices.with_catalog(new)))
    recent = periods.Period(periods.around(periods.period_of(None, f"{LEDGER_DAYS}d", None, UTC).since, "day", UTC)[1].since)
    try:
        with open_source(settings, warns=False) as ledger:
            effects = price_effects(ledger, recent, before, after, periods.now())
    except UserError as error:
        print(f"\nThe ledger was not compared. {error}")
        return []

    def shown(cost: int | None) -> str | None:
        return None if cost is None else money(from_nanos(cost))

    print(f"\nModels of the ledger's last {LEDGER_DAYS} days whose price changes: {len(effects):,}")
    if effects:
        rows = [
            [one.provider, one.model, one.calls, shown(one.old_cost), shown(one.new_cost), one.what] for one in effects[:max_rows]
        ]
        print(table(["provider", "model", "calls", "at old rates", "at new rates", "rates"], rows, indent="  "))
    return effects
