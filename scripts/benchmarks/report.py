"""Sets schedd's figures beside the peers' and the targets."""

import statistics
from collections import defaultdict
from dataclasses import dataclass

from figures import OURS, Figure
from targets import TARGETS, Target

HEADER = ["", "schedd (range)", "best peer (range)", "times better (range)", "target", "met"]


def samples_of(runs: list[Figure]) -> list[float]:
    return [sample for run in runs for sample in run.samples]


def median_of(runs: list[Figure]) -> float:
    return statistics.median(samples_of(runs))


def times_better(ours: float, theirs: float, unit: str) -> float:
    more, less = (ours, theirs) if unit.endswith("/s") else (theirs, ours)
    return more / less if less else float("inf")


@dataclass(frozen=True)
class Row:
    target: Target
    # Both have a figure for each round.
    ours: list[Figure]
    best_peer: list[Figure]

    def ratios(self) -> list[float]:
        """Each is of two runs that were made back to back."""
        pairs = zip(self.ours, self.best_peer, strict=False)
        return [times_better(ours.value, theirs.value, ours.unit) for ours, theirs in pairs]

    def is_met(self) -> bool | None:
        """None if that takes a peer which was not run."""
        value, target = median_of(self.ours), self.target
        if target.at_most is not None and value > target.at_most:
            return False
        if target.at_least is not None and value < target.at_least:
            return False
        if target.times is None:
            return True
        return statistics.median(self.ratios()) >= target.times if self.best_peer else None


def row_for(target: Target, figures: list[Figure]) -> Row | None:
    runs: dict[str, list[Figure]] = defaultdict(list)
    for figure in figures:
        if figure.workload == target.workload and figure.metric in (target.metric, *target.aliases):
            runs[figure.peer].append(figure)
    ours = runs.pop(OURS, [])
    if not ours:
        return None

    def lead_over(theirs: list[Figure]) -> float:
        return times_better(median_of(ours), median_of(theirs), ours[0].unit)

    rivals = [theirs for peer, theirs in runs.items() if peer in (target.against or runs)]
    return Row(target, ours, min(rivals, key=lead_over) if rivals else [])


def rows_for(figures: list[Figure]) -> list[Row]:
    return [row for target in TARGETS if (row := row_for(target, figures))]


def number(value: float) -> str:
    """With three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,f}".rstrip("0").rstrip(".")


def with_range(values: list[float], unit: str = "") -> str:
    text = f"{number(statistics.median(values))} {unit.replace('count', '')}".strip()
    least, most = number(min(values)), number(max(values))
    return text if least == most else f"{text} ({least} to {most})"


def cells_of(row: Row) -> list[str]:
    target, unit = row.target, row.ours[0].unit
    peer = ratio = ""
    if row.best_peer:
        peer = f"{row.best_peer[0].peer}: {with_range(samples_of(row.best_peer))}"
        ratio = with_range(row.ratios())
    bounds = (("{} times", target.times), ("≤ {}", target.at_most), ("≥ {}", target.at_least))
    aims = ", ".join(form.format(f"{bound:,}") for form, bound in bounds if bound is not None)
    verdict = {True: "yes", False: "NO", None: "no peer"}[row.is_met()]
    return [target.label, with_range(samples_of(row.ours), unit), peer, ratio, aims, verdict]


def table_of(figures: list[Figure]) -> str:
    """In Markdown. A workload that has no target gets a line for each of its figures."""
    lines = [HEADER, *map(cells_of, rows_for(figures))]
    aimed = {target.workload for target in TARGETS}
    others: dict[tuple[str, str], list[Figure]] = defaultdict(list)
    for figure in figures:
        if figure.workload not in aimed:
            others[figure.workload, figure.metric].append(figure)
    for (workload, metric), runs in others.items():
        lines.append([f"{workload}: {metric}", with_range(samples_of(runs), runs[0].unit)])
        lines[-1] += [""] * (len(HEADER) - len(lines[-1]))

    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
