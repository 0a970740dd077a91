"""What a secret looks like. All patterns run in RE2, which never backtracks, and each in a pass of its own."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, NamedTuple

import re2

Range = tuple[int, int]

# Each search is linear, but a user's pattern can make every search read to the end. So searches are limited too.
MAX_MATCHES: Final = 1000
MAX_ALTERNATIVES: Final = 1000  # in one pattern, which RE2 must fit into its memory


class Kind(NamedTuple):
    name: str
    hint: str  # a short pattern that occurs in every match, whatever surrounds it
    pattern: str  # if it has groups, the one that took part is the secret


_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2})"
_LETTER = r"\p{Latin}\p{Greek}\p{Cyrillic}"
_TOKEN = r"[\w.~+/=-]"
_PLAIN_PREFIXES = r"(?:sk-|[sr]k_live_|[sr]k_test_|whsec_|gsk_|xai-|pplx-|nvapi-|hf_|r8_|npm_|tvly-|pcsk_|ya29\.)"
_SURE_PREFIXES = r"(?:sk-ant-|sk-proj-|sk-or-|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|lsv2_|AIza|ABSK)"
_AWS = r"A[KS]IA[A-Z0-9]{16}"
_PEM = r"-----BEGIN [A-Z ]*PRIVATE KEY-----"

CREDENTIALS = (
    Kind("key", _PEM, rf"{_PEM}(?:[^-\x22]|-[^-\x22])*(?:-----END [A-Z ]*PRIVATE KEY-----)?"),
    # A word of prose after "bearer" is no token: it has to be long, or to have a digit or a sign in it.
    Kind(
        "token",
        r"(?i:bearer)(?:[ \t\\]|%20)",
        rf"(?i:bearer)(?:[ \t]+|%20)({_TOKEN}{{16,}}|{_TOKEN}*[0-9_~+=]{_TOKEN}*|[A-Za-z]+(?:[.-][A-Za-z]+)+)",
    ),
    Kind("token", r"(?i:authorization)\W{1,8}(?i:basic)", rf"(?i:authorization)\W{{1,8}}(?i:basic|bearer) +({_TOKEN}+)"),
    Kind("jwt", r"eyJ[\w=-]{2}", r"eyJ[\w=-]{2,}(?:\.[\w=-]+){1,3}\.[\w=-]*"),
    Kind(
        "key",
        rf"(?:{_PLAIN_PREFIXES}|{_SURE_PREFIXES})[\w-]{{8}}|{_AWS}",
        rf"({_SURE_PREFIXES}[\w-]{{8,}}|{_AWS})|{_START}({_PLAIN_PREFIXES}[\w-]{{16,}})",
    ),
    Kind("password", r":[^\s/@:]+@", r"://[^\s/@:\x22\\]*:([^\s/@:\x22\\]+)@"),
)
EMAIL = Kind(
    "email",
    r"(?:@|%40)[\w\\\x80-\xff-]+\.[\w\\\x80-\xff]",
    rf"(?:\\[nrt])?([\w{_LETTER}][\w.+%{_LETTER}-]*(?:@|%40)(?:[\w{_LETTER}-]+\.)+[{_LETTER}]{{2,}})",
)
HEX = Kind("hex", r"[0-9a-fA-F]{32}", r"[0-9a-fA-F]{32,}")
NUMBER = re.compile(rb"\d*[eE]?\d*")

# A value under one of these names is a credential, whatever it looks like.
_CREDENTIAL_WORDS = (
    r"(?i:authorization|api[_.-]?key|password|passwd|secret(?:[_.-]?access)?(?:[_.-]?key)?|cookie|private[_.-]?key"
    r"|(?:access|refresh|auth|session|api|bearer)[_.-]?token)"
)
CREDENTIAL_NAME = re.compile(_CREDENTIAL_WORDS.encode() + rb"\Z")
# JSON can spell any character as an escape, and so hide it from the other hints.
_ESCAPES = r"\\u00[2-7]|\\/"
_ASSERTION = re.compile(r"(\\[bBAz]|[$^])|\\Q.*?(?:\\E|\Z)|\\[pP]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]", re.DOTALL)


def compile_pattern(pattern: str, *, bytewise: bool = False) -> Any:
    """Raises ValueError for what RE2 cannot run."""
    options = re2.Options()
    options.log_errors = False
    if bytewise:
        options.encoding = re2.Options.Encoding.LATIN1
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ValueError(f"{reason}; patterns are in RE2's syntax, which has no look-around and no back-references") from None


def matches(pattern: Any, data: bytes) -> list[Range]:
    """Where a pattern matches. After MAX_MATCHES, all the rest is taken to match."""
    found: list[Range] = []
    for count, match in enumerate(pattern.finditer(data)):
        start, end = match.span()
        if count == MAX_MATCHES:
            return [*found, (start, len(data))]
        if end > start:
            found.append((start, end))
    return found


def hints(has_user_patterns: bool, credential_keys: Iterable[str]) -> list[Any]:
    """Patterns of which one matches wherever a secret may be, even in the raw bytes of a request."""
    built_in = [kind.hint for kind in (*CREDENTIALS, EMAIL, HEX)] + [_CREDENTIAL_WORDS, _ESCAPES]
    if has_user_patterns:
        built_in.append(r"\\")  # any escape may hide their match
    built_in += [_literal(key.rpartition("#")[2].rpartition(".")[2].encode()) for key in sorted(credential_keys)]
    return [compile_pattern("|".join(built_in), bytewise=True)]


def loosened(patterns: Iterable[str]) -> list[Any]:
    """A user's patterns as hints. A value's edges do not show in a request's bytes, so anchors are left out."""
    loose = [_ASSERTION.sub(lambda token: "(?:)" if token[1] else token[0], pattern) for pattern in patterns]
    return [compile_pattern(pattern) for pattern in dict.fromkeys(loose)]


def any_of(texts: Sequence[bytes]) -> list[Any]:
    """Patterns that between them match each of these texts."""
    literals = [_literal(text) for text in sorted(texts)]
    groups = [literals[first : first + MAX_ALTERNATIVES] for first in range(0, len(literals), MAX_ALTERNATIVES)]
    return [compile_pattern("|".join(group), bytewise=True) for group in groups]


def _literal(text: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in text)


def which_match(patterns: Iterable[str]) -> Callable[[bytes], list[int] | None]:
    """A function that gives the indexes of those that match a text, in one pass."""
    together = re2.Set.SearchSet()
    for pattern in patterns:
        together.Add(pattern.encode())
    together.Compile()
    return together.Match  # type: ignore[no-any-return]
