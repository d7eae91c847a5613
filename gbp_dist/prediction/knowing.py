"""Gather a run's knowledge and references, under the run's own gene names.

The readers are imported on use, since workers import this module and never read a table.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from gbp_dist.console import note
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.data.knowledge import GeneFacts, Knowledge, Reference
from gbp_dist.data.labels import Labels
from gbp_dist.data.names import Names, positions, union, without
from gbp_dist.data.overlap import overlap
from gbp_dist.data.screen import Screen
from gbp_dist.data.synonyms import Matcher, NameTable, Synonyms
from gbp_dist.errors import InputError, counted, examples

Run = Sequence[Labels | Screen | Names | None]
"""Whatever names a run's genes: its labels, its screen and its sources."""

_GENOME, _LEAST_SHARE, _LEAST_NAMED = 3000, 0.25, 0.4
"""Knowledge of that many genes must hold this share of the run's genes, or the run this share of its own.
A table of names lists all of an organism's genes, so more is asked of it."""
_UNITS = {"sets": "gene set", "network": "edge", "table": "feature", "names": "name", "reference": "source"}


@dataclass(frozen=True)
class Used:
    """What a result records of one file. ``covered`` counts the run's genes that it knows, or perturbs."""

    name: str
    kind: str
    size: int
    covered: int
    out_of: int
    digest: str
    credit: str | None = None
    same_experiment: bool | None = None
    """Of a reference, beside the run's labels. None if they share too little to tell."""

    def __str__(self) -> str:
        return (
            f"{self.name}: {counted(self.size, _UNITS[self.kind])}, covering {self.covered:,} of the run's "
            f"{self.out_of:,} genes."
        )


def described(files: Iterable[Used]) -> list[str]:
    """What each file covers, and then whom to credit."""
    files = list(files)
    return [*map(str, files), *dict.fromkeys(used.credit for used in files if used.credit)]


@dataclass(frozen=True, eq=False)
class Gathered:
    knowledge: Knowledge = field(default_factory=Knowledge)
    used: tuple[Used, ...] = ()

    @property
    def records(self) -> list[dict[str, Any]]:
        return list(map(asdict, self.used))

    @property
    def notes(self) -> list[str]:
        return described(self.used)

    @property
    def digests(self) -> list[tuple[str, str]]:
        return [(used.name, used.digest) for used in self.used]


def _several(given: Any) -> tuple[Any, ...]:
    if given is None:
        return ()
    return tuple(given) if isinstance(given, list | tuple) else (given,)


def _axes(run: Run) -> tuple[Names, Names]:
    sources, targets = [], []
    for part in run:
        if isinstance(part, Labels | Screen):
            sources.append(part.sources)
            targets.append(part.targets if isinstance(part, Labels) else part.genes)
        elif part is not None:
            sources.append(part)
    return union(*sources), union(*targets)


def _shared(names: Names, matcher: Matcher) -> int:
    return int((positions(matcher.genes, names) >= 0).sum())


def _some(names: Names) -> str:
    return examples(names[:: len(names) // 4 + 1])


def _refuse_strangers(option: str, names: Names, matcher: Matcher, least: float = _LEAST_SHARE) -> None:
    """Organisms share some symbols, such as RPL3 in yeast and in humans, so a few in common prove nothing."""
    shared = _shared(names, matcher)
    few = len(names) >= _GENOME and shared < least * min(len(names), len(matcher.genes))
    if shared and not few:
        return
    theirs, ours = without(names, matcher.genes), without(matcher.genes, names)
    raise InputError(
        f"{option} has {f'only {shared:,}' if shared else 'none'} of the run's "
        f"{len(matcher.genes):,} genes. It has {_some(theirs)}; the run has "
        f"{_some(ours)}. Check the organism. If the genes only go by other names, "
        "add a table of names with --knowledge."
    )


def _matched(content: GeneFacts | NameTable, matcher: Matcher) -> tuple[GeneFacts | None, Names]:
    """A file's facts under the run's names, and the genes that it knows."""
    if isinstance(content, NameTable):
        meant = content.synonyms.meanings(matcher.genes)
        return None, union(meant, without(content.synonyms.genes, union(meant.values())))
    facts = matcher.facts(content)
    return facts, facts.genes


def _unused(name: str, used: list[Used]) -> str:
    taken = {other.name for other in used}
    return next(
        new for n in range(1, len(taken) + 2) if (new := name if n == 1 else f"{name} {n}") not in taken
    )


def _size(content: GeneFacts | NameTable) -> int:
    if isinstance(content, NameTable):
        return len(content.synonyms.names)
    return content.values.nnz // 2 if content.kind == "network" else len(content.features)


def _same_experiment(reference: Reference, run: Run) -> bool | None:
    given = [part for part in run if isinstance(part, Labels)]
    verdicts = []
    for labels in (*given, *filter(None, (labels.held_out for labels in given))):
        if (found := overlap(reference.labels, labels)).same_experiment:
            note(
                f"The reference {reference.name} is evidently the same experiment as the labels: {found}. "
                "Its pairs are answers and not predictions, so this run cannot be judged."
            )
            return True
        verdicts.append(found.same_experiment)
    return False if False in verdicts else None


@dataclass(frozen=True, eq=False)
class Wanted:
    """What was given for each of the three options, before anything is read."""

    knowledge: tuple[Any, ...]
    reference: tuple[Any, ...]
    gene_features: tuple[Any, ...]

    @classmethod
    def of(cls, knowledge: Any = None, reference: Any = None, gene_features: Any = None) -> "Wanted":
        return cls(*map(_several, (knowledge, reference, gene_features)))

    @property
    def options(self) -> list[str]:
        """The keywords that were given."""
        return [option for option, given in vars(self).items() if given]

    @property
    def inputs(self) -> tuple[Any, ...]:
        return *self.knowledge, *self.reference, *self.gene_features

    def check_paths(self) -> None:
        """Refuse a mistyped local path before a screen is measured."""
        if self.options:
            from gbp_dist.readers.knowledge.read import check_paths

            check_paths(self.knowledge, self.reference + self.gene_features)

    def suggest(self, labels: Labels) -> None:
        """Say what to add, if nothing is known of genes whose names look real."""
        if self.knowledge or self.gene_features:
            return
        from gbp_dist.readers.knowledge.downloading import likely_organism

        if organism := likely_organism(union(labels.sources, labels.targets)):
            note(
                "No --knowledge was given, so little tells one untested source from another. If these are "
                f"{organism} genes, add --knowledge {organism}, which downloads STRING once, or a file."
            )

    def gather(self, run: Run, workers: int | None = None) -> Gathered:
        """Read and match everything, and say what each file covers."""
        if not self.options:
            return Gathered()
        from gbp_dist.readers.knowledge.read import Read, read_gene_features, read_knowledge, shown
        from gbp_dist.screening.references import read_references

        reads = read_knowledge(self.knowledge)
        reads += [
            Read(shown("--gene-features", table), [read_gene_features(table)]) for table in self.gene_features
        ]
        contents = [content for read in reads for content in read.contents]
        tables = [content.synonyms for content in contents if isinstance(content, NameTable)]
        matcher = Matcher(Synonyms.joined(tables), *_axes(run))
        facts, references, used = [], [], list[Used]()
        for read in reads:
            matched = [_matched(content, matcher) for content in read.contents]
            _refuse_strangers(read.option, union(*(genes for _, genes in matched)), matcher)
            if named := [genes for renamed, genes in matched if renamed is None and len(genes) >= _GENOME]:
                _refuse_strangers(read.option, union(*named), matcher, _LEAST_NAMED)
            for content, (renamed, genes) in zip(read.contents, matched, strict=True):
                name, covered = _unused(content.name, used), _shared(genes, matcher)
                counts = _size(content), covered, len(matcher.genes)
                used.append(Used(name, content.kind, *counts, fingerprint(content), read.credit))
                if covered and renamed is not None:
                    facts.append(replace(renamed, name=name))
        for given, other in zip(self.reference, read_references(self.reference, workers), strict=True):
            labels, name = matcher.labels(other.labels), _unused(other.name, used)
            _refuse_strangers(shown("--reference", given), union(labels.sources, labels.targets), matcher)
            references.append(Reference(name, labels))
            same = _same_experiment(references[-1], run)
            counts = len(labels.observed), _shared(labels.labelled_sources, matcher), len(matcher.genes)
            used.append(Used(name, "reference", *counts, fingerprint(other.labels), None, same))
        gathered = Gathered(Knowledge(tuple(facts), tuple(references)), tuple(used))
        note(*gathered.notes)
        return gathered


def gather(knowledge: Any = None, reference: Any = None, *, run: Run) -> Gathered:
    return Wanted.of(knowledge, reference).gather(run)
