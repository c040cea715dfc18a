import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support import LEARNERS

from nearfar.learners.auto import selection
from nearfar.learners.auto.candidates import candidates

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(params=LEARNERS)
def learner(request, monkeypatch):
    """Each exported learner, at its defaults."""
    if request.param == "AutoMetric" and "NEARFAR_DATA" not in os.environ:
        # Each candidate takes these tests itself, so the quick run gives the search only a few.
        monkeypatch.setattr(selection, "candidates", lambda *given: candidates(*given)[::4])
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
