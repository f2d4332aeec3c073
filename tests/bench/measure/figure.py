"""A figure is a subject against its baseline, over several rounds, and the target for it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import floor, log10
from statistics import median


def rounded(value: float) -> str:
    """Three significant digits, or all those of a whole part that is longer; four just above 1."""
    if 1 < value < 1.1:
        return f"{value:.3f}"
    if value == int(value):
        return f"{int(value):,}"
    return f"{value:,.{max(0, 2 - floor(log10(abs(value))))}f}"


@dataclass
class Target:
    """`compare` makes one round's result from its subject and baseline. In `words` and `result`,
    {} stands for a number, and {unit} for the figure's unit."""

    compare: Callable[[float, float], float]
    limit: float
    is_floor: bool
    words: str
    result: str = "{}"

    def holds(self, value: float) -> bool:
        return value >= self.limit if self.is_floor else value <= self.limit


def ratio(subject: float, baseline: float) -> float:
    return subject / baseline


def at_least(limit: float) -> Target:
    return Target(ratio, limit, True, "at least {}")


def at_most(limit: float) -> Target:
    return Target(ratio, limit, False, "at most {}")


def at_most_more(limit: float) -> Target:
    """A limit on the difference, in the figure's unit."""
    return Target(
        lambda ours, theirs: ours - theirs, limit, False, "at most {} {unit} more", "{} more"
    )


def no_fewer() -> Target:
    return Target(lambda ours, theirs: theirs - ours, 0, False, "none lost", "{} lost")


def stays_under(limit: float) -> Target:
    """A ceiling for the subject itself."""
    return Target(lambda ours, _: ours, limit, False, "at most {} {unit}")


def reaches(limit: float) -> Target:
    """A floor for the subject itself."""
    return Target(lambda ours, _: ours, limit, True, "at least {} {unit}")


@dataclass
class Figure:
    """A count, which is the same in every run, has one pair. A figure without a target informs."""

    what: str
    baseline: str
    pairs: list[tuple[float, float]]
    unit: str
    target: Target | None = None

    def results(self) -> list[float]:
        compare = self.target.compare if self.target else ratio
        return [compare(*pair) for pair in self.pairs]

    def is_met(self) -> bool | None:
        return self.target.holds(median(self.results())) if self.target else None

    def target_words(self) -> str:
        if not self.target:
            return ""
        return self.target.words.format(f"{self.target.limit:,g}", unit=self.unit).replace(
            "  ", " "
        )

    def medians(self) -> tuple[float, float]:
        subject, baseline = zip(*self.pairs, strict=True)
        return median(subject), median(baseline)

    def cells(self) -> list[str]:
        ours, theirs = (f"{rounded(value)} {self.unit}".strip() for value in self.medians())
        results = self.results()
        result = (self.target.result if self.target else "{}").format(rounded(median(results)))
        if len(results) > 1:
            result += f" ({rounded(min(results))} to {rounded(max(results))})"
        verdict = {True: "yes", False: "**no**", None: ""}[self.is_met()]
        return [self.what, ours, f"{theirs}: {self.baseline}", result, self.target_words(), verdict]

    def sentence(self) -> str:
        what, ours, theirs, result, target, _ = self.cells()
        verdict = "meets" if self.is_met() else "misses"
        return f"{what}: {ours} against {theirs}; {result}, which {verdict} the target of {target}"

    def as_json(self) -> dict:
        results = self.results()
        return {
            "what": self.what,
            "baseline": self.baseline,
            "unit": self.unit,
            "rounds": [{"subject": ours, "baseline": theirs} for ours, theirs in self.pairs],
            "median": median(results),
            "lowest": min(results),
            "highest": max(results),
            "target": self.target_words() or None,
            "met": self.is_met(),
        }
