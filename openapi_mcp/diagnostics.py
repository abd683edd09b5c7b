"""A problem in a document that work went on past, and where it stands."""

from typing import Literal

from msgspec import Struct

type Place = tuple[str | int, ...]
"""A file or URL, then the keys that lead to a node in it."""

type Level = Literal["error", "warning", "note"]


class Diagnostic(Struct, frozen=True):
    code: str
    """Stable and public: `check` reports it as a rule id."""
    message: str
    place: Place
    level: Level = "warning"

    def __str__(self) -> str:
        return f"{where(self.place)}: {self.message} [{self.code}]"


def where(place: Place) -> str:
    """A place as `file#/json/pointer`."""
    pointer = "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in place[1:])
    return f"{place[0]}#{pointer}" if pointer else str(place[0])
