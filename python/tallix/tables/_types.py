"""The types of columns. A type is public, so it says nothing of what the cells hold."""

from __future__ import annotations

import dataclasses
import enum
import hashlib
import json
from collections.abc import Iterable

from tallix._errors import InputError

#: The most rows of a table, padding included. The width of an id's hash is chosen for two such tables.
MOST_ROWS = 2**24

# Enough of a digest that nobody finds two lists of categories with the same.
_DIGEST_CHARACTERS = 32


class Kind(enum.Enum):
    ID = "id"
    CATEGORY = "category"
    DATE = "date"
    INTEGER = "integer"
    FLOAT = "float"
    BOOLEAN = "boolean"


NUMBERS = (Kind.BOOLEAN, Kind.INTEGER, Kind.FLOAT)

Category = str | int


@dataclasses.dataclass(frozen=True)
class Type:
    kind: Kind
    #: A cell holds its category's position in here.
    categories: tuple[Category, ...] = ()

    def __str__(self) -> str:
        return self.kind.value

    @property
    def word_names(self) -> tuple[str, ...]:
        """One for each array that holds the cells.

        They end up in the labels of a stored table, which a plan binds. So a plan refuses a table whose types or
        categories have changed.
        """
        match self.kind:
            case Kind.ID:
                return ("hash0", "hash1", "hash2")
            case Kind.INTEGER:
                return ("high", "low")
            case Kind.CATEGORY:
                digest = hashlib.sha256(json.dumps(self.categories).encode()).hexdigest()
                return (f"category_{digest[:_DIGEST_CHARACTERS]}",)
        return (self.kind.value,)

    def positions(self) -> dict[str, int]:
        """Of each category, by its text. So 7 and "7" are one category."""
        return {str(category): position for position, category in enumerate(self.categories)}


ID = Type(Kind.ID)
DATE = Type(Kind.DATE)
INTEGER = Type(Kind.INTEGER)
FLOAT = Type(Kind.FLOAT)
BOOLEAN = Type(Kind.BOOLEAN)


def category(categories: Iterable[Category]) -> Type:
    """With the first of those that have the same text."""
    by_text: dict[str, Category] = {}
    for each in categories:
        by_text.setdefault(str(each), each)
    return Type(Kind.CATEGORY, tuple(by_text.values()))


def common(subject: str, types: Iterable[Type]) -> Type:
    """The type that holds the cells of all. Categories are matched by name."""
    types = list(types)
    kinds = {each.kind for each in types}
    if kinds == {Kind.CATEGORY}:
        return category(name for each in types for name in each.categories)
    if len(kinds) == 1:
        return types[0]
    if kinds.issubset(NUMBERS):
        return FLOAT if Kind.FLOAT in kinds else INTEGER
    raise InputError(f"{subject} mixes {' and '.join(sorted(kind.value for kind in kinds))} columns")


def check_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"a table has at most {MOST_ROWS:,} rows, padding included, and this one would have {rows:,}")
