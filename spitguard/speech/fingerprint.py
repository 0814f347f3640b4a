"""Landmark fingerprints: pairs of spectral peaks, which outlast codecs, loss and a change of level."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import rfft
from scipy.ndimage import maximum_filter

from spitguard.media.g711 import RATE, Law

Peaks = NDArray[np.uint32]
"""Each is `frame << 8 | bin`, in ascending order."""
Numbers = NDArray[np.int64]

_FRAME, _HOP = 512, 128
SECOND = RATE // _HOP
"""In frames."""
_BAND = slice(16, 224)  # 250 to 3,500 Hz
_NEIGHBOURHOOD = 9, 13  # frames and bins
_QUIETEST, _RANGE = 300.0, 100  # a peak's magnitude: the least, and how far below the loudest
_PEAKS_A_SECOND = 24
_MOST_PEAKS = 60 * _PEAKS_A_SECOND
_NEAREST, _FARTHEST = 2, 63  # frames between the peaks of a pair
_LEAST_SHARE = 0.4
_ECHO_VOTES = 4


def peaks_of(ulaw: bytes, shift: int = 0) -> Peaks:
    """The strongest of each second, for about 60 s of sound. Frames start `shift` quarters of a hop late."""
    samples = Law.PCMU.decode(ulaw[shift * _HOP // 4 :]).astype(np.float32)
    if len(samples) < _FRAME:
        return np.empty(0, np.uint32)
    window = np.hanning(_FRAME).astype(np.float32)
    spectrum = np.abs(rfft(sliding_window_view(samples, _FRAME)[::_HOP] * window))[:, _BAND]
    floor = max(_QUIETEST, spectrum.max() / _RANGE)
    frames, bins = np.nonzero((spectrum == maximum_filter(spectrum, _NEIGHBOURHOOD)) & (spectrum > floor))
    seconds = frames // SECOND
    by_strength = np.lexsort((-spectrum[frames, bins], seconds))
    rank = np.arange(len(seconds)) - np.searchsorted(seconds, seconds)
    kept = np.sort(by_strength[rank < _PEAKS_A_SECOND])[:_MOST_PEAKS]
    peaks: Peaks = (frames[kept] << 8 | bins[kept]).astype(np.uint32)
    return peaks


def landmarks(peaks: Peaks, fan_out: int) -> tuple[Numbers, Numbers]:
    """A 22-bit hash for each peak with each of the next `fan_out`, and the frame of the first of the two."""
    frames, bins = np.divmod(peaks.astype(np.int64), 256)
    second = np.searchsorted(frames, frames + _NEAREST)[:, None] + np.arange(fan_out)
    first, column = np.nonzero(second < len(peaks))
    second = second[first, column]
    gap = frames[second] - frames[first]
    near = gap <= _FARTHEST
    return (bins[first] << 14 | bins[second] << 6 | gap)[near], frames[first][near]


def same_sound(take: Peaks, known: Peaks, offset: int, least: int) -> int:
    """How many peaks coincide when `take` starts `offset` frames into `known`, or 0 if that is too few.

    They must be at least `least`, and a good share of the overlap, which counts as half the shorter at least.
    """
    moved, kept = take.astype(np.int64) + (offset << 8), known.astype(np.int64)
    shared = int(np.isin(moved, np.add.outer(kept, [-256, 0, 256])).sum())
    overlap = max(_within(moved, kept), _within(kept, moved), min(len(moved), len(kept)) // 2)
    return shared if shared >= max(least, _LEAST_SHARE * overlap) else 0


def _within(peaks: Numbers, others: Numbers) -> int:
    return int(np.count_nonzero((peaks >= others[0]) & (peaks <= others[-1])))


def without_echo(take: Peaks, prompt: Peaks) -> Peaks:
    """Leaves out each stretch in which `take` is the `prompt`, or lines with an echo would sound alike."""
    (hashes, frames), (own_hashes, own_frames) = landmarks(take, 4), landmarks(prompt, 2)
    at, own_at = np.nonzero(hashes[:, None] == own_hashes)
    offsets, votes = np.unique(own_frames[own_at] - frames[at], return_counts=True)
    echo = np.zeros(len(take), bool)
    for offset in offsets[votes >= _ECHO_VOTES].tolist():
        if same_sound(take, prompt, offset, _ECHO_VOTES):
            moved = (take >> 8).astype(np.int64) + offset
            echo |= (moved >= int(prompt[0] >> 8) - 1) & (moved <= int(prompt[-1] >> 8) + 1)
    return take[~echo]
