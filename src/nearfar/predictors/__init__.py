"""Jobs done with a metric: finding the nearest cases, predicting from them, and saying why."""

# A pickled explanation names no module here but `answers`, and needs every part to be known.
from nearfar.predictors import fitted  # noqa: F401
