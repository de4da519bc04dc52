"""How to call each function of Optax. `recipes` has the form."""

import inspect

import jax
import jax.numpy as jnp
import optax

from recipes import on

NO_ARRAYS = {"optax": "ArrayTree MaskOrFn OptState ScalarOrSchedule Schedule init_empty_state"}

# For the parameters of optimisers and schedules that have no default.
SETTINGS = {
    **dict.fromkeys(["learning_rate", "step_size", "init_value", "value", "eta", "slow_step_size"], 0.1),
    **dict.fromkeys(["clipping", "max_delta", "threshold", "max_norm", "peak_value", "gamma", "decay_rate"], 0.5),
    **dict.fromkeys(["decay_steps", "transition_steps", "max_backtracking_steps", "max_linesearch_steps"], 10),
    **dict.fromkeys(["warmup_steps", "power", "max_consecutive_errors", "sync_period"], 2),
    **dict.fromkeys(["inner", "tx", "optimizer", "fast_optimizer"], optax.sgd(0.1, 0.9)),
    **dict.fromkeys(["mask", "freeze_mask"], {"w": True, "b": False}),
    "decay": 0.9,
    "end_value": 0.01,
    "interpolate_type": "cosine",
    "should_transform_fn": lambda step, **_: step > 0,
    "step_size_fn": optax.linear_schedule(0.1, 0.01, 10),
    "schedules": [optax.constant_schedule(0.1), optax.linear_schedule(0.1, 0.01, 10)],
    "boundaries": [3],
    "cosine_kwargs": [{"init_value": 0.0, "peak_value": 0.5, "warmup_steps": 2, "decay_steps": 5}] * 2,
    "transforms": {"slow": optax.sgd(0.1), "fast": optax.sgd(0.5)},
    "param_labels": {"w": "slow", "b": "fast"},
    "measure": optax.tree.norm,
    "measures": {"norm": optax.tree.norm},
    "measure_name": "norm",
}


def configured(f):
    parameters = inspect.signature(f).parameters.values()
    return f(**{own.name: SETTINGS[own.name] for own in parameters if own.default is own.empty})


def parameters(s):
    return {"w": s.matrix, "b": s.vector}


def trained(optimiser, s, start=parameters):
    """Two steps towards a secret target."""

    def loss(params):
        return jnp.square(params["w"] - s.other).sum() / 2 + jnp.square(params["b"] - 3).sum()

    params = start(s)
    optimiser = optax.with_extra_args_support(optimiser)
    state = optimiser.init(params)
    for _ in range(2):
        value, grad = jax.value_and_grad(loss)(getattr(params, "fast", params))
        updates, state = optimiser.update(grad, state, params, value=value, grad=grad, value_fn=loss)
        params = optax.apply_updates(params, updates)
    return params


def optimiser_or_schedule(f, s):
    made = configured(f)
    return trained(made, s) if hasattr(made, "update") else made(s.step)


def log_shares(s):
    return jnp.log(s.shares[::-1])


def from_state(f, s):
    def loss(x):
        return jnp.square(x - s.y).sum()

    return f(loss)(s.x, state=optax.lbfgs().init(s.x))


LOSSES = {
    "convex_kl_divergence generalized_kl_divergence kl_divergence": lambda f, s: f(log_shares(s), s.shares),
    "kl_divergence_with_log_targets": lambda f, s: f(log_shares(s), jnp.log(s.shares)),
    "cosine_distance cosine_similarity huber_loss l2_loss log_cosh squared_error": on("matrix", "other"),
    "ctc_loss ctc_loss_with_forward_probs": lambda f, s: f(
        s.points[None], jnp.zeros((1, 6)), s.labels[None, :2] % 2 + 1, jnp.zeros((1, 2))
    ),
    "hinge_loss perceptron_loss": lambda f, s: f(s.x, jnp.sign(s.y)),
    "ntxent multiclass_hinge_loss multiclass_perceptron_loss multiclass_sparsemax_loss": on("matrix", "labels"),
    "softmax_cross_entropy_with_integer_labels": on("matrix", "labels"),
    """safe_softmax_cross_entropy softmax_cross_entropy poly_loss_cross_entropy ranking_softmax_loss dice_loss
    multiclass_generalized_dice_loss""": on("matrix", "shares"),
    "sigmoid_binary_cross_entropy sigmoid_focal_loss sparsemax_loss binary_dice_loss": lambda f, s: f(
        s.x, jnp.float32(s.mask)
    ),
    "smooth_labels": on("shares", 0.1),
    "make_fenchel_young_loss": lambda f, s: f(jax.nn.logsumexp)(s.matrix, s.shares),
    "triplet_margin_loss": on("matrix", "other", "third"),
}

RECIPES = {
    "optax": {
        **LOSSES,
        "add_noise noisy_sgd": lambda f, s: trained(f(0.1, 0.5, key=0), s),
        "adadelta adafactor scale_by_learning_rate add_decayed_weights": lambda f, s: trained(f(0.1), s),
        "apply_updates": on("x", "y"),
        "bias_correction": on("x", 0.9, "step"),
        "chain": lambda f, s: trained(f(optax.clip(1), optax.sgd(0.1)), s),
        "named_chain": lambda f, s: trained(f(("clip", optax.clip(1)), ("step", optax.sgd(0.1))), s),
        "global_norm power_iteration": on("definite"),
        "incremental_update": on("x", "y", 0.1),
        "inject_hyperparams inject_stateful_hyperparams": lambda f, s: trained(f(optax.sgd)(s.scalar), s),
        "lookahead": lambda f, s: trained(configured(f), s, lambda s: optax.LookaheadParams.init_synced(parameters(s))),
        "matrix_inverse_pth_root": lambda f, s: f(s.definite, 2)[0],
        "measure_with_ema": lambda f, s: f(jnp.square, 0.9).update(s.x, f(jnp.square, 0.9).init(s.x))[0],
        "microbatch": lambda f, s: f(lambda x: jnp.square(x).sum(), 0, 2)(s.x),
        "multi_normal": lambda f, s: f(s.x, s.unit).log_prob(s.y),
        "nnls": on("points", "x", 10),
        "per_example_global_norm_clip per_example_layer_norm_clip": lambda f, s: f([s.matrix, s.other], 2.5),
        "periodic_update": on("x", "y", "step", 7),
        "piecewise_constant_schedule": lambda f, s: f(0.1, {3: 0.5, 9: 0.1})(s.step),
        "piecewise_interpolate_schedule": lambda f, s: f("cosine", 0.1, {3: 0.5, 9: 0.1})(s.step),
        "safe_increment": on("step"),
        "safe_norm safe_root_mean_squares": on("x", 0.1),
        "scale_gradient": lambda f, s: jax.grad(lambda x: jnp.square(f(x, 0.5)).sum())(s.x),
        "skip_large_updates": on("x", "step", "y", 5.0),
        "skip_not_finite": on("x", "step", "y"),
        "stateless": lambda f, s: trained(f(lambda updates, _: jax.tree.map(jnp.tanh, updates)), s),
        "stateless_with_tree_map": lambda f, s: trained(f(lambda update, _: jnp.tanh(update)), s),
        "tree_map_params": lambda f, s: f(optax.trace(0.9), jnp.tanh, optax.TraceState(s.x)),
        "update_infinity_moment": on("x", "positive", 0.9, 1e-8),
        "update_moment update_moment_per_elem_norm": on("x", "y", 0.9, 2),
        "value_and_grad_from_state": from_state,
        "": optimiser_or_schedule,
    },
    "optax.losses": LOSSES,
    "optax.projections": {
        "projection_box": on("x", -1.0, 1.0),
        "projection_halfspace projection_hyperplane": on("x", "y", "scalar"),
    },
}
