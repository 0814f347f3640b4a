"""Trains triage's word model, and reports on messages that it has not seen. See docs/triage.md."""

import argparse
import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from spitguard.screening import triage
from spitguard.screening.triage.folder import Folder
from spitguard.screening.triage.model import Reading, WordModel
from spitguard.screening.triage.sorter import folder_for
from spitguard.screening.triage.words import words_of
from training.triage import data
from training.triage.fit import Array, Trainer

_BANDS = (0.1, 0.3, 0.7, 0.9)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.triage", description=__doc__)
    parser.add_argument("robocalls", type=Path, help="a CSV file with the columns script and transcript")
    parser.add_argument("--people", type=Path, help="real people's words to report on: a column transcript")
    parser.add_argument("--out", type=Path, default=Path(triage.__file__).with_name("weights.json"))
    options = parser.parse_args()
    trainer = Trainer(data.written() + data.robocalls(options.robocalls))
    by_message, by_kind = trainer.folds(whole_kinds=False), trainer.folds(whole_kinds=True)
    blend = trainer.blend(by_message + by_kind)
    weights = trainer.weights(trainer.experts(np.arange(len(trainer.takes))), blend)
    lines = [f"{json.dumps(name)}:{json.dumps(row, separators=(',', ':'))}" for name, row in weights.items()]
    options.out.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for title, folds in (("Messages and scripts held out", by_message), ("Kinds held out whole", by_kind)):
        print(f"\n{title}")
        report(trainer, held_out(trainer, folds, blend))
    if options.people:
        model = WordModel(weights)
        said = [words_of(row["transcript"]) for row in data.rows(options.people)]
        print("\nReal people:", dict(Counter(folder_of(model.read(words)).value for words in said)))


def held_out(
    trainer: Trainer, folds: list[tuple[Array, Array]], blend: LogisticRegression
) -> dict[int, Reading | None]:
    """Each take, as the shipped code reads it with weights that were fitted without it."""
    readings = {}
    for rows, experts in folds:
        model = WordModel(trainer.weights(experts, blend))
        readings |= {row: model.read(trainer.takes[row]) for row in rows}
    return readings


def folder_of(reading: Reading | None) -> Folder:
    return folder_for(*reading) if reading else Folder.INBOX


def report(trainer: Trainer, readings: dict[int, Reading | None]) -> None:
    """Each real script counts the same, however many takes it has, but for the row "by take"."""
    takes, clean = Counter(one.kind for one in trainer.messages), len(set(trainer.messages))
    shares: dict[tuple[str, str], Counter[Folder]] = defaultdict(Counter)
    bands = np.zeros((len(_BANDS) + 1, 2))
    for row, reading in readings.items():
        message = trainer.messages[row]
        weight = 1 / takes[message.kind] if message.source == "robocalls" else 1
        shares[message.source, "clean" if row < clean else "garbled"][folder_of(reading)] += weight
        if message.source == "robocalls" and row < clean:
            shares["robocalls", "by take"][folder_of(reading)] += 1
        if reading and message.label != data.OTHER:
            band = np.searchsorted(_BANDS, 1 / (1 + np.exp(-reading.log_odds)))
            bands[band, int(message.label != data.SPAM)] += trainer.importance[row]
    for (source, state), folders in sorted(shares.items()):
        print(f"{source:10}{state:8}", *[f"{one} {folders[one] / folders.total():6.1%} " for one in Folder])
    print(f"Share wanted, in bands of `wanted` cut at {_BANDS}:", (bands[:, 1] / bands.sum(axis=1)).round(2))


if __name__ == "__main__":
    main()
