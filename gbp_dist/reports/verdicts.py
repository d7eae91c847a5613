"""The verdicts of a comparison in words, for the terminal and for the pages."""

import math
from collections.abc import Sequence

from gbp_dist.metrics.comparison import BASELINE, RANDOM, Standing
from gbp_dist.metrics.evaluation import shown
from gbp_dist.metrics.intervals import Interval


def interval_text(interval: Interval, form: str = ".3f") -> str:
    """An estimate with its interval in brackets."""
    if math.isnan(interval.estimate):
        return "undefined"
    if math.isnan(interval.low):
        return f"{interval.estimate:{form}} (no interval)"
    return f"{interval.estimate:{form}} ({interval.low:{form}} to {interval.high:{form}})"


def void_splits(ranked: Sequence[Standing]) -> list[str]:
    """A sentence if some splits could judge no method."""
    runs = ranked[0].rival if ranked else ()
    void = [run for run in runs if run.status == "skipped"]
    return [f"{len(void)} of {len(runs)} splits were skipped. {run.reason}" for run in void[:1]]


def headline(ranked: Sequence[Standing]) -> str:
    """The answer in one sentence."""
    rivals = [s for s in ranked if s.done and s.method not in (BASELINE, RANDOM)]
    better = [s.method for s in rivals if s.against_baseline == "better"]
    if not rivals:
        return "Only the baselines gave a result."
    if not better:
        if len(rivals) > 1:
            return "No method is shown to beat counting indegrees (OIP)."
        stands = "worse than" if rivals[0].against_baseline == "worse" else "not shown to beat"
        return f"{rivals[0].method} is {stands} counting indegrees (OIP)."
    names = " and ".join(filter(None, [", ".join(better[:-1]), better[-1]]))
    return f"{names} {'beats' if len(better) == 1 else 'beat'} counting indegrees (OIP)."


def terminal_table(ranked: Sequence[Standing]) -> str:
    """A line for each method, then the troubles and the headline."""
    rows = [["method", "AUC", "AP", "AUC less OIP's (95%)", "verdict", "AUC per target (95%)", "against 0.5"]]
    for standing in (standing for standing in ranked if standing.done):
        gain = "" if standing.method == BASELINE else interval_text(standing.gain, "+z.3f")
        means = [shown(standing.mean(metric)) for metric in ("auc", "average_precision")]
        per_target = [interval_text(standing.per_target), standing.against_chance]
        rows.append([standing.method, *means, gain, standing.against_baseline, *per_target])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"{standing.method} {trouble}" for standing in ranked for trouble in standing.troubles]
    return "\n".join([*lines, *void_splits(ranked), "", headline(ranked)])
