"""Lines of decimal numbers to rows."""

import numpy as np
from numpy import uint64

from kcfcli.core.compiled import inline, kernel
from kcfcli.core.formats.features.words import load_word

PADDING = 16  # bytes that must exist after the text, as whole words are read
ZERO, POINT, MINUS, PLUS, LINE_FEED, SPACE, HASH, EXPONENT = b"0.-+\n #e"

# Why parsing stopped.
PAUSED, COMMENT, WRONG_COUNT, NOT_A_NUMBER = range(4)

POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(-99, 100)])
LARGEST = 1e12  # far above any feature, and its square fits a float32


@inline
def _is_gap(character: int, separator: int) -> bool:
    return (character <= SPACE) | (character == separator)


@inline
def _read_digits(text: np.ndarray, at: int, number: float) -> tuple[float, int]:
    """Append the digits at text[at] to `number`; also return where they end."""
    while ZERO <= text[uint64(at)] <= ZERO + 9:
        number = number * 10 + (text[uint64(at)] - ZERO)
        at += 1
    return number, at


@inline
def _read_sign(text: np.ndarray, at: int) -> tuple[int, int]:
    negative, positive = text[uint64(at)] == MINUS, text[uint64(at)] == PLUS
    return 1 - 2 * negative, at + (negative | positive)


@inline
def _read_number(text: np.ndarray, at: int) -> tuple[float, int]:
    """The number at text[at] and where it ends; an infinity if there is none."""
    sign, start = _read_sign(text, at)
    number, at = _read_digits(text, start, 0.0)
    whole, decimals, exponent = at - start, 0, 0.0
    if text[uint64(at)] == POINT:
        start = at + 1
        number, at = _read_digits(text, start, number)
        decimals = at - start
    if text[uint64(at)] | 0x20 == EXPONENT:
        direction, start = _read_sign(text, at + 1)
        exponent, at = _read_digits(text, start, 0.0)
        exponent = direction * exponent if at > start else 1e3
    power = decimals - exponent
    if whole + decimals == 0 or power < -99:
        return np.inf, at
    return sign * number / POWERS_OF_TEN[uint64(99 + min(power, 99))], at


@inline
def _read_fractions(text: np.ndarray, at: int, separator: int, values: np.ndarray) -> int:
    """Read a run of values written as 0.ddddddd, which most are; return how many."""
    for count in range(len(values)):
        head = load_word(text, at) & uint64(0xFFFF)
        word = load_word(text, at + 2) ^ (
            uint64(0x30303030303030) | uint64(separator) << uint64(56)
        )
        # Adding 0x76 to a byte sets its top bit unless it is a digit; 0x7F, unless it is zero.
        strays = (word | word + uint64(0x7F767676_76767676)) & uint64(0x80808080_80808080)
        if strays | head ^ uint64(ZERO | POINT << 8):
            return count
        word <<= uint64(8)
        word = (word * uint64(10 << 8 | 1) >> uint64(8)) & uint64(0x00FF00FF_00FF00FF)
        word = (word * uint64(100 << 16 | 1) >> uint64(16)) & uint64(0x0000FFFF_0000FFFF)
        values[count] = np.int64(word * uint64(10_000 << 32 | 1) >> uint64(32)) * 1e-7
        at += 10
    return len(values)


@kernel
def parse_lines(
    text: np.ndarray, at: int, end: int, separator: int, rows: np.ndarray
) -> tuple[int, int, int, int, int]:
    """Fill `rows` from the lines of text[at:end], passing over empty ones.

    Args:
        text: uint8, with a line feed at end - 1 and PADDING bytes after it.
        separator: The byte between values. White space also parts them.
        rows: (n, m) float32.

    Returns:
        Why it stopped; the start of the line where it did; the rows filled; the lines passed; the
        values read from that line.
    """
    width, filled, lines = rows.shape[1], 0, 0
    while at < end and filled < len(rows):
        start, row, count = at, rows[filled], 0
        if text[at] == HASH:
            return COMMENT, start, filled, lines, 0
        while text[uint64(at)] != LINE_FEED:
            if _is_gap(text[uint64(at)], separator):
                at += 1
                continue
            run = _read_fractions(text, at, separator, row[count:])
            at += 10 * run
            count += run
            if run == 0:
                value, at = _read_number(text, at)
                if not (abs(value) < LARGEST and _is_gap(text[uint64(at)], separator)):
                    return NOT_A_NUMBER, start, filled, lines, count
                if count < width:
                    row[count] = value
                count += 1
        if count not in (0, width):
            return WRONG_COUNT, start, filled, lines, count
        at += 1
        lines += 1
        filled += count > 0
    return PAUSED, at, filled, lines, 0
