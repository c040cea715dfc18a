import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

import nearfar as nf
from nearfar.base.resources import start_workers


def run(code, **environment):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)


def test_deployment_needs_neither_scikit_learn_nor_numba():
    run(
        "import sys, nearfar; nearfar.Metric([[1.0]]).transform([[2]]);"
        "assert not {'sklearn', 'numba'} & set(sys.modules)"
    )


def test_kernels_work_with_nowhere_to_cache_them():
    # This locator serves notebooks alone, so numba finds no folder, as in a read-only install.
    run(
        "import numpy as np; from nearfar.pairwise.listed import squared_distances as f;"
        "assert f(np.eye(2), np.array([[0, 1]]))[0] == 2",
        NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator",
    )


def test_every_public_name_has_an_example():
    for name in nf.__all__:
        assert ">>>" in getattr(nf, name).__doc__, name


def test_the_last_of_two_overlapping_fits_restores_blas():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before, first, second = threads(), start_workers(1), start_workers(1)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert 1 in threads()
        other.submit(second.__exit__, None, None, None).result()
    assert threads() == before


@pytest.mark.parametrize(
    ("cause", "expected"), [(KeyboardInterrupt(), KeyboardInterrupt), (None, SystemError)]
)
def test_an_interrupt_inside_a_kernel_is_still_an_interrupt(cause, expected):
    with pytest.raises(expected), start_workers(2):
        raise SystemError("returned a result with an exception set") from cause
