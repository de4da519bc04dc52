"""Plans on real daemons. Each way in which a grant gives too much away is tried against one."""

import collections
import contextlib
import re
from datetime import timedelta

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tallix

COSTS = np.float32([10, 20, 30, 40])


def refused(words):
    return pytest.raises(tallix.RefusedError, match=words)


def approve(name, *owners, **terms):
    return [owner.approve(owner.review(name), **terms) for owner in owners]


def means(ours, theirs, floor):
    pooled = jnp.concatenate([ours, theirs]).clip(min=floor).mean()
    return pooled, ours - pooled


@pytest.fixture
def study(clients):
    """Proposes the plan `pooled`, and gives the clients."""
    north, south, _, analyst = clients
    north.put("north/costs", COSTS, listed_to=["analyst"])
    south.put("south/costs", 2 * COSTS, listed_to=["analyst"])
    with contextlib.suppress(tallix.RefusedError):
        analyst.remove("north/gaps")
    propose(analyst)
    return clients


def propose(analyst, function=means, follow=False):
    like = (*(analyst.ref(f"{name}/costs", owner=name, follow=follow) for name in ("north", "south")), 0.0)
    keep = (None, tallix.Keep("north/gaps", recipients=["north"]))
    return analyst.propose("pooled", function, like=like, ranges={"floor": (0, 100)}, keep=keep)


def test_each_result_goes_only_where_the_plan_says(study):
    north, south, east, analyst = study
    approve("pooled", north, south, runs=2, expires=timedelta(days=30))
    pooled, gaps = analyst.plan("pooled")(15.0)
    assert pooled == pytest.approx(38.125)
    np.testing.assert_allclose(north.get("north/gaps"), COSTS - 38.125, atol=1e-4)
    for other in (analyst, south, east):
        with refused("recipient|no value"):
            other.get(gaps)
    with refused("only another plan"):
        analyst.jit(jnp.sum)(gaps)
    with refused("not a runner"):
        north.plan("pooled")(0)
    with refused("no plan"):
        east.plan("pooled")

    assert analyst.plan("pooled")(floor=1e6)[0] == pytest.approx(100)
    with refused("no runs left"):
        analyst.plan("pooled")(0)


def test_an_older_grant_does_not_reach_what_a_plan_keeps(study):
    north, south, _, analyst = study
    for owner in (north, south):
        early = owner.ref("north/gaps", like=COSTS)
        with pytest.warns(tallix.OpenGrantWarning):
            owner.allow(early, jnp.negative, like=(early,), client="analyst")
    approve("pooled", north, south, runs=1)
    _, gaps = analyst.plan("pooled")(0)
    with refused("only another plan"):
        analyst.jit(jnp.negative)(gaps)


def test_a_run_needs_every_approval_in_date_and_for_this_plan(study):
    north, south, east, analyst = study
    plan = analyst.plan("pooled")
    (approval,) = approve("pooled", north)
    with refused("south has not approved"):
        plan(0)
    approve("pooled", south, expires=timedelta(seconds=-5))
    with refused("south's approval of .pooled. has expired"):
        plan(0)
    with refused("no approval of theirs"):
        approve("pooled", analyst)
    with refused("another client's"):
        east.propose("pooled", jnp.negative, like=(0.0,))

    review = south.review("pooled")
    south.approve(review)
    plan(0)
    north.revoke(approval)
    with refused("north has not approved"):
        plan(0)

    approve("pooled", north)
    changed = propose(analyst, lambda ours, theirs, floor: (theirs, ours))
    with refused("north and south have not approved"):
        changed(0)
    for stale in (lambda: south.approve(review), lambda: plan(0)):
        with refused("does not have that digest"):
            stale()
    analyst.withdraw("pooled")
    assert "pooled" not in north.plans()


def test_an_approval_binds_the_other_owners_tables(study):
    north, south, east, analyst = study
    approve("pooled", north, south)
    with refused("has not allowed"):
        analyst.jit(means, ranges={"floor": (0, 100)})(analyst.ref("north/costs"), 0 * COSTS, 0.0)
    with pytest.raises(tallix.InputError, match="chooses floor, and no other"):
        analyst.plan("pooled")(0 * COSTS, 0.0)

    south.put("south/costs", 0 * COSTS, listed_to=["analyst"])
    with refused("has been replaced"):
        analyst.plan("pooled")(0)
    assert "cannot run" in north.review("pooled").warnings[0]

    plan = propose(analyst, follow=True)
    assert any("south may replace" in warning for warning in north.review("pooled").warnings)
    approve("pooled", north, south)
    south.put("south/costs", COSTS, listed_to=["analyst"])
    assert plan(0)[0] == pytest.approx(25)


def test_a_stranger_cannot_take_a_freed_name(clients):
    north, _, east, analyst = clients
    north.put("model", COSTS, listed_to=["analyst"])
    pinned = analyst.ref("model", owner="north", follow=True)
    plan = analyst.propose("sum", jnp.sum, like=(pinned,))
    approve("sum", north)
    north.remove("model")
    fake = east.put("model", -COSTS, listed_to=["analyst"])
    with pytest.warns(tallix.OpenGrantWarning):
        east.allow(fake, jnp.sum, like=(fake,), client="analyst")

    with refused("north has not approved"):
        plan()
    approve("sum", north)
    with refused("changed hands"):
        plan()
    for use in (lambda: analyst.jit(jnp.sum)(pinned), lambda: analyst.ref("model", owner="north")):
        with refused("not north's"):
            use()


def step(weights, total, x):
    total = total + weights * x
    return total.sum() > 0, total


def test_state_comes_back_only_as_its_own_argument(clients):
    north, south, _, analyst = clients
    weights = north.put("north/weights", COSTS, ranges={"*": (0, 50)})
    like = (weights, tallix.State("total", COSTS), 0.0)
    north.propose("step", step, like=like, keep=(None, "total"), ranges={"x": (-1, 1)}, runners=["analyst", "south"])
    approve("step", north)

    plan = analyst.plan("step")
    answers = [plan(x) for x in (1, -0.5, -1)]
    assert [bool(is_positive) for is_positive, _ in answers] == [True, True, False]
    assert south.plan("step")(0.25)[0]
    state = answers[0][1]
    for steal in (
        lambda: analyst.get(state),
        lambda: north.get(state),
        lambda: analyst.jit(jnp.sum)(state),
        lambda: analyst.put(state.name, COSTS),
        lambda: north.release(state, "analyst"),
        lambda: analyst.propose("peek", jnp.sum, like=(state,)),
    ):
        with refused("state|a name has"):
            steal()
    analyst.put("total", 1000 * COSTS)
    assert not plan(0.25)[0]
    plan.reset()
    assert plan(0.25)[0]

    assert state.name in north.values()
    north.remove(state)
    assert not plan(-0.125)[0]


def test_state_can_stay_in_memory(clients):
    north, *_ = clients
    weights = north.put("north/weights", COSTS, ranges={"*": (0, 50)})
    like = (weights, tallix.State("total", COSTS), 0.0)
    keep = (None, tallix.Keep("total", durable=False))
    plan = north.propose("brief", step, like=like, keep=keep, ranges={"x": (-1, 1)})
    assert 'kept in memory as the state "total"' in str(north.review("brief"))
    approve("brief", north)
    assert [bool(plan(x)[0]) for x in (1, -0.5, -1)] == [True, True, False]


def test_state_is_brought_back_into_range(clients):
    north, *_ = clients

    def grow(x, state):
        return state, state * 4096 + x

    plan = north.propose("grow", grow, like=(0.0, tallix.State("x", 0.0)), keep=(None, "x"))
    assert [plan(1)[0] for _ in range(6)] == [0, 1, 4097, 2**24, 2**24, 2**24]


def sign(weight, x):
    return weight * x > 0


def test_an_input_cannot_make_a_plan_overflow_unless_its_owner_accepts_that(clients):
    north, *_, analyst = clients
    weight = north.put("north/weight", 3.0, listed_to=["analyst"])
    analyst.propose("sign", sign, like=(weight, 0.0))
    review = north.review("sign")
    assert review.may_overflow
    line = sign.__code__.co_firstlineno + 1
    assert f"`multiply` at test_plans.py:{line} could overflow" in str(review) and "can leak" in str(review)
    with refused("may overflow"):
        north.approve(review)
    north.approve(review, accept_overflow=True)

    north.put("north/weight", 3000.0, listed_to=["analyst"], ranges={"weight": (-4000, 4000)})
    plan = analyst.propose("sign", sign, like=(weight, 0.0), ranges={"x": (-1000, 1000)})
    assert not north.review("sign").may_overflow
    approve("sign", north)
    assert all(plan(x) == (x > 0) for x in (1, -1, 2**20, 3e6, -5e6, 2**24))

    analyst.propose("sign", sign, like=(analyst.ref("north/weight", follow=True), 0.0), ranges={"x": (-1, 1)})
    approve("sign", north)
    north.put("north/weight", 1e7, listed_to=["analyst"])
    with refused("wider range"):
        analyst.plan("sign")(1)


def test_a_clip_by_norm_holds_for_any_input(clients):
    north, *_, analyst = clients

    def clipped(weights, x):
        gradient = weights * x
        return gradient / jnp.maximum(jnp.linalg.norm(gradient), 1)

    weights = north.put("north/small", COSTS, listed_to=["analyst"], ranges={"*": (0, 50)})
    plan = analyst.propose("clipped", clipped, like=(weights, COSTS), ranges={"x": (-100, 100)})
    approve("clipped", north)
    for size in (0.01, 1, 1e3, 1e5, 2**24):
        assert np.linalg.norm(plan(np.float32([size, -size, 0, size]))) <= 1.001


def test_owners_look_first_and_then_release_or_remove(study):
    north, south, east, analyst = study
    approve("pooled", north, south)
    analyst.plan("pooled")(0)
    seen = north.ref("north/gaps", owner="north")
    north.release(seen, "east")
    analyst.release("north/gaps", "east")
    with refused("south has not named east"):
        east.get("north/gaps")
    with refused("not an owner"):
        east.release("north/gaps", "east")
    south.release("north/gaps", "east")
    np.testing.assert_array_equal(east.get("north/gaps"), north.get(seen))

    analyst.plan("pooled")(50)
    with refused("no value"):
        east.get("north/gaps")
    with refused("that version"):
        north.release(seen, "east")

    with refused("another client's"):
        east.remove("north/gaps")
    south.remove("north/gaps")
    assert "north/gaps" not in north.values() + analyst.values()


def test_a_review_says_what_its_reader_needs(study):
    north, south, _, analyst = study
    review = south.review("pooled")
    for words in ["north's", "yours", "floor", "clamped to 0 to 100", "64 bits", "256 bits", "test_plans.py", "rounds"]:
        assert words in str(review)
    assert len(review.digest) == 64 and not review.may_overflow
    assert len(review.warnings) == 1 and "no limit on runs" in review.warnings[0]
    south.approve(review, runs=3)
    assert south.review("pooled").warnings == [] and "3 runs left" in str(north.review("pooled"))

    ours, theirs = analyst.ref("north/costs"), analyst.ref("south/costs")
    keep = (None, tallix.Keep("<b>bold</b>", recipients=["south"]))
    analyst.propose("<i>", lambda x, y: (x[::-1] * 2 - y.mean(), y), like=(ours, theirs), keep=keep)
    (warning,) = north.review("<i>").warnings
    assert 'for analyst is plainly a copy of your value "north/costs"' in warning
    assert south.review("<i>").warnings == []
    page = north.review("<i>")._repr_html_()
    assert "<table>" in page and "<i>" not in page and "<b>bold" not in page


def test_a_review_of_an_endless_loop_ends(clients):
    north, *_ = clients
    stored = north.put("north/one", 1.0)

    def endless(x, trips):
        return jax.lax.while_loop(lambda state: state[1] != trips, lambda state: (2 * state[0], state[1] + 2), (x, 0))[
            0
        ]

    north.propose("endless", endless, like=(stored, 0), public_argnums=1)
    review = north.review("endless")
    assert review.may_overflow and "unknown" in str(review)


def test_a_runner_needs_no_function_for_pytrees_or_floats(clients):
    north, *_, analyst = clients
    pair = collections.namedtuple("pair", "low high")

    def spread(name, table, rows):
        scaled = rows["x"] * table * rows["scale"][0]
        return {name: pair(scaled.min(), scaled.max()), "none": None}

    table = north.put("north/floats", 1e20 * COSTS, numbers="float")
    rows = {"x": COSTS, "scale": [0.0]}
    north.propose("spread", spread, like=("ends", table, rows), static_argnums=0, numbers="float", runners="analyst")
    assert not north.review("spread").may_overflow
    approve("spread", north)
    plan = analyst.plan("spread")
    assert plan({"scale": [2], "x": np.arange(1, 5)}) == {"ends": pytest.approx((2e21, 3.2e22)), "none": None}
    for bad in ({"y": COSTS, "scale": [0.0]}, {"x": COSTS[:2], "scale": [0.0]}, {"x": COSTS, "scale": ["2"]}):
        with pytest.raises(tallix.InputError):
            plan(bad)


@pytest.mark.parametrize("numbers", ["fixed", "float"])
def test_ranges_clamp_any_job_or_put(numbers):
    x = np.float32([-9, 0.5, 99] + [np.nan] * (numbers == "float"))
    clamped = [0, 0.5, 16] + [16] * (numbers == "float")
    private = tallix.jit(lambda p, n: (p["w"], n), numbers=numbers, ranges={"p": (0, 16), "n": (-2.5, 2.5)})
    assert jax.tree.map(np.ndarray.tolist, jax.device_get(private({"w": x}, 7))) == (clamped, 2)
    client = tallix.embedded()
    stored = client.put("ranged", {"w": x, "b": x[:3]}, numbers=numbers, ranges={"w": (0, 16)})
    assert client.get(stored)["w"].tolist() == clamped and client.get(stored)["b"].tolist() == [-9, 0.5, 99]


def test_a_stored_range_makes_comparisons_cheaper():
    x = np.linspace(-1, 1, 4096, dtype=np.float32)
    relu = tallix.jit(jax.nn.relu)

    def sent(**options):
        relu(tallix.embedded().put("x", x, **options))
        return relu.last_report["bytes"]

    assert sent(ranges={"x": (-1, 1)}) < 0.8 * sent()


@pytest.mark.parametrize("ranges", [{"y": (0, 1)}, {"x": (1, 0)}, {"x": (0, np.inf)}, {"x": 3}, [(0, 1)]])
def test_a_bad_range_is_named(ranges):
    with pytest.raises(tallix.ConfigError, match="range"):
        tallix.jit(lambda x: x, ranges=ranges)(1.0)


def test_allow_warns_of_what_it_leaves_open(clients):
    north, *_ = clients
    weights = north.put("north/open", COSTS)
    with pytest.warns(tallix.OpenGrantWarning, match="`keep` is no part.*chooses every other.*kept or not.*no limit"):
        north.allow(weights, step, like=(weights, COSTS, 0.0), client="analyst", keep=(None, "total"))


def test_an_owner_reads_every_decision_about_its_values_and_no_other(study):
    north, south, east, analyst = study
    approve("pooled", north, south)
    analyst.plan("pooled")(0)
    east.put("east/private", COSTS)
    with refused("not an owner"):
        east.allow("north/costs", jnp.sum, like=(east.ref("north/costs", like=COSTS),), client="east")

    audit = north.audit()
    assert audit.differences == []
    latest = {(decision["client"], decision["action"]): decision for decision in audit.decisions}
    run = latest["analyst", "run"]["subject"]
    assert run["reads"] == ["north/costs", "south/costs"] and run["plan"] == "pooled"
    assert run["recipients"] == {"north/gaps": ["north"]} and run["sent_to"] == "analyst"
    assert latest["east", "allow"]["refusal"] and latest["east", "list"]["refusal"]
    assert latest["analyst", "list"]["subject"] == {"values": ["north/costs"]}
    assert "east/private" not in str(audit)


def test_following_a_kept_value_binds_the_plan_that_keeps_it(study):
    north, _, _, analyst = study

    def keep(function):
        plan = analyst.propose("first", function, like=(analyst.ref("north/costs"),), keep="between")
        approve("first", north)
        plan()

    keep(lambda costs: jnp.full(4, costs.sum()))
    second = analyst.propose("second", jnp.negative, like=(analyst.ref("between", follow=True),))
    approve("second", north)
    analyst.plan("first")()
    assert second().tolist() == [-100] * 4
    keep(jnp.abs)
    with refused("stored by another plan"):
        second()


def test_a_plan_replaces_no_value_that_it_did_not_keep(clients):
    north, *_, analyst = clients
    north.put("north/mine", COSTS)
    analyst.propose("overwrite", jnp.negative, like=(COSTS,), keep="north/mine", runners=["north"])
    assert "would replace" in north.review("overwrite").warnings[0]
    with refused("would replace"):
        north.plan("overwrite")(COSTS)
    assert north.get("north/mine").tolist() == COSTS.tolist()


def test_taking_a_plans_name_for_a_value_shows_nothing_of_the_plan(clients):
    *_, east, analyst = clients
    plan = analyst.propose("merger", jnp.negative, like=(COSTS,), keep="east/taken")
    east.put("east/taken", COSTS)
    with refused("another client's"):
        plan(COSTS)
    assert "merger" not in str(east.audit())


def test_a_review_says_who_will_own_and_get_what_is_kept(clients):
    north, *_, analyst = clients
    stored = north.put("north/ranged", COSTS, ranges={"*": (0, 50)}, listed_to=["analyst"])
    analyst.propose("alone", jnp.sum, like=(stored,), keep="sum")
    assert re.search(
        r'from 0 to 50(.|\n)*\n  you +tensor<f32>, kept as "sum", which you will own', str(north.review("alone"))
    )
    analyst.propose("both", jnp.add, like=(stored, 0.0), keep="sum")
    assert re.search("nobody, unless .*which you and the runner will own", str(north.review("both")))
    assert "_lowering" not in str(north.review("both"))


def test_a_runner_can_hold_a_plan_to_its_review(clients):
    north, *_, analyst = clients
    analyst.propose("swapped", jnp.sum, like=(COSTS,), runners=["north"])
    review = north.review("swapped")
    assert north.plan(review)(COSTS) == 100
    keep = tallix.Keep("swapped/input", recipients=["analyst"])
    analyst.propose("swapped", jnp.abs, like=(COSTS,), runners=["north"], keep=keep)
    with refused("does not have that digest"):
        north.plan(review)
    with pytest.warns(UserWarning, match="gives analyst results that depend on your inputs"):
        north.plan("swapped")
    assert "plainly a copy of your input" in north.review("swapped").warnings[0]


def test_mistakes_are_named(study):
    north, _, _, analyst = study
    for words, mistake in [
        ("recipients are for", lambda: analyst.propose("p", jnp.sum, like=(COSTS,), recipients=["north"])),
        ("in `approve`", lambda: analyst.propose("p", jnp.sum, like=(COSTS,), runs=3)),
        ("a name is text", lambda: analyst.propose("p", jnp.sum, like=(COSTS,), runners=[north])),
        ("a name is text", lambda: analyst.propose("\ud800", jnp.sum, like=(COSTS,))),
        ("a name is text", lambda: north.release("north/costs", ["east"])),
        ("a name is text", lambda: analyst.withdraw(None)),
        ("True or False", lambda: north.approve(north.review("pooled"), accept_overflow="no")),
    ]:
        with pytest.raises(tallix.ConfigError, match=words):
            mistake()
    with pytest.raises(tallix.InputError, match="cannot be NaN$"):
        analyst.plan("pooled")(np.nan)
