"""The classic spam filters. Each is fitted to labelled documents, and scores spam above 0."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, normalize

Matrix = Any
"""A SciPy sparse matrix with a row for each document and a column for each `field=value`."""
Labels = NDArray[np.bool_]
Filter = Callable[[Matrix, Labels, Matrix], Any]

_RULES, _TOPICS, _NEIGHBOURS = 200, 50, 5


def scored_rules(known: Matrix, spam: Labels, new: Matrix) -> Any:
    """As SpamAssassin does: each rule adds a fitted score. A rule is one of the most telling values."""
    contrast = np.abs(known[spam].mean(axis=0) - known[~spam].mean(axis=0)).A1
    rules = np.argsort(-contrast)[:_RULES]
    return (
        LogisticRegression(C=10, solver="liblinear")
        .fit(known[:, rules], spam)
        .decision_function(new[:, rules])
    )


def naive_bayes(known: Matrix, spam: Labels, new: Matrix) -> Any:
    return MultinomialNB(alpha=0.1).fit(known, spam).predict_proba(new)[:, 1] - 0.5


def tf_idf_centroid(known: Matrix, spam: Labels, new: Matrix) -> Any:
    weighing = TfidfTransformer().fit(known)
    known = weighing.transform(known)
    centroids = normalize(np.array([known[side].mean(axis=0).A1 for side in (spam, ~spam)]))
    return weighing.transform(new) @ (centroids[0] - centroids[1])


def lsi_neighbours(known: Matrix, spam: Labels, new: Matrix) -> Any:
    topics = TruncatedSVD(min(_TOPICS, *known.shape), n_iter=2, random_state=0)
    neighbours = KNeighborsClassifier(min(_NEIGHBOURS, len(spam)), weights="distance")
    model = make_pipeline(TfidfTransformer(), topics, Normalizer(), neighbours)
    return model.fit(known, spam).predict_proba(new)[:, 1] - 0.5


def network_graph(known: Matrix, spam: Labels, new: Matrix) -> Any:
    """Energy spreads from a document to its terms, and from each term evenly to its documents."""
    return new @ (normalize(known, "l1", axis=0).T @ (2.0 * spam - 1))


def passive_aggressive(known: Matrix, spam: Labels, new: Matrix) -> Any:
    model = SGDClassifier(penalty=None, learning_rate="pa1", eta0=1.0, max_iter=1, tol=None, shuffle=False)
    return model.fit(known, spam).decision_function(new)


def arow(known: Matrix, spam: Labels, new: Matrix) -> Any:
    """Crammer, Kulesza and Dredze's, with a diagonal covariance. Neither library has it."""
    weights, variances = np.zeros(known.shape[1]), np.ones(known.shape[1])
    for terms, sign in zip(np.split(known.indices, known.indptr[1:-1]), 2.0 * spam - 1, strict=True):
        if (loss := 1 - sign * weights[terms].sum()) > 0:
            own = variances[terms]
            step = own / (own.sum() + 1)
            weights[terms] += sign * loss * step
            variances[terms] -= own * step
    return new @ weights


FILTERS: dict[str, Filter] = {
    "scored rules": scored_rules,
    "naive Bayes": naive_bayes,
    "TF-IDF centroid": tf_idf_centroid,
    "LSI and neighbours": lsi_neighbours,
    "network graph": network_graph,
    "passive-aggressive": passive_aggressive,
    "AROW": arow,
}
