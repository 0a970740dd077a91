"""Finds a seller's model in the price list, under the many ways to spell it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from spantally.prices.billed_by import Biller, Evidence, split_prefix
from spantally.prices.families import BEDROCK_ID, closed_maker, has_open_weights, last_part, without_sellers_marks
from spantally.prices.sellers import BEDROCK, Sellers

if TYPE_CHECKING:
    from spantally.prices.catalog import Catalog, Listing


class Listings:
    def __init__(self, catalog: "Catalog", sellers: Sellers) -> None:
        self._catalog = catalog
        self._sellers = sellers

    def find(self, biller: Biller, names: list[str], supplier: str | None) -> "Listing | None":
        """The model that answered if the list has it, else the one requested. `supplier` is who served it for a gateway."""
        if biller.evidence == Evidence.GUESS or (biller.seller and biller.seller.kind == "self-hosted"):
            return None
        for name in names:
            if listing := next(filter(None, self._candidates(biller, name, names[-1], supplier)), None):
                return listing
        return None

    def _candidates(self, biller: Biller, name: str, requested: str, supplier: str | None) -> Iterator["Listing | None"]:
        """The likeliest first."""
        catalog, seller = self._catalog, biller.seller
        lists = self._sellers.lists_of(seller) if seller else []
        _, rest = split_prefix(name, self._sellers)
        bare = last_part(rest)
        if len(lists) > 1:
            lists = self._suppliers_list(lists, [name, rest], supplier)
        if lists == [BEDROCK] and (asked := BEDROCK_ID.search(requested)):
            # Bedrock answers without the region, and Anthropic's SDK without the vendor, but the region sets the price.
            own = BEDROCK_ID.search(bare)
            if not (own and own["region"]):
                yield catalog.find(BEDROCK, ".".join(filter(None, [asked["region"], None if own else asked["vendor"], bare])))
        for own_list in lists:
            for spelling in dict.fromkeys((name, rest, bare)):
                yield catalog.find(own_list, spelling)

        if maker := closed_maker(without_sellers_marks(bare), catalog):
            yield catalog.find(maker, bare) or catalog.find(maker, without_sellers_marks(bare))
        for own_list in lists:
            yield catalog.find_by_last_part(own_list, bare)
        if biller.evidence < Evidence.STATED or (seller and seller.kind == "own"):
            # Another host's `deepseek-ai/DeepSeek-V3` must not get DeepSeek's price, so the name is tried whole.
            yield catalog.find(catalog.maker_of(rest) or "openai", rest)
        elif seller and seller.kind == "gateway" and not lists and not has_open_weights(bare):
            maker_prefix, _ = split_prefix("/".join(name.split("/")[-2:]), self._sellers)
            yield catalog.find(maker_prefix.name, bare) if maker_prefix else None

    def _suppliers_list(self, lists: list[str], spellings: list[str], supplier: str | None) -> list[str]:
        """Hugging Face has a list for each supplier. When none is named, the model must be on only one."""
        for named in (supplier, *(spelling.partition("/")[0] for spelling in spellings)):
            if found := [name for name in lists if named in (name, name.partition("_")[2])]:
                return found
        found = [name for name in lists if any(self._catalog.find(name, spelling) for spelling in spellings)]
        return found if len(found) == 1 and supplier not in self._sellers.by_name else []
