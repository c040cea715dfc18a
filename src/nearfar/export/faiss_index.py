"""A metric as the transforms in front of a FAISS index."""

import numpy as np

from nearfar.export.inputs import in_float32
from nearfar.metric import Metric

_WIDEST_CENTERED = 1024


def faiss_index(metric: Metric) -> bytes:
    """An empty, exact `IndexPreTransform`, which maps the rows that it is given or asked about.

    FAISS clones only linear transforms, so the centre is subtracted by one with an identity
    matrix. Where that would be large, the centre goes into the bias, which rounds about as much as
    float32 rows do. Unit length has no such form: an index that normalises cannot be cloned.
    """
    import faiss

    center, matrix, bias = in_float32(metric, "index the output of nearfar transform instead")
    n_components, n_columns = matrix.shape
    if n_columns <= _WIDEST_CENTERED:
        steps = [(np.eye(n_columns), -center), (matrix, bias)]
    else:
        steps = [(matrix, -metric.components @ metric.center)]

    index = faiss.IndexPreTransform(faiss.IndexFlatL2(n_components))
    if metric.normalize:
        index.prepend_transform(faiss.NormalizationTransform(n_components))
    for weights, shift in reversed(steps):
        linear = faiss.LinearTransform(n_columns, len(weights), True)
        for values, vector in ((weights, linear.A), (shift, linear.b)):
            faiss.copy_array_to_vector(values.astype(np.float32).ravel(), vector)
        linear.is_trained = True
        index.prepend_transform(linear)
    return bytes(faiss.serialize_index(index))
