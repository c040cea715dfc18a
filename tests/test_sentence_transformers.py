"""A real model with a metric's modules gives the metric's vectors."""

import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nearfar as nf

TEXTS = ["Where is my card?", "The transfer failed.", "How do I change my PIN?", ""]


@pytest.fixture(scope="module")
def base():
    library = pytest.importorskip("sentence_transformers")
    try:
        return library.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    except OSError as error:
        pytest.skip(f"The model cannot be had: {error}")


@pytest.mark.parametrize("normalize", [False, True])
def test_the_model_gives_the_metrics_vectors(base, normalize, rng, tmp_path):
    X = base.encode(TEXTS)
    metric = nf.Metric(rng.normal(size=(16, 384)), center=X.mean(axis=0), normalize=normalize)
    model = type(base)(modules=list(base), device="cpu")
    model.extend(nf.sentence_transformer_modules(metric))
    model.save(str(tmp_path), create_model_card=False)
    for each in model, type(base)(str(tmp_path), device="cpu"):
        assert_allclose(each.encode(TEXTS), metric.transform(X), rtol=0, atol=1e-5)


def test_a_metric_of_categories_is_refused(rng):
    frame = pd.DataFrame({"size": rng.normal(size=40), "colour": ["red", "blue"] * 20})
    with pytest.raises(ValueError, match="encodes column 'colour'"):
        nf.sentence_transformer_modules(nf.Covariance().fit(frame))


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match=r"\[sentence-transformers\]"):
        nf.sentence_transformer_modules(nf.Metric(np.eye(2)))
