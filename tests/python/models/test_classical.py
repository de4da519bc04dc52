"""scikit-learn, LightGBM and XGBoost, through their converters."""

import lightgbm
import numpy as np
import onnxmltools
import pytest
import skl2onnx
import xgboost
from onnx import helper
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    compose,
    datasets,
    decomposition,
    ensemble,
    feature_selection,
    impute,
    linear_model,
    naive_bayes,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import tallix
from graphs import by_onnxruntime, model_of, on_secrets, program_texts

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# In their own units, from 0.1 to 1,700.
WINES, GRAPES = datasets.load_wine(return_X_y=True)
WINES = WINES.astype(np.float32)
WITH_GAPS = np.where(np.random.default_rng(0).random(WINES.shape) < 0.15, np.nan, WINES)
TARGETS = {"two": np.where(GRAPES == 1, 7, -3), "three": GRAPES, "real": WINES[:, 0] * 1e3 + GRAPES}
SOME = slice(None, None, 4)


def converted(model, x):
    types = [("x", FloatTensorType([None, x.shape[1]]))]
    if isinstance(model, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(model, initial_types=types)
    if isinstance(model, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(model, initial_types=types)
    return skl2onnx.to_onnx(model, x[:1])


def assert_agrees(model, x, tolerance=1e-4, **options):
    results = on_secrets(converted(model, x), x, compare=False, **options)
    if not hasattr(model, "classes_"):
        np.testing.assert_allclose(np.squeeze(results), model.predict(x), tolerance, tolerance)
        return
    labels, scores = results
    np.testing.assert_array_equal(labels, model.predict(x))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(scores, model.predict_proba(x), atol=tolerance)


def scaled(*steps):
    return make_pipeline(preprocessing.StandardScaler(), *steps)


BY_COLUMN = compose.ColumnTransformer(
    [
        ("one-hot", preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False), [4]),
        ("ordinal", preprocessing.OrdinalEncoder(), [4]),
        ("robust", preprocessing.RobustScaler(), [0, 12]),
        ("binary", preprocessing.Binarizer(threshold=2.0), [6]),
    ]
)
PIPELINES = {
    "logistic": (scaled(linear_model.LogisticRegression()), "two"),
    "pca": (
        make_pipeline(preprocessing.MinMaxScaler(), decomposition.PCA(3), linear_model.LogisticRegression()),
        "three",
    ),
    "columns": (make_pipeline(BY_COLUMN, preprocessing.Normalizer(), linear_model.LogisticRegression()), "three"),
    "polynomial": (
        scaled(
            feature_selection.SelectKBest(feature_selection.f_regression, k=3),
            preprocessing.PolynomialFeatures(),
            linear_model.Ridge(),
        ),
        "real",
    ),
    "network": (scaled(neural_network.MLPClassifier([8], random_state=0)), "three"),
    "bayes": (naive_bayes.GaussianNB(), "three"),
    "machine": (scaled(svm.SVC()), "three"),
    "two-class machine": (scaled(svm.SVC(kernel="poly")), "two"),
    "regressing machine": (svm.SVR(), "real"),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_gives_its_own_answers(name):
    model, target = PIPELINES[name]
    assert_agrees(clone(model).fit(WINES, TARGETS[target]), WINES[SOME])


FORESTS = {
    "random forest": lambda is_real: (ensemble.RandomForestRegressor if is_real else ensemble.RandomForestClassifier)(
        7
    ),
    "histograms": lambda is_real: (
        ensemble.HistGradientBoostingRegressor if is_real else ensemble.HistGradientBoostingClassifier
    )(max_iter=5),
    "lightgbm": lambda is_real: (lightgbm.LGBMRegressor if is_real else lightgbm.LGBMClassifier)(
        n_estimators=5, verbose=-1
    ),
    "xgboost": lambda is_real: (xgboost.XGBRegressor if is_real else xgboost.XGBClassifier)(n_estimators=5),
}


def fitted(library, target, x, seed=0):
    y = TARGETS[target]
    # XGBoost wants the classes 0, 1 and so on.
    y = y > 0 if (library, target) == ("xgboost", "two") else y
    return FORESTS[library](target == "real").set_params(random_state=seed).fit(x, y)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("library", FORESTS)
def test_trees_give_their_own_answers_with_missing_values(library, target):
    # skl2onnx leaves out where a random forest sends a missing value.
    x = WINES if library == "random forest" else WITH_GAPS
    assert_agrees(fitted(library, target, x), x[SOME])


@pytest.mark.parametrize("library", FORESTS)
def test_trees_run_in_fixed_point_too(library):
    # With a column of -1, 0 and 1, LightGBM splits at ±1e-35.
    x = np.column_stack([GRAPES - 1, WINES[:, :2]]).astype(np.float32)
    assert_agrees(fitted(library, "three", x), x[SOME], 1e-3, numbers="fixed")


def test_an_imputer_fills_the_gaps():
    model = make_pipeline(impute.SimpleImputer(), scaled(linear_model.LogisticRegression()))
    assert_agrees(model.fit(WITH_GAPS, GRAPES), WITH_GAPS[SOME])


def test_lightgbms_categories_split_as_its_own():
    x = np.column_stack([np.arange(len(WINES)) % 5 + 5 * GRAPES, WINES[:, 1]]).astype(np.float32)
    model = lightgbm.LGBMClassifier(n_estimators=3, min_data_per_group=5, cat_smooth=1, verbose=-1)
    assert_agrees(model.fit(x, (x[:, 0] % 3 == 0).astype(int), categorical_feature=[0]), x[SOME])


def test_features_that_differ_in_their_last_bit_are_told_apart():
    x = (np.float32(1e-7).view(np.int32) + np.arange(16, dtype=np.int32)).view(np.float32)[:, None]
    model = xgboost.XGBRegressor(n_estimators=1, max_depth=8, learning_rate=1, reg_lambda=0).fit(x, np.arange(16.0))
    assert len(set(model.predict(x))) == len(x)
    assert_agrees(model, x)


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize("threshold", [0.5, 0.1, 1e-35, -1e-35, 0.0, np.inf])
def test_each_test_splits_as_in_onnxruntime(mode, threshold):
    stumps = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=2,
        nodes_treeids=[0, 0, 0, 1, 1, 1],
        nodes_nodeids=[0, 1, 2] * 2,
        nodes_modes=[f"BRANCH_{mode}", "LEAF", "LEAF"] * 2,
        nodes_featureids=[0] * 6,
        nodes_values=[threshold, 0, 0] * 2,
        nodes_truenodeids=[1, 0, 0] * 2,
        nodes_falsenodeids=[2, 0, 0] * 2,
        nodes_missing_value_tracks_true=[0, 0, 0, 1, 0, 0],
        target_treeids=[0, 0, 1, 1],
        target_nodeids=[1, 2] * 2,
        target_ids=[0, 0, 1, 1],
        target_weights=[1.0, 2.0] * 2,
    )
    at = np.float32(threshold if np.isfinite(threshold) else 1e30)
    near = [at, np.nextafter(at, np.float32(9)), np.nextafter(at, np.float32(-9))] if at else []
    x = np.array([*near, -1, 0, 1, np.nan], np.float32)[:, None]
    model = model_of([stumps], {"x": x})
    np.testing.assert_array_equal(on_secrets(model, x), by_onnxruntime(model, x=x)[0])


def ml_node(op, outputs=("y",), **attributes):
    return helper.make_node(op, ["x"], outputs, domain="ai.onnx.ml", **attributes)


@pytest.mark.parametrize(
    "node",
    [
        ml_node("Normalizer", norm="L1"),
        ml_node("Normalizer", norm="MAX"),
        ml_node("Imputer", imputed_value_floats=[9.0], replaced_value_float=3.0),
        ml_node("LabelEncoder", keys_floats=[3.0, 0.0], values_int64s=[7, -2], default_int64=9),
        ml_node("FeatureVectorizer", inputdimensions=[3]),
        ml_node("LinearRegressor", coefficients=[1.0, 2, 3, 4], targets=2),
        ml_node("SVMRegressor", coefficients=[1.0, 2], rho=[0.5], kernel_params=[0.0, 0, 0]),
        ml_node(
            "LinearClassifier",
            ["label", "y"],
            coefficients=[1.0, -1],
            intercepts=[0.5],
            classlabels_ints=[0, 1],
            post_transform="LOGISTIC",
        ),
    ],
    ids=lambda node: node.op_type,
)
def test_forms_that_the_converters_rarely_write(node):
    x = np.array([[3, 4], [0, 0], [5, 1]], np.float32)
    model = model_of([node], {"x": x})
    np.testing.assert_allclose(on_secrets(model, x), by_onnxruntime(model, x=x)[0], 1e-5)


@pytest.mark.parametrize(
    "model", [tree.DecisionTreeClassifier(), scaled(neural_network.MLPClassifier([8], random_state=0))]
)
def test_a_label_that_is_text_comes_out_as_its_position(model):
    model.fit(WINES, np.array(["nebbiolo", "barbera", "grignolino"])[GRAPES])
    labels, _ = on_secrets(converted(model, WINES), WINES[SOME])
    np.testing.assert_array_equal(model.classes_[np.asarray(labels)], model.predict(WINES[SOME]))


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(
            impute.SimpleImputer(), scaled(feature_selection.SelectKBest(k=4), linear_model.LogisticRegression())
        ),
        ensemble.RandomForestClassifier(5, max_depth=3),
        ensemble.GradientBoostingClassifier(n_estimators=3, max_depth=2),
        lightgbm.LGBMClassifier(n_estimators=3, max_depth=3, min_child_samples=2, verbose=-1),
        xgboost.XGBClassifier(n_estimators=3, max_depth=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_two_models_of_one_shape_give_one_program(model):
    random = np.random.default_rng(0)
    data = [(WINES, GRAPES == 1), (random.normal(size=WINES.shape).astype(np.float32), random.random(len(WINES)) < 0.3)]
    loaded = [tallix.onnx.load(converted(clone(model).fit(x, y.astype(int)), x)) for x, y in data]
    one, other = program_texts(loaded, WINES)
    assert one == other


BEST = feature_selection.SelectKBest(feature_selection.f_regression, k=1)


@pytest.mark.parametrize(
    "model",
    [
        compose.ColumnTransformer([("best", BEST, [0, 1, 2, 3]), ("scaled", scaled(), [1])]),
        make_pipeline(BEST, preprocessing.PolynomialFeatures()),
    ],
)
def test_a_selected_column_does_not_show_by_equalling_another_constant(model):
    fits = [clone(model).fit(WINES, WINES[:, column] + 0.01 * GRAPES) for column in (1, 2)]
    one, other = program_texts([tallix.onnx.load(converted(fit, WINES)) for fit in fits], WINES)
    assert one == other


def test_deep_trees_are_padded_to_a_stated_number_of_leaves():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 3)).astype(np.float32)
    forest = ensemble.RandomForestRegressor(3, random_state=0).fit(x, np.exp(3 * x[:, 0]))
    assert max(tree.get_depth() for tree in forest) > 16
    model = converted(forest, x)
    with pytest.raises(tallix.ProgramError, match="more than the 64 leaves .* most_leaves=256"):
        tallix.onnx.load(model, most_leaves=64)
    function, weights = tallix.onnx.load(model, most_leaves=256)
    np.testing.assert_allclose(tallix.jit(function)(weights, x[:5]).ravel(), forest.predict(x[:5]), 1e-5)


def test_a_tree_with_a_cycle_or_a_stray_child_is_refused():
    model = converted(tree.DecisionTreeRegressor(max_depth=2).fit(WINES, GRAPES), WINES)
    (children,) = [attribute for attribute in model.graph.node[0].attribute if attribute.name == "nodes_truenodeids"]
    for child, cause in [(0, "levels deep"), (99, "do not fit together")]:
        children.ints[0] = child
        with pytest.raises(tallix.ProgramError, match=cause):
            tallix.onnx.load(model)


def test_a_hospital_runs_a_vendors_trees_under_a_plan(owner, user):
    model = fitted("lightgbm", "two", WITH_GAPS)
    function, weights = tallix.onnx.load(converted(model, WINES))
    patients = WITH_GAPS[SOME]
    owner.put("trees", weights)
    # A reference that is made anew still asks for floats.
    plan = owner.propose("risk", function, like=(owner.ref("trees"), patients), runners=["user"])
    owner.approve(plan.review())
    labels, _ = user.plan("risk")(patients)
    np.testing.assert_array_equal(labels, model.predict(patients))
