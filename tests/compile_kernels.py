"""Fill numba's cache once, or each test process would compile the same kernels for itself."""

from support import LEARNERS, base_data

import nearfar as nf

if __name__ == "__main__":
    for method in LEARNERS.values():
        method().fit(*base_data())
    nf.NeighborRegressor().fit(*base_data())
    X, _ = base_data(40)
    nf.QueryAdapter().fit(X, X, [(row, row) for row in range(40)])
    for method in nf.LLML, nf.NCA:  # more rows take the float32 kernels
        method().fit(*base_data(1100))
