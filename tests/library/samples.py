"""The small arrays that the walk shares as secrets, by name."""

import numpy as np

_RNG = np.random.default_rng(0)


def _uniform(low, high, *shape):
    """On a grid that fixed point holds exactly, so that ties and roundings are those of floats."""
    return np.float32(np.round(_RNG.uniform(low, high, shape) * 256) / 256)


def _whole(low, high, *shape):
    return np.int32(_RNG.integers(low, high, shape))


_FACTOR = _uniform(-1, 1, 4, 4)

SAMPLES = {
    **{name: _uniform(-2, 2, 6) for name in ["x", "y", "z"]},
    **{name: _uniform(-2, 2, 4, 4) for name in ["matrix", "other", "third"]},
    **{name: _uniform(0.05, 0.95, 6) for name in ["unit", "unit2"]},
    **{name: _uniform(1.1, 5, 6) for name in ["positive", "positive2", "positive3"]},
    **{name: _whole(0, 6, 6) for name in ["index", "index2"]},
    **{name: _whole(1, 30, 6) for name in ["count", "count2"]},
    **{name: _uniform(-2, 2, 2, 4, 2, 4) for name in ["block", "block2", "block3"]},
    "vector": _uniform(-2, 2, 4),
    "points": _uniform(-2, 2, 6, 3),
    "points2": _uniform(-2, 2, 6, 3),
    "signal": _uniform(-1, 1, 32),
    "definite": _FACTOR @ _FACTOR.T + np.eye(4, dtype=np.float32),
    "ascending": np.float32([-1.5, -0.75, 0, 0.5, 1.25, 1.75]),
    "shares": np.float32([[1, 2, 4, 1], [3, 1, 1, 3], [1, 1, 1, 5], [2, 2, 3, 1]]) / 8,
    "labels": np.int32([2, 0, 3, 0]),
    "mask": np.array([True, False, True, True, False, False]),
    "bytes": np.uint8([3, 200, 17]),
    "step": np.int32(7),
    "scalar": np.float32(0.75),
    "complex": np.complex64(_uniform(-2, 2, 6) + 1j * _uniform(-2, 2, 6)),
    "spectrum": np.complex64(_uniform(-2, 2, 4, 5) + 1j * _uniform(-2, 2, 4, 5)),
    "key": np.uint32([7, 11]),
}


class Samples:
    """Gives the arrays as attributes, and notes which were asked for."""

    def __init__(self, arrays):
        self._arrays = arrays
        self.used = set()

    def __getattr__(self, name):
        self.used.add(name)
        return self._arrays[name]
