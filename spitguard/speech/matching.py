"""Finds which known recording a take is of."""

from collections.abc import Iterable
from functools import reduce
from itertools import groupby

import numpy as np

from spitguard.speech.fingerprint import Numbers, Peaks, landmarks, peaks_of, same_sound, without_echo
from spitguard.speech.recordings import Recordings

_BLOCK_BITS, _FRAME_BITS = 9, 13
_PLACE_BITS = _BLOCK_BITS + _FRAME_BITS
_FAN_OUT, _QUERY_FAN_OUT = 2, 4  # a take asks for more pairs, as noise puts peaks between the true ones
_COMMON = 64  # a hash found more often than this in one block tells nothing
_SHIFTS = 0, 2  # a take starts at any sample, so two alignments of the frames are tried
_CANDIDATES = 5
_MOST_LANDMARKS = 600  # of one recording in the index; a long one's are thinned
_LEAST_SHARED = 30


class Matcher:
    """An index in memory of the recordings' landmarks: a sorted array for each block of 512 rows."""

    def __init__(self, recordings: Recordings, prompts: Iterable[bytes] = ()) -> None:
        self._prompts = [peaks_of(prompt, shift) for prompt in prompts for shift in _SHIFTS]
        self._recordings = recordings
        self._rows: set[int] = set()
        self._blocks: dict[int, Numbers] = {}
        """Each entry packs a hash, a row within the block, and a frame."""
        self._refresh()

    def identify(self, ulaw: bytes, now: float) -> str | None:
        """The id of the recording, which is added if it is new. None if there is too little to know it by."""
        self._refresh()
        if recording := self.find(ulaw):
            self._recordings.heard_again(recording, now)
            return recording
        peaks = self._peaks(ulaw)
        if len(peaks) < _LEAST_SHARED:
            return None
        recording = self._recordings.add(peaks.astype("<u4").tobytes(), now)
        self._refresh()
        return recording

    def find(self, ulaw: bytes) -> str | None:
        matches = [match for shift in _SHIFTS for match in self._matches(self._peaks(ulaw, shift))]
        return max(matches)[1] if matches else None

    def _refresh(self) -> None:
        """Follow what was added to the file and dropped from it."""
        rows = self._recordings.rows()
        for number, group in groupby(sorted(rows ^ self._rows), lambda row: row >> _BLOCK_BITS):
            changed, block = list(group), self._blocks.pop(number, np.empty(0, np.int64))
            gone = np.isin(_row(number, block), changed)
            block = np.concatenate([block[~gone], *(self._entries(row) for row in changed)])
            if len(block):
                self._blocks[number] = np.sort(block)
        self._rows = rows

    def _peaks(self, ulaw: bytes, shift: int = 0) -> Peaks:
        return reduce(without_echo, self._prompts, peaks_of(ulaw, shift))

    def _entries(self, row: int) -> Numbers:
        found = self._recordings.read(row)
        hashes, frames = landmarks(np.frombuffer(found[1] if found else b"", "<u4"), _FAN_OUT)
        entries = hashes << _PLACE_BITS | row % (1 << _BLOCK_BITS) << _FRAME_BITS | frames
        return entries[np.linspace(0, len(entries) - 1, min(len(entries), _MOST_LANDMARKS), dtype=int)]

    def _matches(self, take: Peaks) -> list[tuple[int, str]]:
        matches = []
        for row, offset in self._candidates(take):
            found = self._recordings.read(row)
            if found and (shared := same_sound(take, np.frombuffer(found[1], "<u4"), offset, _LEAST_SHARED)):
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
