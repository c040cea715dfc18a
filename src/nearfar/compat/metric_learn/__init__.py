"""The interface of metric-learn 0.7.0, over nearfar's learners.

Write ``from nearfar.compat import metric_learn`` in place of ``import metric_learn``.
"""

import sys

from nearfar.compat.metric_learn import _closed_form, _comparisons, _neighbors, _pairs
from nearfar.compat.metric_learn._closed_form import LFDA, RCA, Covariance, RCA_Supervised
from nearfar.compat.metric_learn._comparisons import LSML, SCML, LSML_Supervised, SCML_Supervised
from nearfar.compat.metric_learn._neighbors import LMNN, MLKR, NCA
from nearfar.compat.metric_learn._pairs import (
    ITML,
    MMC,
    SDML,
    ITML_Supervised,
    MMC_Supervised,
    SDML_Supervised,
)
from nearfar.compat.metric_learn.constraints import Constraints

__version__ = "0.7.0"  # of the interface
__all__ = [
    "ITML",
    "LFDA",
    "LMNN",
    "LSML",
    "MLKR",
    "MMC",
    "NCA",
    "RCA",
    "SCML",
    "SDML",
    "Constraints",
    "Covariance",
    "ITML_Supervised",
    "LSML_Supervised",
    "MMC_Supervised",
    "RCA_Supervised",
    "SCML_Supervised",
    "SDML_Supervised",
    "__version__",
]

# metric-learn has a module for each method. Here those names lead to the method's family.
_MODULES = {
    **dict.fromkeys(["covariance", "lfda", "rca"], _closed_form),
    **dict.fromkeys(["lsml", "scml"], _comparisons),
    **dict.fromkeys(["lmnn", "mlkr", "nca"], _neighbors),
    **dict.fromkeys(["itml", "mmc", "sdml"], _pairs),
}
globals().update(_MODULES)
sys.modules.update({f"{__name__}.{name}": module for name, module in _MODULES.items()})
