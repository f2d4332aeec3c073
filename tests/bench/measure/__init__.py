"""What a benchmark row is written with. See docs/performance.md."""

from .bench import BUILD, SOURCE, Bench, Missing, Pairs, row
from .figure import Figure, at_least, at_most, at_most_more, no_fewer, reaches

__all__ = [
    "BUILD",
    "SOURCE",
    "Bench",
    "Figure",
    "Missing",
    "Pairs",
    "at_least",
    "at_most",
    "at_most_more",
    "no_fewer",
    "reaches",
    "row",
]
