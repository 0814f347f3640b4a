"""Fits the word model: naive Bayes and kernel ridge regression, blended by logistic regression.

Both are linear in the features, so the blend comes to three weights for each. The kernel compares words by
their MiniLM vectors, which gives a weight to words that no message has.
"""

import random
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.linear_model import LogisticRegression

from spitguard.screening.triage.model import BIAS, features, scale
from spitguard.screening.triage.words import words_of
from training.triage import vectors
from training.triage.data import LABELS, NOTICE, OTHER, PERSON, SPAM, Message, garbled, nonsense

Array = NDArray[Any]

FOLDS = 8
_COMMON_WORDS, _NOISE_WORDS = 14_000, 3000
_GARBLED_TAKES, _NONSENSE = 2, 60
_PAIR_WEIGHT, _RIDGE, _SMOOTHING = 0.3, 0.5, 0.3
_STOP_SHARE = 0.03
"""A word in this share of messages counts for about two thirds of a rare one."""


class Trainer:
    def __init__(self, messages: list[Message]) -> None:
        common, rng = vectors.common_words(_COMMON_WORDS), random.Random(0)
        messages = messages + nonsense(common, _NONSENSE)
        clean = [words_of(message.text) for message in messages]
        self.takes = clean + [
            garbled(message.text, common[:_NOISE_WORDS], rng) for message in messages * _GARBLED_TAKES
        ]
        """Each message as it was written, and then each garbled."""
        self.messages = messages * (1 + _GARBLED_TAKES)
        self.labels = np.array([message.label for message in self.messages])
        self.importance = _importance(self.messages)
        words = sorted({*words_of_each(common), *(word for take in clean for word in take)})
        pairs = sorted({feature for take in clean for feature in features(take) if " " in feature})
        self.names = words + pairs
        self._rows = _matrix(self.takes, self.names)
        self._kernel_rows = self._through_kernel(words)
        self._gram = self._rows @ self._kernel_rows.T

    def experts(self, rows: Array) -> Array:
        """Each feature's weight by each simple model, fitted to these rows."""
        present, columns = self._rows[rows].sign(), []
        labels, importance = self.labels[rows], self.importance[rows]
        counts = np.array([present.T @ (importance * (labels == label)) for label in LABELS])
        logs = np.log(counts / counts.sum(axis=1, keepdims=True) * counts.sum() / len(LABELS) + _SMOOTHING)
        for label in (NOTICE, PERSON):
            pair = rows[np.isin(labels, (label, SPAM))]
            columns += [
                logs[label] - logs[SPAM],
                self._ridge(pair, np.where(self.labels[pair] == SPAM, -1.0, 1.0)),
            ]
        return np.column_stack([*columns, self._ridge(rows, 1.0 * (labels == OTHER))])

    def _ridge(self, rows: Array, targets: Array) -> Array:
        """Weights that give these rows about these scores."""
        gram = self._gram[np.ix_(rows, rows)] + np.diag(_RIDGE / self.importance[rows])
        duals = np.zeros(len(self.takes), np.float32)
        duals[rows] = linalg.solve(gram, targets, assume_a="pos")
        return duals @ self._kernel_rows

    def folds(self, whole_kinds: bool) -> list[tuple[Array, Array]]:
        """Rows held out, and experts fitted without them. A real script is always held out whole."""
        groups = [
            one.kind if whole_kinds or one.source == "robocalls" else f"{one.kind} {one.text}"
            for one in self.messages
        ]
        places = {group: place % FOLDS for place, group in enumerate(sorted(set(groups)))}
        fold = np.array([places[group] for group in groups])
        return [(np.flatnonzero(fold == n), self.experts(np.flatnonzero(fold != n))) for n in range(FOLDS)]

    def blend(self, folds: list[tuple[Array, Array]]) -> LogisticRegression:
        """Fitted to what the experts say of messages that they have not seen, which calibrates it."""
        rows = np.concatenate([held for held, _ in folds])
        scores = np.concatenate([self._rows[held] @ experts for held, experts in folds])
        return LogisticRegression(max_iter=1000).fit(scores, self.labels[rows], self.importance[rows])

    def weights(self, experts: Array, blend: LogisticRegression) -> dict[str, list[float]]:
        """Every word is kept, to be known as English. A pair that weighs little is not."""
        table = experts @ (blend.coef_[:SPAM] - blend.coef_[SPAM]).T
        kept = {
            name: row
            for name, row in zip(self.names, table.round(2).tolist(), strict=True)
            if " " not in name or max(map(abs, row)) >= 0.2
        }
        return {BIAS: (blend.intercept_[:SPAM] - blend.intercept_[SPAM]).round(2).tolist()} | kept

    def _through_kernel(self, words: list[str]) -> Array:
        """Each take, with its words spread over those of like meaning."""
        meanings = vectors.embed(words)
        meanings -= meanings.mean(axis=0)
        meanings /= np.linalg.norm(meanings, axis=1, keepdims=True)
        of_words, of_pairs = self._rows[:, : len(words)], self._rows[:, len(words) :]
        share = of_words.sign().mean(axis=0)
        rarity = (0.3 + 0.7 * _STOP_SHARE / (_STOP_SHARE + share)).astype(np.float32)
        used = np.flatnonzero(share)
        likeness = np.maximum(meanings[used] @ meanings.T, 0) ** 2 * rarity[used, None] * rarity
        return np.hstack([of_words[:, used] @ likeness, _PAIR_WEIGHT * of_pairs.toarray()])


def words_of_each(texts: list[str]) -> list[str]:
    return [word for text in texts for word in words_of(text)]


def _matrix(takes: list[list[str]], names: list[str]) -> sparse.csr_array:
    places = {name: place for place, name in enumerate(names)}
    cells = [
        (scale(take), row, places[feature])
        for row, take in enumerate(takes)
        for feature in features(take)
        if feature in places
    ]
    values, rows, columns = zip(*cells, strict=True)
    return sparse.csr_array((values, (rows, columns)), shape=(len(takes), len(names)), dtype=np.float32)


def _importance(messages: list[Message]) -> Array:
    """Wanted and spam weigh the same in all, and a real script weighs little more for having many takes."""
    takes = Counter(message.kind for message in set(messages))
    weights = np.array(
        [1.5 * takes[one.kind] ** -0.6 if one.source == "robocalls" else 1 for one in messages]
    )
    labels = np.array([message.label for message in messages])
    for group, share in (((NOTICE, PERSON), 0.5), ((SPAM,), 0.5), ((OTHER,), 0.06)):
        among = np.isin(labels, group)
        weights[among] *= share * len(set(messages)) / weights[among].sum()
    return weights
