"""Text ids, as hashes of 90 bits.

The hash has no key, so that all owners agree on it. It hides nothing from somebody who can guess the id.
"""

from __future__ import annotations

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence

import jax
import numpy as np

_WORDS = 3
# A word fits an `int32`, and two fit one word of a sort.
_WORD_BITS = 30
# Two different ids count as equal with a chance under 2^-this, among all pairs that one op meets.
_COLLISION_BITS = 40


def normal_form(text: str) -> str:
    """Without the differences that nobody sees: spaces at the ends, and how an accent is encoded."""
    return unicodedata.normalize("NFC", text.strip())


def hashes(texts: Iterable[str]) -> np.ndarray:
    """A row of words for each text."""
    digests = (hashlib.blake2b(normal_form(text).encode(), digest_size=4 * _WORDS).digest() for text in texts)
    words = np.frombuffer(b"".join(digests), "<i4").reshape(-1, _WORDS)
    return words & np.int32(2**_WORD_BITS - 1)


def key(words: Sequence[jax.Array], rows: int) -> list[jax.Array]:
    """As many bits as tell the ids of so many rows apart. A sort's cost grows with them.

    With r bits for a row's number there are fewer than 2^(2r − 1) pairs, each of which collides with the chance
    2^-bits.
    """
    bits = 2 * (rows - 1).bit_length() + _COLLISION_BITS
    widths = [(bits + word) // _WORDS for word in range(_WORDS)]
    return [word & (2**width - 1) for word, width in zip(words, widths, strict=True)]
