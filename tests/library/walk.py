"""Calls each public function of JAX's library and of Optax on small secret inputs, and compares with plain JAX.

Without arguments it rewrites the table in docs/library.md. With patterns, such as 'jax.numpy.linalg.*', it only prints.
It fails if a function is wrong with no warning, or cannot be called.
"""

import dataclasses
import fnmatch
import importlib
import inspect
import multiprocessing
import re
import sys
import typing
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np
import optax

import optax_recipes
import recipes
import tallix
from samples import SAMPLES, Samples

PAGE = Path(__file__).parents[2] / "docs" / "library.md"
# Of a result's size, or of 1 if that is larger.
TOLERANCE = 2e-3
# Of a result's largest element. A trial warns from here on.
TRIAL_TOLERANCE = 1e-2
# JAX's caches grow with each function.
FUNCTIONS_FOR_A_WORKER = 60

RECIPES = recipes.RECIPES | optax_recipes.RECIPES
LEFT_OUT = [recipes.NO_ARRAYS, recipes.NO_STATIC_SHAPES, optax_recipes.NO_ARRAYS]
AGREES = "agrees"
AGREES_WITH_A_FLAG = 'agrees with `rules="extended"`, which its refusal names'


def modules():
    scipy = (
        "cluster.vq fft integrate interpolate linalg ndimage optimize signal sparse.linalg spatial.transform special"
    )
    names = ["jax.numpy", "jax.numpy.linalg", "jax.numpy.fft", "jax.nn", "jax.nn.initializers"]
    names += [f"jax.scipy.{name}" for name in [*scipy.split(), "stats"]]
    stats = vars(importlib.import_module("jax.scipy.stats"))
    names += sorted(module.__name__ for module in stats.values() if inspect.ismodule(module))
    return [*names, "optax", "optax.losses", "optax.projections"]


def functions():
    """As (module, name). One that has several names counts once. The classes of these two modules are only types."""
    found = {}
    for module in modules():
        left_out = " ".join(names.get(module, "") for names in LEFT_OUT).split()
        for name, function in sorted(vars(importlib.import_module(module)).items()):
            is_type = typing.get_origin(function) or (inspect.isclass(function) and module in ("jax.numpy", "optax"))
            if callable(function) and not name.startswith("_") and not is_type and name not in left_out:
                found.setdefault(id(function), (module, name))
    return list(found.values())


def candidates(module, name, function):
    own = RECIPES.get(module, {})
    for names, recipe in own.items():
        if name in names.split():
            return [recipe]
    if "" in own:
        return [own[""]]
    parameters = inspect.signature(function).parameters.values()
    needed = sum(own.default is own.empty and own.kind != own.VAR_KEYWORD for own in parameters)
    return [recipes.on(*guess.split()) for guess in recipes.GUESSES.get(needed, [])]


@dataclasses.dataclass
class Call:
    function: object
    inputs: dict
    expected: list
    is_finite: bool


def prepare(function, recipe):
    def call(arrays):
        return jax.tree.leaves(recipe(function, Samples(arrays)))

    def noting_use(arrays):
        samples = Samples(arrays)
        results = jax.tree.leaves(recipe(function, samples))
        used.update(samples.used)
        return results

    used = set()
    expected = jax.jit(noting_use)(SAMPLES)
    inputs = {name: SAMPLES[name] for name in used}
    return Call(call, inputs, expected, all(np.isfinite(result).all() for result in expected))


def find_call(module, name):
    function = getattr(importlib.import_module(module), name)
    options = candidates(module, name, function)
    failure = "it has no recipe"
    for recipe in options:
        try:
            call = prepare(function, recipe)
        except Exception as error:  # JAX raises many types for arguments that do not fit.
            failure = f"{type(error).__name__}: {error}"
            continue
        if call.is_finite or len(options) == 1:
            return call
    raise LookupError(failure)


def is_close(got, expected):
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return False
    if expected.dtype.kind in "biu":
        return np.array_equal(got, expected)
    return np.allclose(got, expected, TOLERANCE, TOLERANCE, equal_nan=True)


def is_within_a_trials_tolerance(got, expected):
    return np.allclose(got, expected, 0, TRIAL_TOLERANCE * np.abs(expected).max(initial=0))


def outcome(call, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            results = tallix.jit(call.function, public_constants=True, **options)(call.inputs)
        except tallix.ProgramError as refusal:
            if 'rules="extended"' not in str(refusal):
                return "refused: " + str(refusal).splitlines()[0]
            with_flag = outcome(call, rules="extended", **options)
            return AGREES_WITH_A_FLAG if with_flag == AGREES else with_flag
    if all(map(is_close, results, call.expected)):
        return AGREES
    if any(issubclass(warning.category, tallix.AccuracyWarning) for warning in caught):
        return "off, and a trial warns"
    return "off by under 1%" if all(map(is_within_a_trials_tolerance, results, call.expected)) else "WRONG"


def visit(place):
    """What happens in fixed point, and with floats."""
    warnings.simplefilter("ignore")
    try:
        call = find_call(*place)
    except LookupError as error:
        return [f"NOT CALLED: {error}"[:200]] * 2
    return [outcome(call, numbers=numbers) for numbers in ("fixed", "float")]


def group(module):
    return re.sub(r"(jax\.scipy\.stats|jax\.nn|optax)\..*", r"\1", module)


def table(outcomes):
    lines = [f"With JAX {jax.__version__} and Optax {optax.__version__}:", ""]
    lines += ["| Module | Functions | Agree in fixed point | Agree with floats |", "| --- | --- | --- | --- |"]
    groups = {}
    for (module, _), both in outcomes.items():
        groups.setdefault(f"`{group(module)}`", []).append(both)
    for name, members in {**groups, "all": list(outcomes.values())}.items():
        fixed, floats = (column.count(AGREES) for column in zip(*members, strict=True))
        lines.append(f"| {name} | {len(members)} | {fixed} | {floats} |")

    others = {}
    for place, (fixed, floats) in outcomes.items():
        if (fixed, floats) != (AGREES, AGREES):
            others.setdefault((fixed, "the same" if fixed == floats else floats), []).append(f"`{'.'.join(place)}`")
    lines += ["", "| The others | In fixed point | With floats |", "| --- | --- | --- |"]
    lines += [f"| {', '.join(names)} | {fixed} | {floats} |" for (fixed, floats), names in others.items()]
    return "\n".join(lines) + "\n"


def main(patterns):
    places = [place for place in functions() if any(fnmatch.fnmatch(".".join(place), own) for own in patterns or "*")]
    outcomes = {}
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn, max_tasks_per_child=FUNCTIONS_FOR_A_WORKER) as workers:
        for place, both in zip(places, workers.map(visit, places), strict=True):
            outcomes[place] = both
            if both != [AGREES, AGREES]:
                print(".".join(place), *both, sep=" | ", flush=True)
    if not patterns:
        page = re.split(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", PAGE.read_text(), flags=re.DOTALL)
        PAGE.write_text(table(outcomes).join(page))
    print(f"{sum(fixed == AGREES for fixed, _ in outcomes.values())} of {len(outcomes)} agree in fixed point")
    return any(own.startswith(("WRONG", "NOT CALLED")) for both in outcomes.values() for own in both)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
