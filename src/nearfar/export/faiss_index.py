"""A metric as the transforms in front of a FAISS index."""

from nearfar.export.inputs import in_float32
from nearfar.metric import Metric


def faiss_index(metric: Metric) -> bytes:
    """An empty, exact `IndexPreTransform`, which maps the rows that it is given or asked about.

    One `LinearTransform` could neither subtract the centre first nor give unit length.
    """
    import faiss

    center, matrix, bias = in_float32(metric, "index the output of nearfar transform instead")
    n_components, n_columns = matrix.shape
    centering = faiss.CenteringTransform(n_columns)
    linear = faiss.LinearTransform(n_columns, n_components, True)
    for values, vector in ((center, centering.mean), (matrix, linear.A), (bias, linear.b)):
        faiss.copy_array_to_vector(values.ravel(), vector)
    centering.is_trained = linear.is_trained = True

    index = faiss.IndexPreTransform(faiss.IndexFlatL2(n_components))
    if metric.normalize:
        index.prepend_transform(faiss.NormalizationTransform(n_components))
    index.prepend_transform(linear)
    index.prepend_transform(centering)
    return bytes(faiss.serialize_index(index))
