"""The objectives written straight from their definitions, over whole tables of distances."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp, softmax


def squared_distances(X, factor):
    return cdist(X @ factor.T, X @ factor.T, "sqeuclidean")


def pair_risk(X, labels, blocks, loss, threshold, factor, similar_share=None):
    counted = np.triu(blocks[:, None] == blocks, 1)
    similar = (labels[:, None] == labels)[counted]
    slack = threshold - squared_distances(X, factor)[counted]
    losses = loss.value(np.where(similar, slack, -slack))
    share = similar.mean() if similar_share is None else similar_share
    return share * losses[similar].mean() + (1 - share) * losses[~similar].mean()


def soft_neighbor_loss(X, targets, blocks, classify, factor):
    allowed = (blocks[:, None] == blocks) & ~np.eye(len(X), dtype=bool)
    chances = softmax(np.where(allowed, -squared_distances(X, factor), -np.inf), axis=1)
    if classify:
        return np.mean(np.sum(chances * (targets[:, None] != targets), axis=1))
    return np.mean((chances @ targets - targets) ** 2)


def contrastive_loss(X, classes, weights, all_classmates, normalize, factor):
    Z = X @ factor.T
    Z = Z / np.linalg.norm(Z, axis=1, keepdims=True) if normalize else Z
    logits = -cdist(Z, Z, "sqeuclidean") / 0.7
    np.fill_diagonal(logits, -np.inf)
    logs, losses, counted = log_softmax(logits, axis=1), [], []
    for i, weight in enumerate(weights):
        mates = logs[i, (classes == classes[i]) & (np.arange(len(X)) != i)]
        if len(mates):
            losses.append(-mates.mean() if all_classmates else -logsumexp(mates))
            counted.append(weight)
    return np.average(losses, weights=counted)


def leaves_of(bins, splits):
    """Each row's leaf in an oblivious tree. `bins` is (columns, rows)."""
    leaves = np.zeros(bins.shape[1], int)
    for level, (column, cut) in enumerate(splits):
        leaves += 2**level * (bins[column] > cut)
    return leaves


def tree_gain(bins, splits, slopes, curves, l2):
    """Twice the fall in the loss that a Newton step in each leaf promises, over all outputs."""
    leaves = leaves_of(bins, splits)
    members = [leaves == leaf for leaf in set(leaves)]
    return sum(
        np.sum(slopes[:, own].sum(axis=1) ** 2) / (curves[own].sum() + l2) for own in members
    )
