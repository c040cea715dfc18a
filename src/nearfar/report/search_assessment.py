"""An adapter's held-out gain, in the words that the command and the report share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from nearfar.adapter.choice import FEWEST_QUERIES
from nearfar.adapter.estimator import QueryAdapter
from nearfar.base.arrays import Floats
from nearfar.base.wording import count, signed
from nearfar.evaluation.search import ALL, UNSEEN, QueryKFold, SearchComparison, compare_search
from nearfar.scoring.retrieval import copies

N_FOLDS = 5
_HEADLINES = {
    "better": "The adapter improves this search",
    "worse": "The adapter makes this search worse",
    "unclear": "The adapter shows no clear gain",
    "unchanged": "The adapter leaves the queries unchanged",
}
_WORDS = {"better": "a gain", "worse": "a loss", "unclear": "no clear change"}
_HARDLY_ANY = 0.02  # of the relevant documents


@dataclass(frozen=True)
class SearchAssessment:
    """A comparison, and whether the adapter that was fitted on all queries does anything."""

    comparison: SearchComparison
    unchanged: bool

    @property
    def outcome(self) -> str:
        return "unchanged" if self.unchanged else self.outcome_of(ALL)

    @property
    def headline(self) -> str:
        if self.outcome == "better" and self.outcome_of(UNSEEN) == "worse":
            return "The adapter gains overall, but loses on unseen documents"
        return _HEADLINES[self.outcome]

    @property
    def measures(self) -> dict[str, str]:
        k = self.comparison.k
        return {"ndcg": f"nDCG@{k}", "mrr": f"MRR@{k}", "recall": f"Recall@{k}"}

    @property
    def titles(self) -> dict[str, str]:
        titles = {ALL: "All queries", UNSEEN: "Queries about unseen documents"}
        counts = self.comparison.counts
        return {name: f"{titles[name]} ({counts[name]:,})" for name in self.comparison.results}

    @property
    def sentences(self) -> list[str]:
        """One for all queries, and one for those about unseen documents."""
        results, score = self.comparison.results, self.measures["ndcg"]
        if self.unchanged:
            raw = results[ALL]["ndcg"]["raw"]
            return [f"Nothing that was tried clearly helped, so {score} stays at {raw:.3f}."]
        lines = []
        for name, title in self.titles.items():
            row = results[name]["ndcg"]
            lines.append(
                f"{title}: {_WORDS[self.outcome_of(name)]}. {score} goes from {row['raw']:.3f} to "
                f"{row['adapted']:.3f} ({row['gain']:+z.3f}; 95% interval {interval(row)})."
            )
        if UNSEEN not in results:
            lines.append("Queries about unseen documents: none was held out, so nothing is known.")
        return lines

    @property
    def cautions(self) -> list[str]:
        found, results = [], self.comparison.results
        if self.outcome == "better" and self.outcome_of(UNSEEN) != "better":
            found.append(
                "Expect the gain only for queries about documents that the judgements cite."
            )
        if not self.unchanged and UNSEEN not in results:
            found.append("Queries about any other document may get worse; nothing here tests that.")
        if self.unchanged and self.comparison.query_gains[ALL].any():
            found.append(
                "Some folds did adapt their queries, so the held-out gains are not those of this "
                "adapter, which has none."
            )
        if max(results[ALL]["recall"][key] for key in ("raw", "adapted")) < _HARDLY_ANY:
            found.append(
                "The queries find hardly any of their judged documents. Check that the judgements "
                "name the right rows, and that one model made all the vectors."
            )
        return found

    @property
    def method(self) -> str:
        held_out = count(self.comparison.counts[ALL], "query", "queries")
        return (
            f"Each of {held_out} was held out once, in {N_FOLDS} folds. "
            "A document is unseen if no training query has it as relevant."
        )

    def outcome_of(self, name: str, measure: str = "ndcg") -> str:
        if name not in self.comparison.results:
            return "unclear"
        row = self.comparison.results[name][measure]
        return "better" if row["low"] > 0 else "worse" if row["high"] < 0 else "unclear"


def interval(row: dict[str, float]) -> str:
    known = row["high"] < float("inf")
    return f"{signed(row['low'], 3)} to {signed(row['high'], 3)}" if known else "unknown"


def assess_adapter(
    fitted: QueryAdapter, arrays: tuple[Floats, Floats, Floats], after_fit: Callable[[], None]
) -> SearchAssessment | None:
    """None if holding queries out leaves too few to fit on."""
    queries, splitter = arrays[0], QueryKFold(N_FOLDS)
    for training, _ in splitter.split(queries, arrays[2]):
        if copies(queries[training]).max() + 1 < FEWEST_QUERIES:
            return None
    comparison = compare_search(_Watched(fitted.get_params(), after_fit), *arrays, cv=splitter)
    return SearchAssessment(comparison, fitted.choice_ == "unchanged")


@dataclass(frozen=True)
class _Watched:
    """Fits a new adapter each time, and says when it has."""

    parameters: dict[str, Any]
    after_fit: Callable[[], None]

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, *arrays: Any) -> QueryAdapter:
        adapter = QueryAdapter(**self.parameters).fit(*arrays)
        self.after_fit()
        return adapter
