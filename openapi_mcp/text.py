"""Small facts about words and messages that several layers share."""

import re
from collections.abc import Iterable
lazy from difflib import get_close_matches

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SECRET_WORDS = frozenset({"key", "apikey", "token", "secret", "password", "signature", "auth"})
HTTP_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
HEADER_BREAKERS = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def words(text: str) -> list[str]:
    """The lower-case words of prose, or of a name in any casing."""
    return [word.lower() for word in _WORD.findall(text)]


def names_secret(name: str) -> bool:
    return not _SECRET_WORDS.isdisjoint(words(name))


def nearest(name: str, known: Iterable[str], count: int = 3) -> list[str]:
    folded = {"".join(words(candidate)): candidate for candidate in known}
    close = get_close_matches("".join(words(name[:100])), folded, count, 0.55)
    return [folded[key] for key in close]


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence, after a space, that offers the nearest names; empty if none is near."""
    close = nearest(name, known)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def cut_at_sentence(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    head = text[:limit]
    end = max(head.rfind(mark) for mark in (". ", ".\n", "! ", "? ", "\n\n", "。"))
    if end > limit // 4:
        return head[: end + 1].rstrip()
    return (head[:-1].rpartition(" ")[0] or head[:-1]) + "…"


def clip(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def one_line(text: str) -> str:
    """Text from a document, safe to print: it can start no line and steer no terminal."""
    return _UNPRINTABLE.sub(" ", text)


def tokens_in(size: int) -> int:
    """An estimate of the tokens in this many bytes of JSON."""
    return (size + 3) // 4


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
