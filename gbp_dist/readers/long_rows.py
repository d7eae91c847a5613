"""Turn the names of a very long list into codes in one pass over its bytes.

Polars' categorical columns cost several times its parse of the whole file. Here a kernel looks each name up
as it passes, and copies the number cells end to end for Polars to parse as one column.
"""

import csv
import threading

import numpy as np

from gbp_dist.jit import kernel
from gbp_dist.readers.columns import Column

NUMBER, UNUSED = -1, -2
_SLOT_BITS = 17
_MOST_NAMES = 100_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_ONES = np.uint64(0x0101010101010101)


def _words(padded: "bytes | np.ndarray") -> np.ndarray:
    """A view whose item i is the eight bytes from byte i on."""
    return np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))


@kernel
def _scan(
    raw: np.ndarray,
    words: np.ndarray,
    separator: int,
    roles: np.ndarray,
    slots: np.ndarray,
    n_names: int,
    spans: np.ndarray,
    codes: np.ndarray,
    cell_words: np.ndarray,
) -> tuple[int, int | np.int64, int]:
    """Fill ``codes`` (text columns x rows) and the number cells; count the rows, their bytes and new names.

    ``roles`` has, for each column, its row of ``codes``, NUMBER or UNUSED. ``slots`` is a hash table of
    (key, code + 1), and ``spans`` gets where each new name lies. A name's key is a 64-bit hash, so two of
    20,000 names share one with a chance of 1e-11. The rows are -1 if one is irregular or the table is full.
    ``raw`` ends with a line end; ``words`` and ``cell_words`` are as ``_words`` gives them.
    """
    one, eight = np.uint64(1), np.uint64(8)  # Unsigned positions spare the test for a negative index.
    separators, line_ends = _ONES * np.uint64(separator), _ONES * np.uint64(10)
    at, end, row, n_new = np.uint64(0), np.uint64(0), 0, 0
    while at < len(raw):
        for column in range(len(roles)):
            start, key, found = at, np.uint64(0), np.uint64(0)
            while not found:
                # Eight bytes at a time. The lowest bit of ``found`` lies in the byte that ends the cell.
                word = words[at]
                a, b = word ^ separators, word ^ line_ends
                found = ((a - _ONES) & ~a | (b - _ONES) & ~b) & (_ONES << np.uint64(7))
                before = ((found & (~found + one)) >> np.uint64(7)) - one
                if roles[column] == NUMBER:
                    cell_words[end + at - start] = word
                else:
                    key = (key ^ (word & before)) * _MIXER
                    key = (key ^ (key >> np.uint64(32))) * _MIXER
                at += ((before & _ONES) * _ONES) >> np.uint64(56) if found else eight
            byte = raw[at]
            if roles[column] == NUMBER:
                end += at - start - np.uint64(at > start and raw[at - one] == 13)
                cell_words[end] = separator
                end += one
            if (byte == 10) != (column == len(roles) - 1):
                return -1, 0, n_new
            if roles[column] >= 0:
                slot = key >> np.uint64(64 - _SLOT_BITS)
                while slots[slot, 0] != key and slots[slot, 1]:
                    slot = (slot + one) & np.uint64(len(slots) - 1)
                if not slots[slot, 1]:
                    if n_names + n_new == _MOST_NAMES:
                        return -1, 0, n_new
                    spans[n_new, 0], spans[n_new, 1] = start, at
                    n_new += 1
                    slots[slot, 0], slots[slot, 1] = key, n_names + n_new
                codes[roles[column], row] = slots[slot, 1] - one
            at += one
        row += 1
    return row, np.int64(end), n_new


class Scanner(threading.local):
    """Each thread has its own names, so that none waits for another."""

    def __init__(self, separator: str, roles: np.ndarray) -> None:
        self._separator, self._roles = separator, roles
        self._slots = np.zeros((1 << _SLOT_BITS, 2), np.uint64)
        self._names: list[str] = []
        self._plain = True

    def __call__(self, raw: bytes) -> tuple[list[Column], bytes] | None:
        """The text columns, and the number cells, each ended by the separator; None if irregular."""
        if not self._plain or b"\0" in raw:  # Zero bytes would not change a key.
            return None
        codes = np.empty((self._roles.max() + 1, len(raw) // len(self._roles) + 1), np.int32)
        spans, cells = np.empty((_MOST_NAMES, 2), np.int64), np.empty(len(raw) + 16, np.uint8)
        padded = raw + bytes(8)
        n_rows, n_bytes, n_new = _scan(
            np.frombuffer(padded, np.uint8, len(raw)),
            _words(padded),
            ord(self._separator),
            self._roles,
            self._slots,
            len(self._names),
            spans,
            codes,
            _words(cells),
        )
        new = [raw[start:end].decode().strip() for start, end in spans[:n_new].tolist()]
        # An odd quote means that a quoted cell holds a separator, which the kernel does not know of.
        self._plain = not any(name.count('"') % 2 for name in new)
        self._names += [next(csv.reader([name]))[0] if name[:1] == '"' else name for name in new]
        if n_rows < 0 or not self._plain:
            return None
        return [Column(row[:n_rows], self._names) for row in codes], cells[:n_bytes].tobytes()
