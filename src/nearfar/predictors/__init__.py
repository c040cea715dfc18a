"""Jobs done with a metric: finding the nearest cases, predicting from them, and saying why."""
