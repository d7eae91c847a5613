"""What a finished benchmark gives: its verdicts, its tables and its report."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gbp_dist import console
from gbp_dist.errors import examples
from gbp_dist.graph.transitivity import transitivity
from gbp_dist.judging.benchmarking.runs import Contest
from gbp_dist.judging.benchmarking.splits import described
from gbp_dist.metrics.comparison import BASELINE, BY_SOURCE, Findings, Run, standings
from gbp_dist.metrics.evaluation import left_out_text
from gbp_dist.outputs import OutputFolder, write_text
from gbp_dist.reports.verdicts import terminal_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark:
    """What ``benchmark`` gives. Printing it shows the verdicts."""

    runs: list[Run]
    findings: Findings
    path: Path | None

    @property
    def results(self) -> "pd.DataFrame":
        """A row for each method and repeat."""
        import pandas as pd

        counts = ("n_pairs", "n_positive", "n_sources", "n_unlisted")
        return pd.DataFrame([run.row() for run in self.runs]).astype(dict.fromkeys(counts, "Int64"))

    @property
    def summary(self) -> "pd.DataFrame":
        """A row for each method, best first: its means, and its verdicts with their intervals."""
        import pandas as pd

        return pd.DataFrame([standing.row() for standing in self.findings.standings])

    @property
    def by_source(self) -> "pd.DataFrame":
        """A row for each method and test source: its means over the splits that tested it."""
        import pandas as pd

        rows = []
        for standing in self.findings.standings:
            own = {metric: standing.by_source(metric) for metric in BY_SOURCE}
            rows += [
                [standing.method, source, *(own[metric].get(source, math.nan) for metric in BY_SOURCE)]
                for source in sorted(own["n_positive"])
            ]
        return pd.DataFrame(rows, columns=["method", "source", *BY_SOURCE])

    @property
    def failed(self) -> list[str]:
        """The methods that failed on at least one split."""
        return [standing.method for standing in self.findings.standings if standing.status == "failed"]

    def __repr__(self) -> str:
        return terminal_table(self.findings.standings)


def findings_of(contest: Contest, runs: list[Run], facts: dict[str, list[str]], command: str) -> Findings:
    """The verdicts of a finished contest, with a note on whatever limits those on other tools."""
    outside = contest.outside
    assert contest.first is not None
    facts = facts | {"A yes": list(filter(None, [contest.first.train.rule]))} | outside.facts
    for side, labels in (("training", contest.first.train), ("test", contest.first.test)):
        if labels.provenance is not None:
            found = labels.provenance.findings(labels.off_diagonal().n_positive, len(labels.observed))
            facts[f"The first {side} labels"] = list(found)
    if outside.known.labels is not None:
        facts["Known to other tools"] = described(outside.known.labels)
    elif outside.known:
        facts["Known to other tools"] = [f"The perturbations {examples(outside.known.sources)}."]
    facts["Test pairs left out"] = [f"Over all splits: {left_out_text(contest.left_out)}."]
    if outside.names and contest.left_out["seen"] + contest.left_out["known"]:
        console.note(
            "Every method is judged without the test pairs that a tool may have seen: "
            f"{left_out_text(contest.left_out)}. A file for each {{repeat}} keeps them."
        )
    if unscored := contest.left_out["unscored"]:
        judged = sum(run.metrics.get("n_pairs", 0) for run in runs if run.method == BASELINE)
        console.note(
            f"--subset left out {unscored:,} test pairs that have no score, so every method is judged on "
            f"{judged / (judged + unscored):.1%} of them."
        )
    train = contest.first.train.off_diagonal()
    first, notes = replace(contest.first, train=train), transitivity(train).notes
    findings = Findings(standings(runs), contest.cuts, facts, first, notes, command, contest.seed)
    for standing in findings.standings:
        if standing.method in outside.names:
            console.note(*(f"{standing.method}: {note}" for note in standing.notes))
    return findings


def write_report(benchmark: Benchmark, folder: OutputFolder) -> None:
    from gbp_dist.reports.pages import benchmark_page
    from gbp_dist.writers import write_table

    write_table(benchmark.results, folder.path_for("results.csv"))
    write_table(benchmark.summary, folder.path_for("summary.csv"))
    write_table(benchmark.by_source, folder.path_for("by_source.csv"))
    page = benchmark_page(benchmark.findings)
    files = {f"figures/{name}.svg": svg for name, svg in page.figures.items()} | {"report.html": page.html}
    for name, text in files.items():
        write_text(folder.path_for(name), text)
    console.note(f"The report is {folder.path / 'report.html'}")
