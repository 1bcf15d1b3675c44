"""Rows to text, byte for byte as printf prints them with %d, %f and %.7f.

A float32 has 24 significant bits and 10**7 has 17, so their product is exact in a double and
rounding it to the nearest even integer gives printf's digits.
"""

import numpy as np
from numpy import uint16, uint32, uint64

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.formats.features.words import store_word

LARGEST = 1e11  # keeps the digits within an int64
WIDEST = 21  # a sign, 11 digits, the point, 7 decimals and the separator
ZERO, POINT, MINUS, LINE_FEED = b"0.-\n"


def print_rows(rows: np.ndarray, histograms: int, separator: bytes, trailing: bool) -> memoryview:
    """Print rows as lines.

    Args:
        rows: (n, m) float32. Column 0 is printed as an integer.
        histograms: The first column with 7 decimals; those before it have 6.
        separator: The byte that follows each value.
        trailing: Whether it also follows the last value of a line.
    """
    rows = np.ascontiguousarray(rows, np.float32)
    text = np.empty(rows.size * WIDEST + len(rows) + 8, np.uint8)
    digits = np.empty(rows.shape[1], np.uint64)
    size = _print_rows(rows, histograms, separator[0], int(trailing), digits, text)
    if size < 0:
        raise ValueError(f"A feature value is not a number or is beyond {LARGEST:g}.")
    return text.data[:size]


@inline
def _eight_digits(number: uint32) -> uint64:
    """The digits of a number below 10**8 as characters, the first in the lowest byte."""
    high = uint32(number // uint32(10_000))
    fours = uint64(high) | uint64(uint32(number - high * uint32(10_000))) << uint64(32)
    # Multiplying and shifting divides each field of the word by 100, and then by 10.
    tops = (fours * uint64(10_486) >> uint64(20)) & uint64(0x0000007F_0000007F)
    pairs = tops | (fours - tops * uint64(100)) << uint64(16)
    tops = (pairs * uint64(103) >> uint64(10)) & uint64(0x000F000F_000F000F)
    return tops | (pairs - tops * uint64(10)) << uint64(8) | uint64(0x30303030_30303030)


@inline
def _print_whole(number: uint64, text: np.ndarray, at: int) -> int:
    count, rest = 1, number
    while rest >= uint64(10):
        rest //= uint64(10)
        count += 1
    for place in range(count):
        text[uint64(at + count - 1 - place)] = uint64(ZERO) + number % uint64(10)
        number //= uint64(10)
    return at + count


@inline
def _print_fixed(value: np.float32, decimals: int, text: np.ndarray, at: int) -> int:
    """Print any value with 6 or 7 decimals; return where it ends."""
    text[uint64(at)] = MINUS
    at += np.signbit(value)
    scaled = uint64(np.rint(abs(np.float64(value)) * (1e6 if decimals == 6 else 1e7)))
    scaled *= uint64(10 if decimals == 6 else 1)
    at = _print_whole(scaled // uint64(10**7), text, at)
    store_word(text, at, _eight_digits(uint32(scaled % uint64(10**7))) - uint64(ZERO - POINT))
    return at + 1 + decimals


@inline
def _spell_fractions(values: np.ndarray, digits: np.ndarray) -> bool:
    """Fill `digits` with each value's d.ddddddd, less the point. False if one doesn't fit."""
    misfits = 0
    for i in range(len(values)):
        value = values[i]
        misfits += np.signbit(value) | (not value < 9)
        digits[i] = _eight_digits(uint32(np.int32(np.rint(np.float64(value) * 1e7))))
    return misfits == 0


@kernel
def _print_rows(
    rows: np.ndarray,
    histograms: int,
    separator: int,
    trailing: int,
    digits: np.ndarray,
    text: np.ndarray,
) -> int:
    """Return the number of bytes printed, or -1 for a value that can't be."""
    width, at = rows.shape[1], 0
    for r in range(len(rows)):
        row = rows[r]
        fixed_from = histograms if _spell_fractions(row[histograms:], digits) else width
        for column in range(fixed_from):
            value = row[column]
            if not abs(value) < LARGEST:
                return -1
            if column == 0:
                at = _print_whole(uint64(abs(value)), text, at)
            else:
                text[uint64(at)] = separator
                at = _print_fixed(value, 6 if column < histograms else 7, text, at + 1)
        for i in range(width - fixed_from):
            word = digits[i]
            store_word(text, at, uint16(word << uint64(8) | uint64(separator)))
            store_word(text, at + 2, word & ~uint64(0xFF) | uint64(POINT))
            at += 10
        text[at] = separator
        text[at + trailing] = LINE_FEED
        at += trailing + 1
    return at
