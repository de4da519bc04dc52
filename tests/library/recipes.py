"""How to call each function of JAX's library.

A recipe takes the function and the samples. Each key names functions of one module. A function without a recipe gets
the first of `GUESSES` on which JAX gives finite results.
"""

import jax
import jax.numpy as jnp
import numpy as np

# Functions that take no array, and so have no secret to compute on.
NO_ARRAYS = {
    "jax.numpy": """arange array_repr array_str bartlett blackman broadcast_shapes can_cast diag_indices einsum_path
        empty eye from_dlpack frombuffer fromfile fromfunction fromiter fromstring get_printoptions hamming hanning
        identity indices isdtype issubdtype kaiser load mask_indices ones printoptions promote_types result_type save
        savez set_printoptions tri tril_indices triu_indices zeros diag_indices_from tril_indices_from
        triu_indices_from empty_like iscomplexobj isrealobj isscalar iterable ndim shape size""",
    "jax.numpy.fft": "fftfreq rfftfreq",
    "jax.nn": "get_scaled_dot_general_config",
    "jax.nn.initializers": "Initializer",
    "jax.scipy.special": "bernoulli",
    "jax.scipy.linalg": "dft hadamard helmert hilbert invhilbert invpascal pascal",
    "jax.scipy.optimize": "OptimizeResults",
}

# The shapes of their results depend on the data, so `jax.jit` cannot run them either.
NO_STATIC_SHAPES = {"jax.numpy": "trim_zeros"}

GUESSES = {
    1: ["x", "unit", "positive", "matrix", "definite", "count", "block"],
    2: ["x y", "unit positive", "positive unit", "positive positive2", "matrix other", "count count2"],
    3: ["unit positive positive2", "positive positive2 unit", "x y z"],
}


def on(*names, **keywords):
    """Strings are samples, and everything else is passed as it is."""
    return lambda f, s: f(*(getattr(s, name) if isinstance(name, str) else name for name in names), **keywords)


def up_to_signs(recipe):
    """For decompositions, whose vectors have signs that LAPACK leaves open."""
    return lambda f, s: jax.tree.map(jnp.abs, recipe(f, s))


def sorted_halves(values):
    """A partition leaves the order within each side open."""
    return jnp.sort(values[:2]), jnp.sort(values[2:])


def initialised(make, s):
    return make(jax.random.wrap_key_data(s.key), (4, 4))


def rotated(rotation, s):
    turn = rotation.from_rotvec(s.points)
    return turn.as_matrix(), turn.apply(s.points2), turn.inv().as_euler("xyz"), (turn * turn).as_rotvec()


def interpolated_rotations(slerp, s):
    from jax.scipy.spatial.transform import Rotation

    return slerp.init(s.ascending, Rotation.from_rotvec(s.points / 2))(s.unit).as_matrix()


def counts(s):
    return jnp.float32(s.index)


RECIPES = {
    "jax.numpy": {
        "add subtract multiply maximum minimum logaddexp logaddexp2 broadcast_arrays meshgrid": on("x", "y"),
        "negative atleast_1d atleast_2d atleast_3d gradient": on("x"),
        "bitwise_and bitwise_or bitwise_xor": on("count", "count2"),
        "left_shift right_shift bitwise_left_shift bitwise_right_shift": on("count", 2),
        "logical_and logical_or logical_xor": lambda f, s: f(s.x > 0, s.mask),
        "angle conj conjugate real imag iscomplex isreal sort_complex": on("complex"),
        "apply_along_axis": on(jnp.cumsum, 0, "matrix"),
        "apply_over_axes": on(jnp.sum, "matrix", [0]),
        "partition": lambda f, s: sorted_halves(f(s.x, 2)),
        "argpartition": lambda f, s: sorted_halves(f(s.x, 2)),
        "argwhere flatnonzero nonzero": on("mask", size=4),
        "array_split split hsplit vsplit": on("matrix", 2),
        "dsplit": on("block", 2),
        "astype": on("x", jnp.int32),
        "bincount": on("index", length=6),
        "block column_stack concat concatenate dstack hstack stack vstack lexsort": lambda f, s: f([s.x, s.y]),
        "broadcast_to": on("x", (2, 6)),
        "choose": lambda f, s: f(s.index % 3, [s.x, s.y, s.z], mode="clip"),
        "clip": on("x", "y", "positive"),
        "compress extract": on("mask", "x", size=4),
        "cov corrcoef": on("matrix"),
        "cross": on("points", "points2"),
        "delete": on("x", 2),
        "digitize": on("x", "ascending"),
        "searchsorted": on("ascending", "x"),
        "einsum": lambda f, s: f("ij,jk->ik", s.matrix, s.other),
        "expand_dims roll rollaxis pad tile repeat": on("matrix", 1),
        "top_k": on("x", 3),
        "fill_diagonal": on("matrix", "scalar", inplace=False),
        "frompyfunc": lambda f, s: f(lambda x, y: x * y + 1, 2, 1).accumulate(s.x),
        "vectorize": lambda f, s: f(jnp.dot, signature="(n),(n)->()")(s.matrix, s.vector),
        "full": on((3,), "scalar"),
        "full_like": on("x", "scalar"),
        "geomspace": on("positive", "positive2", 5),
        "linspace logspace": on("x", "y", 5),
        "histogram histogram_bin_edges": on("signal", 5),
        "histogram2d": on("x", "y", 3),
        "histogramdd": on("points", 3),
        "insert": on("x", 2, "scalar"),
        "interp": on("x", "ascending", "y"),
        "intersect1d setdiff1d setxor1d union1d": on("index", "index2", size=5),
        "isin": on("index", "index2"),
        "ix_": on("index", "index2"),
        "ldexp": on("x", "index"),
        "matvec": on("matrix", "vector"),
        "vecmat": on("vector", "matrix"),
        "moveaxis swapaxes": on("matrix", 0, 1),
        "permute_dims": on("matrix", (1, 0)),
        "percentile nanpercentile": lambda f, s: f(s.signal, 100 * s.unit),
        "quantile nanquantile": on("signal", "unit"),
        "packbits": on("mask"),
        "unpackbits": on("bytes"),
        "piecewise": lambda f, s: f(s.x, [s.x < 0], [jnp.sin, jnp.square]),
        "place": on("x", "mask", "y", inplace=False),
        "polydiv": lambda f, s: f(s.x, s.positive[:3]),
        "polyfit": on("x", "y", 2),
        "put": on("x", "index", "y", inplace=False),
        "put_along_axis": on("x", "index", "y", 0, inplace=False),
        "ravel_multi_index": lambda f, s: f((s.index, s.index2), (6, 6), mode="clip"),
        "unravel_index": on("count", (5, 6)),
        "reshape resize": on("x", (2, 3)),
        "roots": on("x", strip_zeros=False),
        "select": lambda f, s: f([s.x > 0, s.mask], [s.y, s.z]),
        "take take_along_axis": on("x", "index", axis=0),
        "unique unique_all unique_counts unique_inverse unique_values": on("index", size=6),
        "unwrap": lambda f, s: f(4 * s.x),
        "where": on("mask", "x", "y"),
    },
    "jax.numpy.linalg": {
        "cholesky eigvalsh": on("definite"),
        "eigh": up_to_signs(on("definite")),
        "svd": up_to_signs(on("points", False)),
        "cross": on("points", "points2"),
        "lstsq": on("points", "x"),
        "matrix_power": on("matrix", 3),
        "multi_dot": lambda f, s: f([s.matrix, s.other, s.third]),
        "solve tensorsolve": on("definite", "vector"),
        "inv": on("definite"),
        "tensorinv": on("definite", 1),
    },
    "jax.numpy.fft": {
        "fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn hfft": on("spectrum"),
        "rfft rfft2 rfftn ihfft": on("points"),
    },
    "jax.nn": {
        "dot_product_attention": on("block", "block2", "block3", is_causal=True),
        "one_hot": on("index", 6),
        "scaled_dot_general": on("matrix", "other", (((1,), (0,)), ((), ()))),
        "scaled_matmul": lambda f, s: f(s.matrix[None], s.other[None], s.shares[None, :, :1], s.shares[None, :, 1:2]),
    },
    "jax.nn.initializers": {
        "ones zeros": initialised,
        "constant": lambda f, s: initialised(f(s.scalar), s),
        "variance_scaling": lambda f, s: initialised(f(1.0, "fan_in", "normal"), s),
        "delta_orthogonal": lambda f, s: f()(jax.random.wrap_key_data(s.key), (3, 2, 2)),
        "": lambda f, s: initialised(f(), s),
    },
    "jax.scipy.special": {
        "beta betaln gammainc gammaincc poch zeta kl_div rel_entr": on("positive", "positive2"),
        "betainc betaincinv": on("positive", "positive2", "unit"),
        "gammaincinv gammainccinv": on("positive", "unit"),
        "boxcox boxcox1p": on("positive", "x"),
        "comb": lambda f, s: f(counts(s) + 6, jnp.float32(s.index2)),
        "ndtri_exp": lambda f, s: f(-s.positive),
        "expn iv jn kn yn polygamma": on(2, "positive"),
        "factorial": on("index"),
        "hyp1f1": on("positive", "positive2", "x"),
        "hyp2f1": lambda f, s: f(s.positive, s.positive2, s.positive3 + 4, s.unit / 2),
        "multigammaln": on("positive", 2),
        "sph_harm_y": on(np.array([2] * 6), np.array([1] * 6), "unit", "positive", n_max=2),
    },
    "jax.scipy.linalg": {
        "block_diag": on("matrix", "points"),
        "cholesky inv": on("definite"),
        "cho_factor": lambda f, s: jnp.triu(f(s.definite)[0]),
        "cho_solve": lambda f, s: f((jnp.linalg.cholesky(s.definite), True), s.vector),
        "companion fiedler_companion": on("positive"),
        "convolution_matrix": on("x", 3),
        "eigh": up_to_signs(on("definite")),
        "svd": up_to_signs(on("points", False)),
        "eigh_tridiagonal": lambda f, s: f(s.x, s.y[1:], eigvals_only=True),
        "expm_frechet": on("matrix", "other"),
        "funm": on("definite", jnp.sin),
        "sqrtm": on("definite"),
        "leslie": lambda f, s: f(s.positive, s.unit[1:]),
        "lu_solve": lambda f, s: f(jax.scipy.linalg.lu_factor(s.matrix), s.vector),
        "qr_multiply": on("matrix", "other"),
        "rsf2csf": lambda f, s: f(jnp.triu(s.matrix).at[1, 0].set(-s.matrix[0, 1]), s.other),
        "solve solve_triangular": on("definite", "vector"),
        "solve_sylvester": on("definite", "definite", "third"),
    },
    "jax.scipy.signal": {
        "csd": lambda f, s: f(s.signal, s.signal[::-1], nperseg=8),
        "stft welch": on("signal", nperseg=8),
        "istft": on("spectrum"),
    },
    "jax.scipy.ndimage": {"map_coordinates": lambda f, s: f(s.matrix, [3 * s.unit, 3 * s.unit2], 1)},
    "jax.scipy.interpolate": {"RegularGridInterpolator": lambda f, s: f((s.ascending,), s.y)(s.unit[:, None])},
    "jax.scipy.optimize": {
        "minimize": lambda f, s: f(lambda x: ((x - s.vector) ** 2).sum(), jnp.zeros(4), method="BFGS").x,
    },
    "jax.scipy.sparse.linalg": {"": lambda f, s: f(s.definite, s.vector)[0]},
    "jax.scipy.spatial.transform": {"Rotation": rotated, "Slerp": interpolated_rotations},
    "jax.scipy.cluster.vq": {"vq": on("points", "points2")},
    "jax.scipy.stats": {
        "gaussian_kde": lambda f, s: f(s.signal)(s.x),
        "mode rankdata": on("index"),
    },
    "jax.scipy.stats.bernoulli": {"ppf": on("unit", "unit2"), "": lambda f, s: f(jnp.float32(s.mask), s.unit)},
    "jax.scipy.stats.betabinom": {"": lambda f, s: f(counts(s), counts(s) + 3, s.positive, s.positive2)},
    "jax.scipy.stats.binom": {"": lambda f, s: f(counts(s), counts(s) + 3, s.unit)},
    "jax.scipy.stats.nbinom": {"": lambda f, s: f(counts(s), s.positive, s.unit)},
    "jax.scipy.stats.geom": {"": lambda f, s: f(counts(s) + 1, s.unit)},
    "jax.scipy.stats.poisson": {"entropy": on("positive"), "": lambda f, s: f(counts(s), s.positive)},
    "jax.scipy.stats.chi2": {"": on("positive", "positive2")},
    "jax.scipy.stats.gamma": {"": on("positive", "positive2")},
    "jax.scipy.stats.pareto": {"ppf": on("unit", "positive"), "": on("positive", "positive2")},
    "jax.scipy.stats.dirichlet": {"": lambda f, s: f(s.shares[0], s.positive[:4])},
    "jax.scipy.stats.multinomial": {"": lambda f, s: f(s.labels, s.labels.sum(), s.shares[0])},
    "jax.scipy.stats.multivariate_normal": {"": on("matrix", "vector", "definite")},
    "jax.scipy.stats.truncnorm": {"": lambda f, s: f(s.unit, -s.positive, s.positive2)},
    "jax.scipy.stats.wrapcauchy": {"": on("positive", "unit")},
}
