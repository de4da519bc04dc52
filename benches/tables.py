"""A study on two linked tables, beside a sort of their keys: python benches/tables.py [ROWS OF EACH]

The time is `execute` of the best of three runs. The package must have been built in release mode, as pip builds it.
"""

from __future__ import annotations

import resource
import sys
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

import tallix
from tallix import tables

DIAGNOSES = [f"D{number}" for number in range(20)]


def means(cohort: tables.Table, claims: tables.Table) -> tables.Table:
    return cohort.join(claims, on="patient").group_by("diagnosis").agg(patients="count", mean=("cost", "mean"))


def spreads(cohort: tables.Table, claims: tables.Table) -> tables.Table:
    linked = cohort.join(claims, on="patient")
    adults = linked.filter(linked["age"] >= 18)
    return adults.group_by("diagnosis").agg(patients="count", mean=("cost", "mean"), spread=("cost", "std"), at_least=5)


def measure(name: str, function: Callable[..., Any], *arguments: Any) -> None:
    private = tallix.jit(function, compare=False)
    reports: list[Any] = []
    for _ in range(3):
        private(*arguments)
        reports.append(private.last_report)
    best = min(reports, key=lambda report: report["seconds"]["execute"])
    traffic = f"{best['bytes'] / 1e6:6.0f} MB sent {best['rounds']:5} rounds"
    held = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{name:8} {best['seconds']['execute']:6.2f} s {traffic} {held:5.0f} MB held so far", flush=True)


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 100_000
    random = np.random.default_rng(0)
    people = {
        "patient": np.arange(rows),
        "age": random.integers(0, 90, rows),
        "diagnosis": random.choice(DIAGNOSES, rows),
    }
    cohort = tables.from_frame(people, ids="patient", categories={"diagnosis": DIAGNOSES})
    costs = {"patient": random.permutation(rows) + rows // 5, "cost": random.lognormal(9, 1, rows)}
    claims = tables.from_frame(costs, ids="patient")

    measure("sort", jnp.sort, random.integers(0, 2**31, 2 * rows, np.int32))
    measure("means", means, cohort, claims)
    measure("spreads", spreads, cohort, claims)


if __name__ == "__main__":
    main()
