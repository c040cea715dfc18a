"""A stored model is the fitted one, names nothing private, and leaks no cell."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from released import pin_fitted
from support import LEARNERS, base_data, stored_text

import nearfar as nf
from nearfar.compat import metric_learn
from nearfar.encoding.ranges import blurred
from nearfar.storage.parts import VERSION, from_data, to_data

pytestmark = pytest.mark.usefixtures("hurried")
X, y = base_data()


def unpickled(model):
    """With the names in nearfar that its pickle has."""
    names = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            names.update([f"{module}.{name}"] * module.startswith("nearfar"))
            return super().find_class(module, name)

    return Watching(io.BytesIO(pickle.dumps(model))).load(), names


def test_every_kind_of_model_is_the_same_when_pickled_or_loaded(tmp_path):
    for name, model in pin_fitted.fitted().items():
        twin, names = unpickled(model)
        assert names == {"nearfar._unpickle"}, name
        twins, expected = [twin], pin_fitted.answers(name, model)
        if hasattr(model, "save"):
            model.save(tmp_path / "model.npz")
            twins.append(nf.load(tmp_path / "model.npz"))
        for twin in twins:
            for key, found in pin_fitted.answers(name, twin).items():
                if found.dtype.kind == "f":  # a sum's last bit can depend on an array's alignment
                    np.testing.assert_allclose(found, expected[key], rtol=1e-12, atol=1e-14)
                else:
                    assert_array_equal(found, expected[key])
            if encoder := getattr(model, "encoder_", None):
                assert twin.encoder_.columns_ == encoder.columns_


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learners_pickle_names_only_the_top_level(name):
    learner = LEARNERS[name]()
    learner.set_params(**{"warm_start": True} if "warm_start" in learner.get_params() else {})
    twin, names = unpickled(learner.fit(X, y))
    assert names == {"nearfar._unpickle"}
    assert_array_equal(twin.transform(X), learner.transform(X))


class Mine(nf.RCA):
    pass


def test_other_public_objects_and_a_users_subclass_pickle():
    for each in Mine().fit(X, y), metric_learn.LFDA().fit(X, y), nf.evaluation.ClassKFold(3):
        twin, names = unpickled(each)
        assert (type(twin), names) == (type(each), {"nearfar._unpickle"})


def test_a_pickle_of_a_newer_release_says_so():
    with pytest.raises(ValueError, match="from a newer nearfar"):
        nf.RCA().__setstate__((VERSION + 1, {}))


def test_a_loaded_predictor_refuses_what_the_fitted_one_does(tmp_path):
    rows = np.c_[X, np.ones(120)]
    nf.NeighborRegressor().fit(rows, y).save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="X has 5 features, but NeighborRegressor is expecting 6"):
        nf.load(tmp_path / "model.npz").predict(rows[:, 1:])


@given(
    st.recursive(
        st.integers() | st.sampled_from(["kind", "dict", None]),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["kind", "items"]), inner),
        max_leaves=6,
    )
)
def test_a_users_data_is_never_taken_for_a_part(value):
    assert from_data(to_data(value)) == value


@pytest.mark.parametrize("learner", [nf.RCA(), nf.TableMetric()], ids=repr)
def test_a_metric_holds_no_cell_of_fewer_than_three_rows(learner, rng, tmp_path):
    town = ["Lonely", "Paired", "Paired", *rng.choice(["North", "South"], 116)]
    frame = pd.DataFrame({"town": town, "pay": rng.lognormal(10, 1, 119)})
    for rows in frame, frame[["pay"]]:
        text = stored_text(learner.fit(rows, y[:119]).metric_, tmp_path)
        assert not [cell for cell in ["lonely", "paired", *frame.pay] if str(cell) in text]
        assert ("north" in text) == ("town" in rows)


def test_no_file_holds_a_row_of_weight_zero(tmp_path):
    frame = pd.DataFrame({"town": np.repeat(["North", "South", "Secret"], 40), "a": X[:, 0]})
    text = stored_text(nf.NeighborRegressor().fit(frame, y, frame.town != "Secret"), tmp_path)
    assert not [cell for cell in ["ecret", *frame.a[80:]] if str(cell) in text]


@given(st.lists(st.integers(0, 12), min_size=3, max_size=30))
def test_blurring_keeps_the_order_and_the_common_values(values):
    ordered, found = np.sort(values), blurred(np.array(values, float), 3)
    common = np.bincount(ordered)[ordered] >= 3
    assert_array_equal(found[common], ordered[common])
    assert (np.diff(found) >= -1e-12).all()


@pytest.mark.parametrize(("trees", "time"), [(False, None), (False, "week"), ("auto", "auto")])
def test_a_loaded_predictor_refits_with_its_trees_and_time(trees, time, rng, tmp_path):
    frame = pd.DataFrame({"week": rng.uniform(0, 50, 120), "x": rng.normal(size=120)})
    steps = 1.0 * (frame["x"] > 0)
    model = nf.NeighborRegressor(metric=nf.Covariance(), trees=trees, time=time).fit(frame, steps)
    model.save(tmp_path / "model.npz")
    loaded = nf.load(tmp_path / "model.npz")
    assert (loaded.trees, loaded.time) == (trees, time)
    refitted = loaded.fit(frame, steps)._fitted
    assert (refitted.trees is None) == (trees is False)
    assert (refitted.tuning.trend is None) == (time != "week")
