"""What every fit shares, from the user's X to a method's task, and from its result to a Metric."""

from nearfar.fitting.learner import IterativeLearner, Learner
from nearfar.fitting.plan import WIDEST_DENSE, Needs, SampleSizes
from nearfar.fitting.result import Result, start_from
from nearfar.fitting.stream import ScalableLearner
from nearfar.fitting.task import Shared, Task
