"""Fill numba's cache once, or each test process would compile the same kernels for itself."""

import numpy as np
from people import with_duplicates
from support import LEARNERS, base_data

import nearfar as nf
from nearfar.base.resources import SERIAL
from nearfar.trees.boosting import Recipe, bin_edges, binned, grow

if __name__ == "__main__":
    for method in LEARNERS.values():
        method().fit(*base_data())
    X, y = base_data()
    nf.NeighborRegressor().fit(X, y)
    # A predictor may drop its trees, and then does not ask them.
    edges = bin_edges(X, 8)
    recipe, folds = Recipe.usual(len(X), True), np.arange(len(X)) % 2
    grow(binned(X, edges), edges, y, np.ones(len(X)), folds, recipe, 0, SERIAL)[0](X)
    X, _ = base_data(40)
    nf.QueryAdapter().fit(X, X, [(row, row) for row in range(40)])
    for method in nf.LLML, nf.NCA:  # more rows take the float32 kernels
        method().fit(*base_data(1100))
    table, _ = with_duplicates(100)
    nf.Matcher().fit(table).match(table)
    nf.Matcher().fit(table, other=table).teach([[0, 1]], [False])
