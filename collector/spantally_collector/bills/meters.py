"""Says what a bill's row is for, from its names: which provider, which kind of charge, which model and which tokens.

Meters' names follow no grammar, so they are read by their words, which data/meters.yaml lists. A model's name runs from its
family's word to the next word that means something else: `gpt-4o-mini-0718-Inp-glbl Tokens` is `gpt-4o-mini-0718`.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple

from spantally.model.route import Route
from spantally.prices import Pricer
from spantally.prices.patterns import matches
from spantally_collector.bills.model import EXTRA, Kind
from spantally_collector.config.bills import Bills, Layout, Service, built_in

AWS_REGION: Final = re.compile(r"^(us|eu|ap|ca|sa|me|af|il|mx|ug)[a-z]{0,2}\d?-(mp:[a-z0-9]+[_-])?", re.IGNORECASE)
WORD_BREAK: Final = re.compile(r"(?<=[a-z])(?<!Deep)(?<!Mini(?=Max))(?=[A-Z])|(?<=\d)(?=[A-Z][a-z])|[^\w.]+|_|(?<!\d)\.|\.(?!\d)")
UNIT_SIZE: Final = re.compile(r"(?<![\w.])(\d[\d,]*)? ?(k|m|thousand|million)?(?![^\W_])")
SIZE_IN_NAME: Final = re.compile(r"\b(1k|1m|million) (\w+ ){0,3}tokens?\b")
MULTIPLES: Final = {"k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}
AFTER_THE_NAME: Final = ("input", "uncached", "output", "cache", "write", "tokens", "qualifiers", "extras", "capacity", "fixed")
WHOLE_FAMILIES: Final = ("claude", "gemini", "gpt")  # as in `Gemini API`, which names no model
UNKNOWN_SERVICE: Final = Service(models="some")
MODELS_ONLY: Final = Service()
MAX_NAME_LENGTH: Final = 500
MIN_CLUE_LENGTH: Final = 4
MAX_MEANINGS: Final = 20_000


class Names(NamedTuple):
    """The cells of a row that say what it is for."""

    provider: str = ""
    category: str = ""
    service: str = ""
    product: str = ""
    meter: str = ""
    description: str = ""
    resource: str = ""
    model: str = ""
    charge_type: str = ""
    unit: str = ""


class Meaning(NamedTuple):
    provider: str | None
    issuer: str | None  # of the invoice; Google's has two providers
    kind: Kind
    service: str
    is_about_models: bool
    description: str = ""
    model: str | None = None
    is_name_exact: bool = True
    bucket: str | None = None
    tokens_per_unit: int | None = None  # None if its quantity is not of tokens


def _pattern(words: Iterable[str], anything: str, between_letters: str = "") -> str:
    special = {"*": anything, " ": r"[\W_]?"}
    return "|".join(
        between_letters.join(special.get(letter) or re.escape(letter) for letter in word.strip().lower()) for word in words
    )


def _any_word(words: Iterable[str]) -> re.Pattern[str]:
    """Capitals inside a word, as in `ShortCo` or `MwSt`, have become spaces by the time that it is looked for."""
    pattern = _pattern(words, r"\S*", " ?").replace(r" ?\S*", r"\S*").replace(r"\S* ?", r"\S*")
    return re.compile(rf"(?<!\S)({pattern})(?!\S)")


def _unit_size(unit: str) -> int | None:
    """Of `1K tokens`, `1M`, `1000_tokens` or `1,000,000 Tokens`."""
    found = next((found for found in UNIT_SIZE.finditer(unit.lower()) if found[1] or found[2]), None)
    return found and int((found[1] or "1").replace(",", "")[:12]) * MULTIPLES.get(found[2], 1)


class Meters:
    def __init__(self, own: Bills, pricer: Pricer) -> None:
        self._pricer = pricer
        self._services = [*own.services, *built_in().services]
        self._providers = [*own.providers.items(), *built_in().providers.items()]
        self._abbreviations = {
            short.lower(): long.lower() for short, long in (built_in().abbreviations | own.abbreviations).items()
        }
        words = {name: (*listed, *getattr(own.words, name)) for name, listed in built_in().words}
        self._words = {name: _any_word(listed) for name, listed in words.items()}
        # A row without one of these in its names is plainly another service's. DuckDB looks for them too.
        clues = [
            *words["families"],
            *words["tokens"],
            *(name for one in self._services for name in (*one.names, *one.meters, *one.issuers)),
        ]
        whole_words = [*words["tax"], *words["credit"], *(clue for clue in clues if len(clue) < MIN_CLUE_LENGTH)]
        anywhere = _pattern((clue.strip("*") for clue in clues if len(clue) >= MIN_CLUE_LENGTH), ".*")
        self.clue = rf"(?i){anywhere}|\b({_pattern(whole_words, '[a-z]*')})\b"
        self.has_clue = lru_cache(MAX_MEANINGS)(re.compile(self.clue).search)

    def provider(self, name: str) -> str:
        """The ledger's name for it."""
        known = next((provider for pattern, provider in self._providers if matches(pattern, [name])), name)
        return self._pricer.canonical(Route(known))[0] or known.lower()

    def _spaced(self, text: str) -> str:
        """In lower case, with a space between its words and with abbreviations written out."""
        text = AWS_REGION.sub("", text[:MAX_NAME_LENGTH]).replace("+", " plus")
        return " ".join(self._abbreviations.get(word, word) for word in WORD_BREAK.sub(" ", text).lower().split())

    def _has(self, words: str, *texts: str) -> bool:
        return any(self._words[words].search(text) for text in texts)

    def meaning(self, raw: Names, layout: Layout) -> Meaning:
        names = Names(*map(self._spaced, raw))
        issuer = self.provider(named) if (named := raw.provider or layout.provider) else None
        service = self._service(raw, issuer) if layout.has_other_services else MODELS_ONLY
        provider = self.provider(service.provider) if service.provider else issuer
        model = raw.model or self._model(raw, names, provider) or ""
        is_model = self._has("families", self._spaced(model)) or (bool(model) and self._pricer.knows(provider, model))
        kind = self._kind(names, is_model)
        if not raw.model and not self._is_about_models(names, service, kind, is_model):
            return Meaning(provider, issuer, kind, raw.service, is_about_models=False, description=raw.meter)

        description = raw.meter or raw.description or raw.model or raw.service
        found = Meaning(
            provider, issuer, kind, raw.service, True, description, model if is_model else None, not service.inexact_names
        )
        if kind is not Kind.usage:
            return found
        if self._has("extras", names.meter or names.description, "" if is_model else names.model):
            return found._replace(model=None, bucket=EXTRA)
        if raw.model or (model and self._says_tokens(names)):
            found = found._replace(model=model)
        is_unit_unknown = not raw.unit and not layout.has_other_services  # OpenAI leaves it out where there are several
        size = None if is_unit_unknown else self._tokens_per_unit(raw, names, service)
        return found._replace(bucket=self._bucket_of(names), tokens_per_unit=size)

    def _says_tokens(self, names: Names) -> bool:
        return self._has("tokens", names.meter, names.description, names.unit)

    def _is_about_models(self, names: Names, service: Service, kind: Kind, names_a_model: bool) -> bool:
        if service.models != "some":
            return service.models == "all"
        if service is UNKNOWN_SERVICE:
            return self._says_tokens(names) and (names_a_model or self._bucket_of(names) is not None)
        is_whole_service = not (names.meter or names.description) and kind is Kind.usage and service.provider is not None
        is_capacity = self._has("capacity", names.meter, names.description)
        return names_a_model or self._says_tokens(names) or is_whole_service or is_capacity

    def _tokens_per_unit(self, raw: Names, names: Names, service: Service) -> int | None:
        if not self._says_tokens(names) and (self._bucket_of(names) is None or self._has("not_tokens", names.meter)):
            return None
        if self._has("not_tokens", names.unit) or names.description == "total":  # OpenAI's sum of its other rows' tokens
            return None
        in_name = None if self._has("tokens", names.unit) else SIZE_IN_NAME.search(f"{names.meter} | {names.description}")
        return _unit_size(raw.unit) or service.tokens_per_unit or (in_name and _unit_size(in_name[1])) or 1

    def _service(self, raw: Names, issuer: str | None) -> Service:
        names = [name for name in (raw.category, raw.service, raw.product) if name]
        for service in self._services:
            if matches(list(service.names), names) or matches(list(service.meters), [raw.meter]) or issuer in service.issuers:
                return service
        return UNKNOWN_SERVICE

    def _kind(self, names: Names, has_model: bool) -> Kind:
        """By the row's type of charge, and then by its names. A plain table may have `Tax` where the model would be."""
        if not self._has("usage", names.charge_type) or self._has("credit", names.charge_type):
            for words, kind in (("tax", Kind.tax), ("credit", Kind.credit), ("purchase", Kind.fixed), ("fixed", Kind.fixed)):
                if self._has(words, names.charge_type):
                    return kind
        what = names.meter or names.description
        if not has_model and not self._has("usage", names.charge_type):
            for words, kind in (("tax", Kind.tax), ("credit", Kind.credit), ("fixed", Kind.fixed)):
                if self._has(words, what, names.model, "" if what else names.service):
                    return kind
        return Kind.fixed if self._has("fixed", what) or self._has("capacity", what, names.model) else Kind.usage

    def _bucket_of(self, names: Names) -> str | None:
        return self._bucket(names.meter) or self._bucket(names.description)

    def _bucket(self, text: str) -> str | None:
        """Output comes before input, since Google ends an output's name with the length of its `short input`."""
        if self._has("cache", text) and not self._has("uncached", text):
            return "cache_write" if self._has("write", text) else "cache_read"
        if self._has("output", text):
            return "output"
        return "input" if self._has("input", text) or self._has("uncached", text) else None

    def _model(self, raw: Names, names: Names, provider: str | None) -> str | None:
        def name_at(text: str) -> str | None:
            return self._name_at(text, is_output=self._bucket_of(names) == "output")

        if whole := self._whole_id(raw.meter or raw.description):
            return whole
        start, is_bare_version = name_at(names.meter), names.meter[:1].isdecimal()
        if not is_bare_version and (found := self._words["families"].search(names.meter)):
            return name_at(names.meter[found.start() :])
        # Azure's `5.1 codex opt Gl` is under `Azure OpenAI GPT5`, if the file has that column.
        family = self._words["families"].search(names.product)
        if start and (family or (provider == "azure" and is_bare_version)):
            return f"{family[0].replace(' ', '').rstrip('0123456789.') if family else 'gpt'}-{start}"
        for text in (names.meter, names.service, names.description, names.product):
            if (found := self._words["families"].search(text)) and (name := name_at(text[found.start() :])):
                return name
        in_arn = self._whole_id(raw.resource.rpartition("/")[2]) if raw.resource.startswith("arn:") else None
        return in_arn or start or name_at(names.description.rpartition(" for ")[2])

    def _whole_id(self, text: str) -> str | None:
        """As in OpenAI's `batch api | gpt-4o-audio-preview, input`."""
        for part in map(str.strip, re.split(r"[|,]", text)):
            spaced = self._spaced(part)
            if " " not in part and self._has("families", spaced) and not self._bucket(spaced) and not self._has("tokens", spaced):
                return AWS_REGION.sub("", part)
        return None

    def _name_at(self, text: str, is_output: bool) -> str | None:
        """The words of a model's name, from the start of a text."""
        ends = [found.start() for words in AFTER_THE_NAME if (found := self._words[words].search(text))]
        words = text[: min(ends, default=len(text))].split()
        # A last `image` says which tokens these are, unless the model is named for it: only an image model puts out images.
        is_image_model = words[-1:] == ["image"] and is_output
        if words and self._has("modalities", words[-1]) and words[-2:-1] != ["gpt"] and not is_image_model:
            words.pop()
        name = "-".join(words)
        return name if name and name not in WHOLE_FAMILIES else None
