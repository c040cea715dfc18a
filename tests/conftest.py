import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import LEARNERS

from nearfar.learners.auto import selection
from nearfar.learners.auto.candidates import candidates
from nearfar.learners.tablemetric.training import Trainer
from nearfar.trees.boosting import Recipe

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture
def hurried(monkeypatch):
    """For tests of an interface, not of accuracy: fewer candidates, training steps and trees."""
    monkeypatch.setattr(selection, "candidates", lambda *given: candidates(*given)[::4])
    monkeypatch.setattr(Trainer, "usual_steps", lambda self, n_rows: 12)
    usual = Recipe.usual
    monkeypatch.setattr(
        Recipe, "usual", lambda *given: usual(*given)._replace(rate=0.4, most_trees=20)
    )


@pytest.fixture(params=LEARNERS)
def learner(request):
    """Each exported learner, at its defaults."""
    if "data_folder" not in request.fixturenames:
        request.getfixturevalue("hurried")
    return LEARNERS[request.param]()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    if "NEARFAR_DATA" not in os.environ:
        pytest.skip("NEARFAR_DATA does not name a folder of data sets")
    return Path(os.environ["NEARFAR_DATA"])
