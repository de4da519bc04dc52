"""Batch inference on Ray Data, which does the partitioning and the back-pressure.

It needs `pip install 'tallix[ray]'`. The Ray cluster sees the rows in the clear, so it must be the data owner's own.
"""

from __future__ import annotations

import functools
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
    """A callable class for `Dataset.map_batches`. It adds what a plan makes of each batch's rows as a column.

    Args:
        cluster: The client's TOML file, at a path that every Ray worker has.
        function, weights: For a grant from `allow`, in place of `plan`: `function(weights, rows)`, and the name of a
            stored value.
        plan: The name of a plan whose runner chooses only `batch_size` rows, and gets an array with one entry for each.
            Rows must not affect each other, because a short batch is filled up with copies of its last row.
        batch_size: The number of rows in the approved program. Pass the same to `map_batches`.
        column: The column that holds the rows.
        output: The column to add.
        retry_seconds: How long to keep trying a batch after a party is lost, or has no room.
        options: Those of `tallix.jit`, for `function`.
    """

    def __init__(
        self,
        cluster: str | os.PathLike[str],
        function: Callable[..., Any] | None = None,
        weights: str | None = None,
        *,
        plan: str | None = None,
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
        self._function: Callable[[np.ndarray], Any]
        if plan is not None and function is None and weights is None and not options:
            self._function = _patiently(lambda: client.plan(plan), retry_seconds)
        elif plan is None and function is not None and weights is not None:
            private = client.jit(function, **options)
            self._function = functools.partial(private, _patiently(lambda: client.ref(weights), retry_seconds))
        else:
            raise ConfigError("give either a plan, or a function with its weights and options")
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
        result = _patiently(lambda: self._function(padded), self._retry_seconds)
        if getattr(result, "shape", ())[:1] != (self._batch_size,):
            raise ConfigError("the function must return one array, with an entry for each row")
        return np.asarray(result)[: len(rows)]
