"""Learn a distance: similar things near, different things far."""

from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from nearfar.storage.old_names import keep_old_paths

if TYPE_CHECKING:
    from nearfar.adapter.estimator import QueryAdapter
    from nearfar.codes.quantizer import Quantizer
    from nearfar.encoding.encoder import Encoder
    from nearfar.export.sentence_modules import sentence_transformer_modules
    from nearfar.learners.auto import AutoMetric
    from nearfar.learners.contrastive import Contrastive
    from nearfar.learners.covariance import Covariance
    from nearfar.learners.itml import ITML
    from nearfar.learners.lfda import LFDA
    from nearfar.learners.llml import LLML, SHLML
    from nearfar.learners.lmnn import LMNN
    from nearfar.learners.lrmlmr import LRMLMR
    from nearfar.learners.lsml import LSML
    from nearfar.learners.mlkr import MLKR
    from nearfar.learners.mmc import MMC
    from nearfar.learners.nca import NCA
    from nearfar.learners.ratingmetric import RatingMetric
    from nearfar.learners.rca import RCA
    from nearfar.learners.scml import SCML
    from nearfar.learners.sdml import SDML
    from nearfar.learners.sml import SML
    from nearfar.learners.tablemetric import TableMetric
    from nearfar.matching.matcher import Matcher
    from nearfar.metric import Metric
    from nearfar.pairwise.losses import Loss
    from nearfar.predictors.answers import Answers
    from nearfar.predictors.audit import Doubts
    from nearfar.predictors.classifier import NeighborClassifier
    from nearfar.predictors.regressor import NeighborRegressor
    from nearfar.search.explanation import Explanation
    from nearfar.search.index import Index
    from nearfar.storage.loading import load
    from nearfar.supervision.constraints import Chunks, Pairs, Quadruplets, Ratings, Triplets

keep_old_paths()

__version__ = "0.3.0"
__all__ = [
    "ITML",
    "LFDA",
    "LLML",
    "LMNN",
    "LRMLMR",
    "LSML",
    "MLKR",
    "MMC",
    "NCA",
    "RCA",
    "SCML",
    "SDML",
    "SHLML",
    "SML",
    "Answers",
    "AutoMetric",
    "Chunks",
    "Contrastive",
    "Covariance",
    "Doubts",
    "Encoder",
    "Explanation",
    "Index",
    "Loss",
    "Matcher",
    "Metric",
    "NeighborClassifier",
    "NeighborRegressor",
    "Pairs",
    "Quadruplets",
    "Quantizer",
    "QueryAdapter",
    "RatingMetric",
    "Ratings",
    "TableMetric",
    "Triplets",
    "load",
    "sentence_transformer_modules",
]

# Imported on first use, so that `nearfar --help` and loading a model need no scikit-learn or numba.
# A name that is not listed is a learner, in the module of its own name.
_HOMES = {
    "adapter.estimator": ["QueryAdapter"],
    "codes.quantizer": ["Quantizer"],
    "encoding.encoder": ["Encoder"],
    "export.sentence_modules": ["sentence_transformer_modules"],
    "learners.auto": ["AutoMetric"],
    "learners.llml": ["SHLML"],
    "storage.loading": ["load"],
    "matching.matcher": ["Matcher"],
    "metric": ["Metric"],
    "pairwise.losses": ["Loss"],
    "predictors.answers": ["Answers"],
    "predictors.audit": ["Doubts"],
    "predictors.classifier": ["NeighborClassifier"],
    "search.explanation": ["Explanation"],
    "search.index": ["Index"],
    "predictors.regressor": ["NeighborRegressor"],
    "supervision.constraints": ["Chunks", "Pairs", "Quadruplets", "Ratings", "Triplets"],
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "evaluation", "plot"):
        return import_module(f"nearfar.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'nearfar' has no attribute {name!r}")
    homes = (home for home, names in _HOMES.items() if name in names)
    return getattr(import_module(f"nearfar.{next(homes, f'learners.{name.lower()}')}"), name)


def _unpickle(name: str | type) -> object:
    """An empty object of a class. Every pickle names this function, so it must stay here."""
    return object.__new__(resolve_name(name) if isinstance(name, str) else name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
