"""What a learner is told. Each kind is a subclass of `kind.Supervision`, and is listed here."""

from nearfar.supervision.constraints import (
    Chunks,
    Constraints,
    Pairs,
    Quadruplets,
    Ratings,
    Triplets,
)
from nearfar.supervision.kind import UNLABELED, Supervision, TooLittleSupervision, Unsupervised
from nearfar.supervision.labeled_pairs import LabeledPairs
from nearfar.supervision.labels import Labels
from nearfar.supervision.target_matrix import TargetMatrix
from nearfar.supervision.targets import Targets
