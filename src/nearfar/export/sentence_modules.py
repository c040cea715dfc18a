"""A metric as the last modules of a sentence-transformers model."""

from typing import Any

from nearfar.metric import metric_of


def sentence_transformer_modules(metric: Any) -> list[Any]:
    """Modules that make a sentence-transformers model give the metric's vectors.

    They are that library's own, so the saved model loads without nearfar. Append them to the
    model whose ``encode``, with its default options, gave the metric's training rows.

    Parameters
    ----------
    metric : Metric or fitted learner

    Returns
    -------
    list of torch modules
        A ``Dense`` without an activation, and a ``Normalize`` if the metric normalises.

    Examples
    --------
    >>> import nearfar as nf
    >>> modules = nf.sentence_transformer_modules(nf.Metric([[1, 2]]))  # doctest: +SKIP
    >>> model.extend(modules).save("tuned")  # doctest: +SKIP
    """
    metric = metric_of(metric)
    for name in metric.encoding.changed[:1] if metric.encoding else ():
        raise ValueError(
            f"This metric encodes column {name!r}, which a linear module cannot do. Fit it on the "
            "vectors alone, without curves."
        )
    try:
        import torch

        try:
            from sentence_transformers.sentence_transformer import modules as models
        except ImportError:  # their place in older releases, which newer ones warn of
            from sentence_transformers import models
    except ImportError as error:
        raise ImportError(
            "This export needs an extra: in nearfar's folder, "
            "pip install '.[sentence-transformers]'."
        ) from error

    n_components, n_features = metric.components.shape
    dense = models.Dense(
        n_features,
        n_components,
        activation_function=torch.nn.Identity(),  # the default is tanh
        init_weight=torch.tensor(metric.components, dtype=torch.float32),
        init_bias=torch.tensor(-metric.components @ metric.center, dtype=torch.float32),
    )
    return [dense, models.Normalize()] if metric.normalize else [dense]
