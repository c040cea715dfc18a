"""QueryAdapter beside the raw queries, by five folds of the queries."""

import time
import tracemalloc
from pathlib import Path

import numpy as np
from common import print_header, print_row, run_parts
from threadpoolctl import threadpool_limits

import nearfar as nf
from nearfar.adapter.linear import PENALTIES
from nearfar.evaluation import QueryKFold, compare_search, search_scores


def read(folder: Path, name: str) -> tuple[np.ndarray, ...]:
    data = np.load(folder / "search" / f"{name}_minilm.npz")
    return (
        data["queries"].astype(np.float32),
        data["documents"].astype(np.float32),
        data["judgements"],
    )


def real(folder: Path) -> None:
    print_header("Set", "Queries", "Count", "Raw", "Adapted", "Gain", "95% interval", "If shuffled")
    for name in "scifact", "cranfield":
        queries, documents, judgements = read(folder, name)
        found = compare_search(nf.QueryAdapter(), queries, documents, judgements)
        judgements[:, 1] = np.random.default_rng(0).permutation(judgements[:, 1])
        shuffled = nf.QueryAdapter().fit(queries, documents, judgements).choice_
        for part, scores in found.results.items():
            raw, adapted, gain, low, high = (100 * value for value in scores["ndcg"].values())
            cells = f"{raw:.1f}", f"{adapted:.1f}", f"{gain:+.1f}", f"{low:+.1f} to {high:+.1f}"
            print_row(name, part, found.counts[part], *cells, shuffled)


def distorted(folder: Path) -> None:
    """500 queries with 30 judgements each, behind a fixed linear map with noise."""
    print_header("Columns", "Raw", "True inverse", "Adapted", "Share of the gain")
    for width in 32, 64:
        rng = np.random.default_rng(width)
        documents, meant = rng.normal(size=(4000, width)), rng.normal(size=(500, width))
        documents /= np.linalg.norm(documents, axis=1, keepdims=True)
        best = np.argsort(-meant @ documents.T, axis=1)[:, :30]
        judgements = np.c_[np.arange(500).repeat(30), best.ravel()]
        turn = np.linalg.qr(rng.normal(size=(width, width))).Q
        distortion = np.eye(width) + 0.7 * turn  # whose inverse does not blow the noise up
        queries = meant @ distortion + 0.2 * rng.normal(size=meant.shape)
        ideal = search_scores(queries @ np.linalg.inv(distortion), documents, judgements)["ndcg"]
        row = compare_search(nf.QueryAdapter(), queries, documents, judgements).results
        raw, adapted = (row["all queries"]["ndcg"][key] for key in ("raw", "adapted"))
        cells = (f"{100 * value:.1f}" for value in (raw, ideal, adapted))
        print_row(width, *cells, f"{(adapted - raw) / (ideal - raw):.0%}")


def torch_grid(queries: np.ndarray, documents: np.ndarray, judgements: np.ndarray) -> None:
    """The linear part alone: the same penalties, folds and steps, with a softmax over all."""
    import torch

    torch.set_num_threads(1)
    Q, D = torch.tensor(queries), torch.tensor(documents)

    def path(rows: np.ndarray, penalties: tuple) -> list:
        asked, wanted = torch.tensor(judgements[np.isin(judgements[:, 0], rows), :2]).long().T
        W, found = torch.zeros(Q.shape[1], Q.shape[1], requires_grad=True), []
        for penalty in penalties:

            def loss(penalty: float = penalty) -> torch.Tensor:
                W.grad, logits = None, (Q[asked] + Q[asked] @ W) @ D.T / 0.05
                value = torch.nn.functional.cross_entropy(logits, wanted, reduction="sum")
                (value := value + penalty * W.square().sum()).backward()
                return value

            torch.optim.LBFGS([W], max_iter=10).step(loss)
            found.append(W.detach().clone())
        return found

    for training, held_out in QueryKFold(4).split(queries, judgements):
        for W in path(training, PENALTIES):
            ((Q[held_out] + Q[held_out] @ W) @ D.T).topk(10)
    path(np.arange(len(Q)), PENALTIES[2:3])


def speed(folder: Path) -> None:
    given, spent = read(folder, "scifact"), []
    nf.QueryAdapter().fit(*read(folder, "cranfield"))  # loads the compiled code
    for fit in nf.QueryAdapter(n_jobs=1).fit, torch_grid:
        with threadpool_limits(1):
            started = time.process_time()
            fit(*given)
        spent.append(time.process_time() - started)
    print_header("CPU seconds on one thread", "QueryAdapter", "Linear grid in torch", "Ratio")
    print_row("scifact", *(f"{each:.1f}" for each in spent), f"{spent[0] / spent[1]:.2f}")


def memory(folder: Path) -> None:
    print_header("Documents", "Their MB", "The fit's peak MB")
    for count in 250_000, 1_000_000:
        rng = np.random.default_rng(0)
        documents = rng.standard_normal((count, 64), np.float32)
        queries = documents[:300] + rng.normal(size=(300, 64))
        tracemalloc.start()
        nf.QueryAdapter().fit(queries, documents, np.arange(300).repeat(2).reshape(-1, 2))
        print_row(
            f"{count:,}", documents.nbytes // 10**6, tracemalloc.get_traced_memory()[1] // 10**6
        )
        tracemalloc.stop()


def new_classes(folder: Path) -> None:
    """Half of Banking77's classes train. The other half's test rows search its training rows."""
    data = np.load(folder / "large" / "banking77_minilm.npz")
    X, y, X_test, y_test = (data[key] for key in ("X_train", "y_train", "X_test", "y_test"))
    known = np.random.default_rng(0).permutation(77)[:38]
    old, asked = np.isin(y, known), ~np.isin(y_test, known)
    learner = nf.AutoMetric(new_classes=True).fit(X[old], y[old])
    print_header("Precision@1 on new classes", "Raw", "AutoMetric", "Choice")
    scores = (
        nf.evaluation.precision_at_1(place(X_test[asked]), y_test[asked], place(X[~old]), y[~old])
        for place in (np.asarray, learner.transform)
    )
    print_row("banking77", *(f"{100 * score:.1f}" for score in scores), learner.choice_)


def own_neighbors(folder: Path) -> None:
    """The share of a test row's ten nearest training rows that 32 dimensions keep."""
    data = np.load(folder / "search" / "clinc_minilm.npz")
    X, X_test = data["X_train"].astype(float), data["X_test"].astype(float)
    learner = nf.AutoMetric(n_components=32).fit(X)
    principal = np.linalg.svd(X - X.mean(axis=0), full_matrices=False).Vh[:32]
    metrics = nf.Metric(np.eye(X.shape[1])), nf.Metric(principal), learner.metric_
    raw, *others = (nf.Index(metric, X).search(X_test, k=10)[1] for metric in metrics)
    print_header("Neighbours kept", "PCA", "AutoMetric", "Choice")
    kept = ((raw[:, :, None] == found[:, None]).any(axis=2).mean() for found in others)
    print_row("clinc", *(f"{share:.1%}" for share in kept), learner.choice_)


if __name__ == "__main__":
    parts = real, distorted, new_classes, speed, own_neighbors, memory
    run_parts(__doc__, {part.__name__: part for part in parts})
