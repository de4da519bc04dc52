"""A hospital scores its patients with a vendor's LightGBM model, under a plan.

The features are in their own units, and some are missing. The parties learn the number of trees and their depth.
"""

from __future__ import annotations

import argparse
import sys

import lightgbm
import numpy as np
import onnxmltools
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.datasets import load_breast_cancer

import tallix
from trial import print_costs, two_organisations

PATIENTS = 100
MISSING = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a file from LightGBM's save_model, for the same 30 features")
    options = parser.parse_args()
    features, is_benign = load_breast_cancer(return_X_y=True)
    random = np.random.default_rng(0)
    features = np.where(random.random(features.shape) < MISSING, np.nan, features).astype(np.float32)
    theirs, ours = np.split(random.permutation(len(features)), [PATIENTS])
    if options.model:
        booster = lightgbm.Booster(model_file=options.model)
    else:
        training = lightgbm.Dataset(features[ours], 1 - is_benign[ours])
        booster = lightgbm.train({"objective": "binary", "num_leaves": 31, "verbose": -1}, training)
    patients = features[theirs]

    model = onnxmltools.convert_lightgbm(booster, initial_types=[("patients", FloatTensorType([None, 30]))])
    # The limit on leaves was a setting of the training, so showing it says nothing of the data.
    score, weights = tallix.onnx.load(model, most_leaves=booster.params["num_leaves"])
    with two_organisations() as (vendor, hospital):
        plan = vendor.propose("risk", score, like=(vendor.put("trees", weights), patients), runners=["user"])
        vendor.approve(plan.review(), runs=1)
        approved = hospital.plan("risk")
        labels, probabilities = approved(patients)

    risks = np.asarray(booster.predict(patients))
    same = int(np.sum(labels == (risks > 0.5)))
    error = np.abs(probabilities[:, 1] - risks).max()
    print(f"{same} of {PATIENTS} labels are LightGBM's, and the risks are within {error:.0e}")
    print_costs([approved.last_report])
    sys.exit(int(same < PATIENTS))


if __name__ == "__main__":
    main()
