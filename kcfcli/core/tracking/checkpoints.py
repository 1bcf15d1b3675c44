"""Copies of a forward pass under way, from which it can be taken up again."""

SPACING = 25  # frames
BUDGET = 256_000_000  # bytes


class Checkpoints:
    """States by the frame after which they were taken, within a budget of memory.

    A user's next change is likely to be near the last, so they are kept densest there.
    """

    def __init__(self, spacing: int = SPACING, budget: int = BUDGET) -> None:
        self._spacing, self._budget = spacing, budget
        self._states: dict[int, bytes] = {}
        self._focus = 0

    def is_due(self, number: int) -> bool:
        return number % self._spacing == 0

    def add(self, number: int, state: bytes) -> None:
        """Keep a state that is later than all the others."""
        self._states[number] = state
        while sum(map(len, self._states.values())) > self._budget:
            del self._states[self._least_useful()]

    def rewind(self, before: int) -> tuple[int, bytes] | None:
        """Drop the states from a frame on, and return the last that is left, with its frame."""
        self._states = {number: state for number, state in self._states.items() if number < before}
        self._focus = before
        return next(reversed(self._states.items()), None)

    def _least_useful(self) -> int:
        """Return the one whose loss leaves the smallest gap, for its distance from the focus."""
        numbers = [0, *self._states]
        costs = {
            number: (after - before) / (abs(number - self._focus) + 4 * self._spacing)
            for before, number, after in zip(numbers, numbers[1:], numbers[2:], strict=False)
        }
        return min(costs, key=costs.__getitem__, default=numbers[-1])
