"""Batch inference on Ray Data, which does the partitioning and the back-pressure.

It needs `pip install 'tallix[ray]'`. The Ray cluster sees the rows in the clear, so it must be the data owner's own.
"""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from tallix._arrays import refuse_masked
from tallix._client import connect
from tallix._errors import ConfigError, InputError, TallixError

__all__ = ["Predictor"]

_Result = TypeVar("_Result")
# The pause between tries doubles from the first to the second.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 5.0


def _patiently(call: Callable[[], _Result], seconds: float) -> _Result:
    """Tries again while a party is down or busy. Ray would not: it retries a lost worker, and never an exception."""
    deadline = None
    pause = _FIRST_PAUSE_SECONDS
    while True:
        try:
            return call()
        except TallixError as error:
            deadline = deadline or time.monotonic() + seconds
            if not error._is_transient or time.monotonic() + pause > deadline:
                raise
            logging.getLogger("tallix").warning("%s; trying again in %g s", error, pause)
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


class Predictor:
    """A callable class for `Dataset.map_batches`. It adds `function(weights, rows)` to each batch as a column.

    Args:
        cluster: The client's TOML file, at a path that every Ray worker has.
        function: Takes the weights and `batch_size` rows, and gives an array with one entry for each row. Rows must not
            affect each other, because a short batch is filled up with copies of its last row.
        weights: The name of a stored value.
        batch_size: The number of rows in the approved program. Pass the same to `map_batches`.
        column: The column that holds the rows.
        output: The column to add.
        retry_seconds: How long to keep trying a batch after a party is lost, or has no room.
        options: Those of `tallix.jit`.
    """

    def __init__(
        self,
        cluster: str | os.PathLike[str],
        function: Callable[..., Any],
        weights: str,
        *,
        batch_size: int,
        column: str,
        output: str = "prediction",
        retry_seconds: float = 120,
        **options: Any,
    ) -> None:
        if batch_size < 1:
            raise ConfigError("batch_size must be at least 1")
        if not retry_seconds >= 0:
            raise ConfigError("retry_seconds must be at least 0")
        client = connect(cluster)
        self._function = client.jit(function, **options)
        self._weights = _patiently(lambda: client.ref(weights), retry_seconds)
        self._retry_seconds = retry_seconds
        self._batch_size = batch_size
        self._column = column
        self._output = output

    def __call__(self, batch: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if self._column not in batch or self._output in batch:
            raise InputError(f"a batch needs the column {self._column!r} and no {self._output!r}; it has {list(batch)}")
        rows = batch[self._column]
        refuse_masked(rows)
        # A Parquet column of lists arrives as an array of arrays.
        if rows.dtype == object:
            for row in rows:
                refuse_masked(row)
            rows = np.stack(list(rows))
        results = [
            self._predict(rows[first : first + self._batch_size]) for first in range(0, len(rows), self._batch_size)
        ]
        return {**batch, self._output: np.concatenate(results) if results else np.empty(0)}

    def _predict(self, rows: np.ndarray) -> np.ndarray:
        padded = np.concatenate([rows, np.repeat(rows[-1:], self._batch_size - len(rows), axis=0)])
        result = _patiently(lambda: self._function(self._weights, padded), self._retry_seconds)
        if getattr(result, "shape", ())[:1] != (self._batch_size,):
            raise ConfigError("the function must return one array, with an entry for each row")
        return np.asarray(result)[: len(rows)]
