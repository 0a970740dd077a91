"""What a secret looks like. All patterns run in RE2, which never backtracks, and each in a pass of its own."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import re2

Range = tuple[int, int]

# Each search is linear, but a user's pattern can make every search read to the end. So searches are limited too.
MOST_MATCHES = 1000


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
    """Where a pattern matches. After MOST_MATCHES, all the rest is taken to match."""
    found: list[Range] = []
    for count, match in enumerate(pattern.finditer(data)):
        start, end = match.span()
        if count == MOST_MATCHES:
            return [*found, (start, len(data))]
        if end > start:
            found.append((start, end))
    return found


class Detector:
    """Finds, in one pass over a whole request, every place that may hold a secret. It errs only towards suspicion."""

    def __init__(self, extra_patterns: Iterable[str], credential_keys: Iterable[str]) -> None:
        hints = [kind.hint for kind in (*CREDENTIALS, EMAIL, HEX)] + [_CREDENTIAL_WORDS, _ESCAPES]
        self._passes = [compile_pattern("|".join(hints), bytewise=True)]
        # A value's edges do not show in a request's bytes, so anchors are left out; and any escape may hide a user's match.
        loose = [_ASSERTION.sub(lambda token: "(?:)" if token[1] else token[0], pattern) for pattern in extra_patterns]
        loose += [r"\\"] if loose else []
        loose += [re2.escape(key.rpartition("#")[2].rpartition(".")[2]) for key in credential_keys]
        self._passes += [compile_pattern(pattern) for pattern in dict.fromkeys(loose)]

    def suspects(self, data: bytes) -> bool:
        return any(pattern.search(data) for pattern in self._passes)

    def places(self, data: bytes) -> list[Range]:
        """Ordered ranges that do not overlap."""
        joined: list[Range] = []
        for start, end in sorted(found for pattern in self._passes for found in matches(pattern, data)):
            if joined and start <= joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((start, end))
        return joined
