"""Finding secrets in what an API sends back, in whichever encoding it echoes them."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote

MASK = "[masked]"
SHORTEST = 8
"""Masking a password like `admin` would rewrite people's data."""

_PLAIN_RUN = re.compile(r"[A-Za-z0-9]+")
_HARMLESS_HEADER = re.compile(
    r"accept.*|content-.*|user-agent|host|origin|referer|connection|prefer|cache-control|"
    r"trace(parent|state)|(.*-)?(version|beta|tenant|organi[sz]ation|org|project|account|"
    r"workspace|region|env|environment|locale|language|timezone|source|team|user|email)(-id)?"
)


def header_secrets(name: str, value: str) -> tuple[str, ...]:
    """What must not be shown of a header. One with an unknown name counts as a secret."""
    if _HARMLESS_HEADER.fullmatch(name):
        return ()
    if name == "cookie":
        return tuple(pair.partition("=")[2].strip() for pair in value.split(";"))
    scheme, _, token = value.partition(" ")
    if scheme.lower() == "basic":
        return token, *_basic_parts(token)
    return (token.strip(),) if token and scheme.isalpha() else (value,)


def login_parts(login: str) -> tuple[str, ...]:
    """`user:password`, and its secret half: the user, for APIs that take a key in that place."""
    user, _, password = login.partition(":")
    return login, password if len(password) > 1 else user


def masked(data: bytes, secrets: Iterable[str]) -> bytes:
    """The data without the secrets. It is the same object if it held none."""
    for secret in sorted(secrets, key=len, reverse=True):
        for form, needle in _forms(secret):
            if needle in data:
                changed, count = _pattern(form).subn(MASK.encode(), data)
                data = changed if count else data
    return data


def masked_text(text: str, secrets: Iterable[str]) -> str:
    return masked(text.encode(errors="replace"), secrets).decode(errors="replace")


def _basic_parts(token: str) -> tuple[str, ...]:
    try:
        return login_parts(b64decode(token).decode())
    except ValueError:
        return ()


@lru_cache(maxsize=4096)
def _forms(secret: str) -> list[tuple[str, bytes]]:
    """The secret and its base64 at each alignment, each with a part that no escaping alters."""
    if len(secret) < SHORTEST:
        return []
    forms, plain = [secret], secret.encode(errors="replace")
    for raw in dict.fromkeys([plain, quote(plain, safe="").encode()]):
        for shift, start in ((0, 0), (1, 2), (2, 3)):
            whole_characters = (shift + len(raw)) * 4 // 3
            forms.append(b64encode(b"\0" * shift + raw).decode()[start:whole_characters])
    return [(form, max(_PLAIN_RUN.findall(form), key=len, default="").encode()) for form in forms]


@lru_cache(maxsize=256)
def _pattern(form: str) -> re.Pattern[bytes]:
    return re.compile(b"".join(map(_spellings, form)))


def _spellings(character: str) -> bytes:
    """One character as it is, or escaped for a URL (any number of times), JSON or HTML."""
    raw = character.encode(errors="replace")
    if raw.isalnum():
        return raw
    units = character.encode("utf-16-be", errors="replace").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)*{byte:02x}" for byte in raw),
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        f"&#0*{ord(character)};|&#x0*{ord(character):x};|&[a-z]{{2,6}};",
        *{" ": [r"\+"], "+": ["-"], "/": ["_"]}.get(character, []),
    ]
    return rb"(?:\\{0,3}%s|(?i:%s))" % (re.escape(raw), "|".join(escapes).encode())
