"""Finds which known recording a take is of."""

from itertools import groupby

import numpy as np

from spitguard.speech.fingerprint import Numbers, Peaks, agreement, landmarks, peaks_of
from spitguard.speech.recordings import Recordings

_BLOCK_BITS, _FRAME_BITS = 9, 13
_PLACE_BITS = _BLOCK_BITS + _FRAME_BITS
_FAN_OUT, _QUERY_FAN_OUT = 2, 4  # a take asks for more pairs, as noise puts peaks between the true ones
_COMMON = 64  # a hash found more often than this in one block tells nothing
_CANDIDATES = 5
_LEAST_SHARED, _LEAST_SHARE = 20, 0.4


class Matcher:
    """An index in memory of the recordings' landmarks: a sorted array for each block of 512 rows."""

    def __init__(self, recordings: Recordings) -> None:
        self._recordings = recordings
        self._rows: set[int] = set()
        self._blocks: dict[int, Numbers] = {}
        """Each entry packs a hash, a row within the block, and a frame."""
        self.refresh()

    def identify(self, ulaw: bytes, now: float) -> str | None:
        """The id of the recording, which is added if it is new. None if there is too little to know it by."""
        self.refresh()
        if recording := self.find(ulaw):
            self._recordings.heard_again(recording, now)
            return recording
        peaks = peaks_of(ulaw)
        return (
            self._recordings.add(peaks.astype("<u4").tobytes(), now) if len(peaks) >= _LEAST_SHARED else None
        )

    def find(self, ulaw: bytes) -> str | None:
        """Takes start at any sample, so two alignments of the frames are tried."""
        matches = [match for shift in (0, 2) for match in self._matches(peaks_of(ulaw, shift))]
        return max(matches)[1] if matches else None

    def refresh(self) -> None:
        """Follow what was added to the file and dropped from it."""
        rows = self._recordings.rows()
        for number, group in groupby(sorted(rows ^ self._rows), lambda row: row >> _BLOCK_BITS):
            changed, block = list(group), self._blocks.pop(number, np.empty(0, np.int64))
            gone = np.isin(_row(number, block), changed)
            block = np.concatenate([block[~gone], *(self._entries(row) for row in changed)])
            if len(block):
                self._blocks[number] = np.sort(block)
        self._rows = rows

    def _entries(self, row: int) -> Numbers:
        found = self._recordings.read(row)
        hashes, frames = landmarks(np.frombuffer(found[1] if found else b"", "<u4"), _FAN_OUT)
        return hashes << _PLACE_BITS | row % (1 << _BLOCK_BITS) << _FRAME_BITS | frames

    def _matches(self, take: Peaks) -> list[tuple[int, str]]:
        matches = []
        for row, offset in self._candidates(take):
            if found := self._recordings.read(row):
                shared, share = agreement(take, np.frombuffer(found[1], "<u4"), offset)
                if shared >= _LEAST_SHARED and share >= _LEAST_SHARE:
                    matches.append((shared, found[0]))
        return matches

    def _candidates(self, take: Peaks) -> list[tuple[int, int]]:
        """The rows and offsets that most landmarks vote for."""
        hashes, frames = landmarks(take, _QUERY_FAN_OUT)
        votes, span = [np.empty(0, np.int64)], 1 << _FRAME_BITS
        for number, block in self._blocks.items():
            starts, ends = np.searchsorted(block, np.stack([hashes, hashes + 1]) << _PLACE_BITS)
            counts = np.where(ends - starts > _COMMON, 0, ends - starts)
            hits = block[np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())]
            votes.append(_row(number, hits) * 2 * span + hits % span - np.repeat(frames, counts) + span)
        places, counts = np.unique(np.concatenate(votes), return_counts=True)
        rows, offsets = np.divmod(places[np.argsort(-counts, kind="stable")[:_CANDIDATES]], 2 * span)
        return list(zip(rows.tolist(), (offsets - span).tolist(), strict=True))


def _row(number: int, entries: Numbers) -> Numbers:
    return number << _BLOCK_BITS | (entries >> _FRAME_BITS) % (1 << _BLOCK_BITS)
