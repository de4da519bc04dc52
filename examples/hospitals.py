"""Two hospitals and an insurer link their records under a plan. An analyst gets costs by diagnosis, a logistic
regression and a survival curve, and nobody sees a record.

The records are made up by this script. It checks each result against pandas, statsmodels and lifelines.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import lifelines
import numpy as np
import pandas as pd
import statsmodels.formula.api as formulas
from matplotlib.figure import Figure

import tallix
from tallix import tables
from trial import print_costs, trial_cluster

DIAGNOSES = ["asthma", "diabetes", "heart failure", "porphyria"]
# The southern hospital has numbers for them.
SOUTHERN_CODES = {1: "heart failure", 2: "porphyria", 3: "asthma", 4: "diabetes"}
DAYS = range(0, 731, 30)
SMALLEST_GROUP = 10
# Four digits.
TOLERANCE = 5e-5


def study(north: tables.Table, south: tables.Table, claims: tables.Table) -> dict[str, tables.Table]:
    linked = tables.concat([north, south]).join(claims, on="patient")
    adults = linked.filter(linked["age"] >= 18)
    adults = adults.assign(days=adults["last_seen"] - adults["admitted"])
    return {
        "costs": adults.group_by("diagnosis").agg(
            patients="count", mean=("cost", "mean"), spread=("cost", "std"), at_least=SMALLEST_GROUP
        ),
        "risk": tables.logistic_regression(adults, "died", ["age", "smoker", "cost"], at_least=SMALLEST_GROUP),
        "survival": tables.kaplan_meier(adults, "days", "died", DAYS, at_least=SMALLEST_GROUP),
    }


def write_records(folder: Path, count: int) -> None:
    """Each owner's file. Some cells are missing, and some patients have another insurer."""
    random = np.random.default_rng(0)
    age = random.integers(5, 95, count)
    smoker = random.random(count) < 0.3
    diagnosis = random.choice(DIAGNOSES, count, p=[0.4, 0.35, 0.248, 0.002])
    cost = random.lognormal(8 + 1.5 * (diagnosis == "heart failure"), 0.8).round(2)
    lifetime = random.exponential(20_000 * np.exp(-0.035 * age - 0.6 * smoker - cost / 50_000))
    followed = random.integers(200, 1000, count)
    admitted = pd.Timestamp("2022-01-01") + pd.to_timedelta(random.integers(0, 365, count), "D")
    people = pd.DataFrame(
        {
            "patient": [f"P{number:07}" for number in random.choice(10**7, count, replace=False)],
            "age": pd.Series(age, dtype="Int64").mask(random.random(count) < 0.02),
            "smoker": smoker,
            "diagnosis": diagnosis,
            "admitted": admitted,
            "cost": pd.Series(cost).mask(random.random(count) < 0.03),
            "last_seen": admitted + pd.to_timedelta(np.ceil(np.minimum(lifetime, followed)), "D"),
            "died": lifetime < followed,
        }
    )
    north = people[: count // 2][["patient", "age", "smoker", "diagnosis", "admitted"]]
    north.to_csv(folder / "north.csv", index=False)
    south = people[count // 2 :][["admitted", "diagnosis", "patient", "smoker", "age"]]
    south = south.assign(diagnosis=south["diagnosis"].map({name: code for code, name in SOUTHERN_CODES.items()}))
    south.to_csv(folder / "south.csv", index=False, sep=";", date_format="%d.%m.%Y")
    claims = people.sample(frac=0.9, random_state=0)[["patient", "cost", "last_seen", "died"]]
    claims.to_parquet(folder / "claims.parquet", index=False)


def run_privately(folder: Path, capacity: int) -> dict[str, pd.DataFrame]:
    north, south, insurer, analyst = (
        tallix.connect(folder / f"{name}.toml") for name in ("north", "south", "insurer", "analyst")
    )
    # Each owner does this on its own machine.
    cohort = tables.read(folder / "north.csv", ids=["patient"], categories={"diagnosis": DIAGNOSES}, pad_to=capacity)
    north.put("north/cohort", cohort, listed_to=["analyst"])
    cohort = tables.read(
        folder / "south.csv",
        ids=["patient"],
        categories={"diagnosis": SOUTHERN_CODES},
        dates={"admitted": "%d.%m.%Y"},
        pad_to=capacity,
    )
    south.put("south/cohort", cohort, listed_to=["analyst"])
    claims = tables.read(folder / "claims.parquet", ids=["patient"], unique=["patient"], pad_to=2 * capacity)
    insurer.put("insurer/claims", claims, listed_to=["analyst"])

    values = {"north": "north/cohort", "south": "south/cohort", "insurer": "insurer/claims"}
    plan = analyst.propose("study", study, like=[analyst.ref(name, owner=owner) for owner, name in values.items()])
    print(north.review("study"))
    for owner in (north, south, insurer):
        owner.approve(owner.review("study"), runs=1)
    results = plan()
    print_costs([plan.last_report])
    return {name: table.to_pandas() for name, table in results.items()}


def run_in_the_clear(folder: Path) -> dict[str, Any]:
    """What nobody could do in earnest. It gives the numbers of each result."""
    north = pd.read_csv(folder / "north.csv", parse_dates=["admitted"])
    south = pd.read_csv(folder / "south.csv", sep=";", parse_dates=["admitted"], date_format="%d.%m.%Y")
    south["diagnosis"] = south["diagnosis"].map(SOUTHERN_CODES)
    linked = pd.concat([north, south]).merge(pd.read_parquet(folder / "claims.parquet"), on="patient")
    adults = linked[linked["age"] >= 18].astype({"died": int, "smoker": int})

    costs = adults.groupby("diagnosis")["cost"].agg(["size", "mean", "std"])
    fit = formulas.logit("died ~ age + smoker + cost", adults).fit(disp=False)
    days = (adults["last_seen"] - adults["admitted"]).dt.days
    curve = lifelines.KaplanMeierFitter().fit(days, adults["died"])
    at_risk = [np.sum(days >= day) for day in DAYS]
    return {
        "costs": costs[costs["size"] >= SMALLEST_GROUP],
        "risk": np.column_stack([fit.params, fit.bse]),
        "survival": np.column_stack([at_risk, curve.survival_function_at_times(list(DAYS))]),
    }


def draw(survival: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(6, 3), layout="tight")
    axes = figure.subplots()
    axes.step(survival["time"], survival["survival"], where="post")
    axes.set(xlabel="days since admission", ylabel="surviving", ylim=(0.6, 1.01))
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=3_000)
    parser.add_argument("--picture", type=Path, default=Path("survival.png"))
    options = parser.parse_args()

    with trial_cluster(*(f"--client={name}" for name in ("north", "south", "insurer", "analyst"))) as folder:
        write_records(folder, options.patients)
        private = run_privately(folder, capacity=options.patients * 2 // 3)
        clear = run_in_the_clear(folder)

    gaps = []
    for name, frame in private.items():
        gaps.append(np.max(np.abs(frame.iloc[:, 1:].to_numpy(float) / np.asarray(clear[name]) - 1)))
        print(f"\n{frame.head().to_string(index=False)}\nlargest relative difference from the clear: {gaps[-1]:.0e}")
    draw(private["survival"], options.picture)
    print(f"\nthe curve is in {options.picture}")
    sys.exit(int(not np.max(gaps) < TOLERANCE))


if __name__ == "__main__":
    main()
