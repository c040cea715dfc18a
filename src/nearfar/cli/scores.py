"""A predictor's scores in words, for fit and predict."""

from collections.abc import Callable

from nearfar.base.wording import quoted, show_value
from nearfar.cli.terminal import say, say_table
from nearfar.report.prediction_scores import Scores


def say_details(scores: Scores, show: Callable[[float], str] = show_value) -> None:
    """What there is to say beyond the error."""
    if "mae" in scores:
        median = scores["median_percentage_error"]
        relative = "" if median is None else f", and its median percentage error {median:.1f}%"
        say(f"Its mean absolute error (MAE) is {show(scores['mae'])}{relative}.")
    if "auc" not in scores:
        return
    name, rate = quoted(scores["positive"]), scores["base_rate"]
    say(f"Its AUC is {scores['auc']:.3f}. In finding {name}, which is {rate:.1%} of the rows:")
    lines = [["  probability from", "precision", "recall"]]
    for each in scores["thresholds"]:
        precision = "no rows" if each["precision"] is None else f"{each['precision']:.1%}"
        lines.append([f"{each['threshold']:.0%}", precision, f"{each['recall']:.1%}"])
    say_table(lines, [True] * 3)
    if lifts := [f"{each['lift']:.1f} in the top {each['top']:.0%}" for each in scores["lift"]]:
        say(f"  Lift (times as common among the likeliest rows): {', '.join(lifts)}.")
