"""A quantity as each round measured it."""

import operator
import statistics
from typing import Callable, Iterable


class Series(float):
    """As a number, it is the median of its rounds.

    Arithmetic goes round by round. So a ratio of two series is the median of ratios between
    neighbours in time, which a machine that changes speed disturbs little, and it has a spread.
    """

    rounds: tuple[float, ...]

    def __new__(cls, values: Iterable[float]) -> "Series":
        rounds = tuple(values)
        series = super().__new__(cls, statistics.median(rounds))
        series.rounds = rounds
        return series

    def middle_half(self) -> tuple[float, float]:
        """Needs two rounds."""
        low, _, high = statistics.quantiles(self.rounds, method="inclusive")
        return low, high

    def _each(self, operation: Callable[[float, float], float], other: float) -> "Series":
        others = other.rounds if isinstance(other, Series) else (other,) * len(self.rounds)
        return Series(operation(*pair) for pair in zip(self.rounds, others, strict=True))

    def __add__(self, other: float) -> "Series":
        return self._each(operator.add, other)

    def __sub__(self, other: float) -> "Series":
        return self._each(operator.sub, other)

    def __mul__(self, other: float) -> "Series":
        return self._each(operator.mul, other)

    def __truediv__(self, other: float) -> "Series":
        return self._each(operator.truediv, other)

    def __rtruediv__(self, other: float) -> "Series":
        return Series(other / value for value in self.rounds)
