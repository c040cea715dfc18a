"""Whether the paper's threshold c can be trusted on new pairs."""

import numpy as np

from nearfar.base.arrays import Floats
from nearfar.base.warning import ThresholdWarning, warn
from nearfar.fitting import Task
from nearfar.pairwise.listed import squared_distances
from nearfar.supervision import Labels, Pairs
from nearfar.supervision.drawing import ClassSampler

_REMEDY = (
    "Call calibrate_threshold on pairs that the fit has not seen, or use AutoMetric, whose "
    "threshold comes from held-out pairs."
)
_PAIRS_PER_COLUMN, _FEWEST_COLUMNS, _FEW_MATCHES = 5, 20, 0.1


def doubt(task: Task[Labels | Pairs], outputs: Floats, threshold: float) -> str | None:
    """What `predict_pairs` should warn of. Where pairs were overfitted, the fit warns too."""
    given, name = task.supervision, task.plan.name
    if task.n_shards or not len(outputs):
        return None
    if isinstance(given, Labels):
        pairs = ClassSampler(given, np.random.default_rng(0)).pairs(500)
    else:
        pairs = given._where(given.weights > 0)
    rows, places = np.unique(pairs.indices, return_inverse=True)
    mapped = np.ascontiguousarray(task.rows[rows] @ outputs.T)
    same = squared_distances(mapped, places.reshape(-1, 2)) < threshold
    if (found := same[pairs.similar].mean()) < _FEW_MATCHES:
        return (
            f"{name}'s own threshold calls only {found:.0%} of the similar training pairs the "
            f"same. {_REMEDY}"
        )
    width = task.rows.shape[1]
    roomy = width >= _FEWEST_COLUMNS and len(same) < _PAIRS_PER_COLUMN * width
    if isinstance(given, Pairs) and roomy and np.mean(same == pairs.similar) > 0.98:
        message = (
            f"{name} has separated its {len(same):,} training pairs, which is easy with so many "
            f"columns, so its threshold may be far too low for new pairs. {_REMEDY}"
        )
        warn(message, ThresholdWarning)
        return message
    return None
