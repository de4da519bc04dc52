"""Tables on real daemons, the models on them, and the examples."""

import re
import subprocess
import sys

import jax
import lifelines
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as formulas

import tallix
from daemons import ROOT
from tallix import tables

CODES = ["flu", "gout"]
ODD_NAME = 'it\'s "é".\n'


def ward(codes=CODES):
    columns = {"patient": ["a", "b", "c"], "code": ["flu", "gout", "flu"], "cost": [1.5, 2, None], ODD_NAME: [1, 2, 3]}
    return tables.from_frame(columns, ids="patient", categories={"code": codes}, pad_to=4)


def test_a_stored_table_keeps_its_schema(clients):
    north, *_ = clients
    north.put("north/wards", {"first": ward(), "count": np.int32(1)})
    pd.testing.assert_frame_equal(north.get("north/wards")["first"].to_pandas(), ward().to_pandas())
    kept = north.jit(lambda wards: wards["first"].sort("cost", False), keep="north/sorted")(north.ref("north/wards"))
    assert north.get(kept.name).to_pandas()[ODD_NAME].tolist() == [2, 1, 3]


def test_a_plan_names_columns_and_holds_tables_to_their_schemas(clients):
    north, _, _, analyst = clients
    north.put("north/ward", ward(), listed_to=["analyst"])

    def costs(stored, own):
        return tables.concat([stored, own]).group_by("code").agg(total=("cost", "sum"))

    analyst.propose("costs", costs, like=(analyst.ref("north/ward", owner="north", follow=True), ward()))
    review = north.review("costs")
    rows = next(section["rows"] for section in review._sections if section["title"] == "Its tables")
    assert [row[1:] for row in rows[::2]] == [
        ["read", '"code", "cost"'],
        ["as the proposer names them", '"code", "total"'],
    ]
    assert rows[1][1] == "not read" and '"patient"' in rows[1][2] and "\n" not in rows[1][2]
    assert not any("copy" in warning for warning in review.warnings)
    analyst.propose("rows", lambda stored: stored.sort("cost").head(2), like=(analyst.ref("north/ward"),))
    assert "plainly a copy" in north.review("rows").warnings[0]
    north.approve(review)

    plan = analyst.plan("costs")
    reordered = ward().select(ward().columns[::-1])
    north.put("north/ward", reordered, listed_to=["analyst"])
    assert plan(reordered).to_pandas().to_numpy().tolist() == [["flu", 3], ["gout", 4]]
    with pytest.raises(tallix.InputError, match="their categories"):
        plan(ward(CODES[::-1]))
    north.put("north/ward", ward(CODES[::-1]), listed_to=["analyst"])
    with pytest.raises(tallix.RefusedError, match="category_"):
        plan(ward())


def patients(rows=300):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"year": random.integers(2015, 2025, rows), "code": random.choice(CODES, rows)})
    frame["income"] = pd.Series(random.normal(5e4, 2e4, rows)).mask(random.random(rows) < 0.1)
    frame["died"] = (random.logistic(size=rows) < (frame["year"] - 2020) / 4 + (frame["code"] == "gout")).astype(int)
    frame["days"] = pd.Series(random.integers(0, 40, rows)).mask(random.random(rows) < 0.1)
    return frame


def table_of(frame):
    return tables.from_frame(frame, categories={"code": [*CODES, "absent"]}, pad_to=400)


def test_a_logistic_regression_agrees_with_statsmodels():
    fit = formulas.logit("died ~ code + year + income", patients()).fit(disp=False)
    regress = jax.jit(lambda table: tables.logistic_regression(table, "died", ["code", "year", "income"], at_least=9))
    got = regress(table_of(patients())).to_pandas().set_index("term")
    assert list(got.index) == ["(intercept)", "code=gout", "code=absent", "year", "income"]
    np.testing.assert_allclose(got.drop("code=absent"), np.column_stack([fit.params, fit.bse]), rtol=5e-5)
    assert got.loc["code=absent"].isna().all()

    separated = patients().assign(died=lambda frame: (frame["year"] > 2020).astype(int))
    for unfit in (separated, patients().assign(income=lambda frame: frame["year"] * 0.5)):
        assert regress(table_of(unfit)).to_pandas()["coefficient"].isna().all()
    assert regress(table_of(patients()[:12])).to_pandas().empty


def test_a_survival_curve_agrees_with_lifelines():
    known = patients().dropna(subset="days")
    curve = lifelines.KaplanMeierFitter().fit(known["days"], known["died"])
    estimate = jax.jit(lambda table: tables.kaplan_meier(table, "days", "died", range(-1, 45), at_least=20))
    got = estimate(table_of(patients())).to_pandas()
    at_risk = [np.sum(known["days"] >= time) for time in range(-1, 45)]
    assert got["at_risk"].tolist() == [count for count in at_risk if count >= 20]
    np.testing.assert_allclose(got["survival"][1:], curve.survival_function_at_times(got["time"][1:]), rtol=1e-5)
    assert got["survival"][0] == 1


def test_the_hospitals_example_agrees_to_four_digits(tmp_path):
    example = [sys.executable, ROOT / "examples/hospitals.py", "--patients", "400"]
    done = subprocess.run(example, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "porphyria" not in done.stdout and "warning" not in done.stdout
    assert (tmp_path / "survival.png").read_bytes().startswith(b"\x89PNG")


def test_a_step_of_the_dp_sgd_example_bounds_each_row_and_adds_noise(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import dp_sgd

    gradients = np.float32(np.random.default_rng(0).normal(size=(3, 50)) * [[0.01], [1], [1e6]])
    lengths = np.linalg.norm(tallix.jit(jax.vmap(dp_sgd.bounded), compare=False)(gradients), axis=1)
    assert np.all(lengths <= dp_sgd.STEPS_IN_A_GRADIENT) and lengths[1] > 0.95 * dp_sgd.STEPS_IN_A_GRADIENT

    # These pixels are scaled to zero, so that the step is all noise.
    batch = np.full((2, 30), 0.3 * dp_sgd.BRIGHTEST, np.float32), np.int32([1, 2])
    weights, _ = tallix.jit(dp_sgd.step, compare=False)(np.zeros((30, 10), np.float32), batch)
    noise = weights * dp_sgd.STEPS_IN_A_GRADIENT * dp_sgd.BATCH / dp_sgd.LEARNING_RATE
    assert 0.75 < noise.std() / dp_sgd.SIGMA < 1.25


@pytest.mark.parametrize("page", ["tables.md", "noise.md"])
def test_a_pages_example_prints_what_it_shows(page, capsys):
    text = (ROOT / "docs" / page).read_text()
    code, shown = (re.search(f"```{kind}\n(.*?)```", text, re.DOTALL)[1] for kind in ("python", "text"))
    exec(code, {})
    printed = capsys.readouterr().out
    if page == "noise.md":
        printed, shown = (re.sub(r"-?[\d.]+", "N", output).split() for output in (printed, shown))
    assert printed == shown
