"""Every learner, score and plot takes a real frame, and says what is wrong with an untidy one."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_circles
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import (
    SIZES,
    assert_same_distances,
    base_data,
    constraints_for,
    mixed,
    require_linear,
    require_parameter,
)

import nearfar as nf
from nearfar import evaluation
from nearfar.cli import main
from nearfar.tables.options import FileOptions
from nearfar.tables.training_file import read_table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
X, y = base_data()


def in_polars(frame):
    plain = frame.astype({"code": str, "size": str}).to_dict("list")
    plain["colour"] = [None if pd.isna(cell) else cell for cell in plain["colour"]]
    plain["vector"] = [list(cell) for cell in plain["vector"]]
    return pl.DataFrame(plain).cast({"code": pl.Categorical, "size": pl.Enum(SIZES)})


FRAME, FRESH = mixed()[0], mixed(300, seed=1)[0]


@parametrize_with_checks([nf.Encoder(), nf.Encoder(curves=True)])
@pytest.mark.filterwarnings("ignore::nearfar.base.warning.DataWarning")
def test_the_encoder_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("frame", [FRAME, in_polars(FRAME)], ids=["pandas", "polars"])
def test_each_kind_of_column_becomes_the_numbers_that_it_should(frame):
    encoder = nf.Encoder().fit(frame)
    colour, codes = FRAME.colour.str.lower(), FRAME.code.astype(int)
    expected = [FRAME.signal, FRAME.gappy.astype(float).fillna(FRAME.gappy.median())]
    expected += [colour == "blue", colour == "red", ~FRAME.flag, FRAME.flag]
    expected += [codes == 10, codes == 20, codes == 99, FRAME["size"].cat.codes]
    days = np.array([(day - date(1970, 1, 1)).days for day in FRAME.day])
    expected += [days, 0.7 * 2.9 * np.eye(7)[days % 7], np.stack(FRAME.vector)]
    np.testing.assert_allclose(encoder.transform(frame), np.column_stack(expected))
    assert list(encoder.columns_) == list(FRAME)
    assert encoder.columns_["id"].startswith("left out: a row counter")
    assert encoder.columns_["vector"] == "vectors of 3 numbers"


def test_a_learner_takes_a_frame_and_its_metric_keeps_the_encoding(learner, tmp_path):
    mapped = learner.fit(FRAME, y).transform(FRESH)
    assert list(learner.feature_names_in_) == list(learner.encoder_.columns_) == list(FRAME)
    if learner.__sklearn_tags__().target_tags.required and learner.scale != "global":
        assert (
            evaluation.knn_accuracy(mapped, np.arange(300) % 3, learner.transform(FRAME), y) > 0.8
        )
    learner.metric_.save(tmp_path / "model.npz")
    for model in nf.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(learner)):
        for rows in FRESH[FRESH.columns[::-1]], in_polars(FRESH):
            np.testing.assert_allclose(model.transform(rows), mapped, atol=1e-9)


def test_constraints_and_curves(learner):
    learner.set_params(encoder=nf.Encoder(curves=True, ignore=[1, 2]))
    learner.fit(X[:, :3], constraints=constraints_for(learner, y))
    assert learner.components_.shape[1] == 17
    assert np.isfinite(learner.transform(X[:, :3])).all()


def test_a_stream_keeps_its_first_encoding():
    learner = nf.LLML().partial_fit(FRAME[:60], y[:60])
    first = learner.metric_.encoding
    assert learner.partial_fit(FRAME[60:], y[60:]).metric_.encoding == first
    assert learner.problem_.startswith("all 120 rows")


@pytest.mark.parametrize("options", [[], ["--curves"]])
def test_parquet_with_declared_types_gives_the_metric_of_the_frame(options, tmp_path):
    learner = nf.LLML(encoder=nf.Encoder(curves=bool(options))).fit(FRAME, y)
    FRAME.assign(y=y).to_parquet(tmp_path / "a.parquet")
    in_polars(FRAME).with_columns(y=y).write_parquet(tmp_path / "b.parquet")
    for name in "a.parquet", "b.parquet":
        data, model, out = (str(tmp_path / each) for each in (name, "model.npz", "out.npy"))
        assert main(["fit", data, "--label", "y", "--method", "llml", "-o", model, *options]) == 0
        assert_same_distances(nf.load(model).transform(FRESH), learner.transform(FRESH), 1e-9)
        learner.metric_.save(model)
        assert main(["transform", model, data, "-o", out]) == 0
        np.testing.assert_allclose(np.load(out), learner.transform(FRAME), atol=1e-9)


def test_vectors_bfloat16_and_nullable_numbers_are_read(learner):
    require_linear(learner)
    tensor = torch.tensor(X).to(torch.bfloat16)
    rows = tensor.double().numpy()
    expected = learner.fit_transform(rows, y)
    for given in tensor, pd.Series(list(rows)), pd.DataFrame(rows).convert_dtypes():
        np.testing.assert_allclose(learner.fit(given, y).metric_.transform(given), expected)
    column = pd.DataFrame({"v": list(rows)})
    np.testing.assert_allclose(learner.fit_transform(column, y), expected)
    gap = pd.DataFrame(rows).convert_dtypes()
    gap.iloc[4, 2] = pd.NA
    for model in learner.fit(rows, y), learner.metric_:
        with pytest.raises(ValueError, match="column 2, first in row 4"):
            model.transform(gap)


def test_each_source_column_starts_with_the_same_weight(rng):
    frame = pd.DataFrame({"x": rng.normal(size=400), "c": rng.choice(list("abcdefghij"), 400)})
    learner = nf.AutoMetric().fit(frame, rng.integers(2, size=400))
    assert learner.choice_.startswith("plain")
    shares = evaluation.column_importance(learner, frame.assign(unused=1))
    np.testing.assert_allclose(shares, [0.5, 0.5, 0])


def test_ten_thousand_postcodes_take_few_outputs_and_stay_apart(rng):
    codes = np.r_[np.arange(10_000), rng.zipf(1.3, 20_000) % 10_000]
    frame = pd.DataFrame({"postcode": [f"N{code}" for code in codes], "x": rng.normal(size=30_000)})
    learner = nf.RCA().fit(frame, codes == 1)
    assert learner.components_.shape[1] == 1 + 16 + 8 + 2  # the commonest; a code; mean and count
    assert learner.encoder_.columns_["postcode"] == "10,000 categories"
    rare, new = learner.transform(pd.DataFrame({"postcode": ["N9999", "Z1"], "x": 0.0}))
    assert not np.allclose(rare, new)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"colour": "green"}, r"did not see.*colour \(300 cells"),
        ({"size": "huge"}, "did not see.*size"),
        ({"signal": FRESH.signal * 1.8 + 32}, "far outside.*'signal'"),
        (
            {"signal": FRESH.signal.where(FRESH.index != 7, -999)},
            r"'signal' \(1 cell, such as -999",
        ),
    ],
)
def test_new_rows_unlike_the_training_rows_get_one_warning(change, words, tmp_path):
    nf.RCA().fit(FRAME, y).metric_.save(tmp_path / "model.npz")
    with pytest.warns(UserWarning, match=words) as caught:
        nf.load(tmp_path / "model.npz").distance(FRESH.assign(**change), FRESH)
    assert [each.filename for each in caught] == [__file__]


def test_swapped_columns_of_an_array_get_a_warning(learner, tmp_path):
    rows = X * [1, 1, 1, 1, 100]
    learner.fit(rows, y).metric_.save(tmp_path / "model.npz")
    if learner.scale != "global":
        with pytest.warns(UserWarning, match="far outside.*column 0"):
            nf.load(tmp_path / "model.npz").transform(rows[:, ::-1])


@pytest.mark.parametrize("with_text", [False, True])
def test_a_wild_cell_is_named_with_its_remedy(learner, with_text):
    require_linear(learner)
    frame = (FRAME if with_text else FRAME[["signal"]].assign(noise=X[:, 1])).copy()
    frame.loc[17, "signal"] = 999
    with pytest.warns(UserWarning, match=r"Row 17, column 'signal'.*999.*missing=\['999'\]"):
        learner.fit(frame, y)


@pytest.mark.parametrize("encoder", [nf.Encoder(missing=[999]), nf.Encoder(curves=True)])
def test_each_remedy_for_a_wild_cell_works(encoder):
    (rows, labels), (fresh, truth) = base_data(1200), base_data(600, seed=1)
    rows[17, 0] = 999
    learner = nf.LLML(encoder=encoder).fit(rows, labels)
    kept = np.arange(1200) != 17
    mapped = learner.transform(fresh), truth, learner.transform(rows[kept]), labels[kept]
    assert evaluation.knn_accuracy(*mapped) > 0.85


def test_a_common_code_for_no_value_is_wild_but_a_filled_in_flag_is_not():
    flags = np.r_[np.ones(3), np.full(20, 0.01), np.zeros(97)]
    nf.Covariance().fit(np.c_[X, flags])
    with pytest.warns(UserWarning, match="Row 0, column 5: -999 is far.*29 other cells"):
        nf.Covariance().fit(np.c_[X, np.where(np.arange(120) % 4, X[::-1, 1], -999)])


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tails_are_ordinary(seed):
    rng = np.random.default_rng(seed)
    columns = rng.lognormal(0, 1.5, 3000), rng.standard_t(3, 3000), rng.pareto(2, 3000)
    rows = np.column_stack([*columns, rng.exponential(50, 3000) * (rng.random(3000) < 0.03)])
    assert np.isfinite(nf.Covariance().fit(rows[:2000]).transform(rows[2000:])).all()


def test_a_rising_number_is_left_out_in_any_order(rng):
    order = np.argsort(y, kind="stable")
    frame = pd.DataFrame({"patient_no": np.cumsum(rng.integers(1, 9, 120)), "x": X[order, 0]})
    assert "ID" in nf.Encoder().fit(frame).columns_["patient_no"]
    assert "ID" in nf.Encoder().fit(frame.sample(frac=1, random_state=0)).columns_["patient_no"]
    assert nf.RCA().fit(frame, y[order]).components_.shape[1] == 1


def test_whole_number_prices_are_not_silently_classes(learner):
    require_parameter(learner, "unlabeled")
    prices = np.r_[(1000 * X[:116, 0]).astype(int), (1000 * X[:4, 0]).astype(int)]
    with pytest.warns(UserWarning, match="each is taken as a class"):
        learner.fit(X, prices)


def test_target_settles_what_y_is():
    prices = (1000 * X[:, 0]).astype(int)
    assert nf.AutoMetric(target="continuous").fit(X, prices).scoring_ == "knn_r2"
    assert nf.AutoMetric(target="classes").fit(X, y + 0.5).scoring_ == "precision_at_k"
    assert evaluation.compare([], X, prices, target="continuous").scoring == "knn_r2"
    with pytest.raises(ValueError, match="knn_r2 needs a continuous target"):
        nf.AutoMetric(target="classes", scoring="knn_r2").fit(X, y)


@pytest.mark.parametrize("method", [nf.LLML, nf.SHLML, nf.LRMLMR])
def test_curves_separate_rings_with_a_certificate(method):
    rows, rings = make_circles(600, noise=0.08, factor=0.5, random_state=0)
    learner = method(encoder=nf.Encoder(curves=True)).fit(rows[:300], rings[:300])
    assert learner.duality_gap_ <= 1e-3 * learner.objective_ + 1e-7
    # LRMLMR's triplets ask only that near neighbours agree.
    score = evaluation.precision_at_1 if method is nf.LRMLMR else evaluation.map_at_r
    assert score(learner.transform(rows[300:]), rings[300:]) > 0.9


def test_curves_follow_their_formula(rng):
    values = rng.lognormal(size=161)
    frame = pd.DataFrame({"x": np.r_[values, np.nan]})
    found, knots = nf.Encoder(curves=True).fit_transform(frame), np.sort(values)[::10]
    filled = np.r_[values, knots[8]]
    scaled = (filled - knots[8]) / (knots[12] - knots[4]) * 1.35
    ramps = [np.interp(filled, knots[n : n + 2], [0, 0.5]) for n in range(16)]
    expected = [scaled / np.sqrt(1 + scaled**2 / 9), *ramps, frame.x.isna()]
    np.testing.assert_allclose(found, np.column_stack(expected), atol=1e-12)


@pytest.mark.parametrize("frame", [FRAME, in_polars(FRAME)], ids=["pandas", "polars"])
def test_compare_scores_and_plots_take_a_frame(frame):
    learners = {
        "bare": nf.LLML(),
        "blind": nf.LLML(encoder=nf.Encoder(ignore=["signal", "size"])),
        "pipeline": make_pipeline(nf.Encoder(), nf.LLML()),
        "chosen": make_pipeline(make_column_transformer(("passthrough", ["signal"])), nf.RCA()),
        "foreign": PCA(3),
    }
    scores = {
        name: row["score"] for name, row in evaluation.compare(learners, frame, y).results.items()
    }
    assert min(scores["bare"], scores["pipeline"], scores["chosen"]) > 0.8 > 0.5 > scores["blind"]
    assert 0.6 < evaluation.knn_accuracy(frame[:60], y[:60], frame[60:], y[60:]) < 1
    learner = nf.RCA().fit(frame, y)
    for model in None, learner:
        for plot in nf.plot.projection, nf.plot.score_by_dimension, nf.plot.pair_distances:
            assert plot(model, frame, y, ax=Figure().add_subplot()).has_data()
    ax = nf.plot.column_importance(learner, frame, ax=Figure().add_subplot())
    assert {label.get_text() for label in ax.get_yticklabels()} == set(FRAME)
    assert evaluation.rank_path(nf.LRMLMR(), frame, y, rank_penalties=[9]).accuracies[0] > 0.8


def test_each_fold_learns_its_own_encoding():
    fills = []

    class Watched(nf.RCA):
        def _learn(self, task, previous):
            fills.append(task.described["encoding"].columns[0].fill)
            return super()._learn(task, previous)

    folds = KFold(3)
    evaluation.compare([Watched()], FRAME, y, cv=folds)
    # The median, with each cell taken as the mean of it and its two neighbours.
    blurred = (
        FRAME.signal[rows].dropna().sort_values().rolling(3).mean()
        for rows, _ in folds.split(FRAME)
    )
    assert fills == pytest.approx([each.median() for each in blurred])


@pytest.mark.parametrize(
    "name", ["ames", "attrition", "bikeshare", "cells", "churn", "credit", "hpc"]
)
def test_python_and_the_command_agree_on_real_tables(name, data_folder):
    path = data_folder / "tables" / f"{name}.csv.gz"
    table = read_table(path, FileOptions()).table
    expected = nf.Covariance().fit(table).transform(table[:300])
    for frame in (
        pd.read_csv(path, keep_default_na=False, na_values=[""]).iloc[:, :-1],
        pl.read_csv(path, infer_schema_length=None)[:, :-1],
    ):
        assert_same_distances(nf.Covariance().fit(frame).transform(frame[:300]), expected, 1e-6)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_new_rows_may_all_lack_their_vector(make):
    encoder = nf.Encoder().fit(make({"v": [[1.0, 5.0], [2.0, 7.0], [4.0, 6.0]]}))
    np.testing.assert_array_equal(encoder.transform(make({"v": [None]})), [[2, 6]])
    with pytest.raises(ValueError, match="1 value a row"):
        encoder.transform(make({"v": [3.0]}))


def test_bins_are_levels_that_a_csv_can_name():
    frame = pd.DataFrame({"age": pd.cut([70, 5, 30, 8], [0, 9, 65, 100])})
    encoder = nf.Encoder().fit(frame)
    for rows in frame, frame.astype(str):
        np.testing.assert_array_equal(encoder.transform(rows)[:, 0], [2, 0, 1, 0])


def test_polars_objects_are_read_by_value():
    frame = pl.DataFrame({"n": pl.Series([1.5, "4", None, 2], dtype=pl.Object)})
    np.testing.assert_array_equal(nf.Encoder().fit_transform(frame)[:, 0], [1.5, 4, 2, 2])
