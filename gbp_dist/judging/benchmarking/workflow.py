"""A benchmark from its options to its report."""

import math
import os
from contextlib import ExitStack
from inspect import signature
from typing import Any

from gbp_dist import console
from gbp_dist.data.fingerprint import fingerprint
from gbp_dist.engines import Computing
from gbp_dist.engines.session import Session
from gbp_dist.errors import InputError, option_flag, refuse_unknown, refuse_unused
from gbp_dist.folder import Folder
from gbp_dist.judging.benchmarking.folder import RunFolder
from gbp_dist.judging.benchmarking.knowing import with_knowledge
from gbp_dist.judging.benchmarking.methods import default_methods, entrants, refuse_repeated, with_score_order
from gbp_dist.judging.benchmarking.outcome import Benchmark, findings_of, write_report
from gbp_dist.judging.benchmarking.outside import OutsideTools
from gbp_dist.judging.benchmarking.runs import Contest
from gbp_dist.judging.benchmarking.splits import REPEATS, SPLIT_OPTIONS, given_splits, made_splits
from gbp_dist.judging.benchmarking.tools import NAMING, Tool, expression_tools, scoring_tools
from gbp_dist.metrics.evaluation import Cuts
from gbp_dist.outputs import Location, OutputFolder, is_path, path_of, without_secrets
from gbp_dist.prediction.knowing import Wanted
from gbp_dist.screening.inputs import Inputs
from gbp_dist.screening.options import SplitOptions
from gbp_dist.store.measuring import delete_progress
from gbp_dist.version import build

METHOD_OPTIONS = ("q", "draws", "sampler", "bins", "components")
_FILE_OPTIONS = ("background", "test_sources", "panel", "samples", "guides", "only_samples")


def _python_call(arguments: dict[str, Any]) -> str:
    """The call to repeat, with ``...`` for what was in memory."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(text, value))}]"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {text(item)}" for key, item in value.items()) + "}"
        if is_path(value):
            return repr(without_secrets(os.fspath(value)))
        return repr(value) if isinstance(value, int | float | None) else "..."

    defaults = {name: parameter.default for name, parameter in signature(benchmark).parameters.items()}
    given = {key: value for key, value in arguments.items() if text(value) != text(defaults.get(key))}
    return f"gd.benchmark({', '.join(f'{key}={text(value)}' for key, value in given.items())})"


def _check(options: dict[str, Any], time_limit: float | None) -> None:
    refuse_unknown(benchmark, options, (*SPLIT_OPTIONS, *METHOD_OPTIONS))
    if time_limit is not None and not 0 < time_limit < math.inf:
        raise InputError(f"--time-limit is {time_limit}; give a number of seconds above 0.")


def _tools(
    scores: Any, expression: Any, order: str | None, turned: bool, options: dict[str, Any], has_screen: bool
) -> list[Tool]:
    """The other tools. With no screen, the reading options are their expression's, and leave ``options``."""
    if turned and scores is None:
        refuse_unused(["sources_in_columns"], "no --scores were given")
    naming = {option: options[option] for option in NAMING if option in options}
    if expression is not None and not has_screen:
        naming = {option: options.pop(option) for option in (*NAMING, "layer") if option in options}
    reading = {"score_order": order, "sources_in_columns": turned}
    return scoring_tools(scores, reading) + expression_tools(expression, naming, has_screen)


def _plan(settings: dict[str, Any], outside: OutsideTools) -> dict[str, str]:
    """What, besides the splits, must be as it was for a benchmark to resume."""
    known = {"known": outside.known.labels or sorted(outside.known.sources) or None}
    settings = dict.fromkeys(METHOD_OPTIONS) | settings | known
    plan = {option_flag(option): fingerprint(value) for option, value in settings.items()}
    return plan | outside.digests() | {"the version of gbp-dist": build()}


def _paths(screen: Any, others: list[Any], options: dict[str, Any]) -> list[str | None]:
    """The inputs that the output must not overlap."""
    screens = screen if isinstance(screen, list | tuple) else [screen]
    return list(map(path_of, (*screens, *others, *map(options.get, _FILE_OPTIONS))))


def benchmark(
    screen: Any = None,
    labels: Any = None,
    methods: Any = None,
    splits: Any = None,
    scores: Any = None,
    known: Any = None,
    label_free: bool = False,
    repeats: int | None = None,
    out: Location | None = None,
    engine: Any = "local",
    *,
    expression: Any = None,
    subset: bool = False,
    score_order: str | None = None,
    sources_in_columns: bool = False,
    knowledge: Any = None,
    reference: Any = None,
    gene_features: Any = None,
    time_limit: float | None = None,
    k: int = Cuts.k,
    max_fpr: float = Cuts.max_fpr,
    seed: int = 0,
    address: str | None = None,
    workers: int | None = None,
    memory: int | str | None = None,
    wait: float | str | None = None,
    overwrite: bool = False,
    quiet: bool = False,
    command: str | None = None,
    **options: Any,
) -> Benchmark:
    """Judge ``methods`` (names or objects) and other tools' ``scores`` beside OIP and a random score.

    The splits are ``repeats`` (10) random ones of ``screen`` or ``labels``, or those of ``splits``: a folder
    or a list from ``split``. ``scores`` maps a name to a list with a table for each split, to a path with
    ``{repeat}`` in it, or, with ``known`` or ``label_free``, to one table. ``expression`` does the same for
    predicted cells or means. All are judged on the same pairs.

    ``options`` are those of ``split`` and ``label``, and ``q``, ``draws``, ``sampler``, ``bins`` and
    ``components`` for the methods that take them. A method that fails, or outlasts ``time_limit`` seconds on
    a split, is listed in ``failed``. With ``out`` the report is written, and a second call does only what is
    missing. ``command`` is what the report gives as the way to repeat it.
    """
    call = {name: value for name, value in locals().items() if name != "options"}
    options = {option: value for option, value in options.items() if value is not None}
    _check(options, time_limit)
    command = command or _python_call(call | options)
    tuning = {option: options.pop(option) for option in METHOD_OPTIONS if option in options}
    cuts, computing = Cuts(k, max_fpr), Computing.of(engine, address, workers, memory, wait)
    with console.quietly(quiet), Session(computing) as session, ExitStack() as held:
        tools = _tools(scores, expression, score_order, sources_in_columns, options, screen is not None)
        chosen = None
        if methods is not None or tools:
            effects = score_order == "effect" or any(tool.option == "--expression" for tool in tools)
            chosen = entrants(methods or [], tuning, time_limit, effects)
        paths = _paths(screen, [labels, splits, known], options)
        keep_in = (
            None if out is None else Folder.at(OutputFolder(out, "benchmark", paths, overwrite=True).path)
        )
        wanted = Wanted.of(knowledge, reference, gene_features)
        wanted.check_paths()
        if splits is None:
            chosen = chosen or entrants(default_methods(screen is not None), tuning, time_limit)
            # A named test set is one split. Repeats of it differ only in how the controls are divided.
            count = repeats if repeats is not None else 1 if "test_sources" in options else REPEATS
            splitting = SplitOptions.of(options | {"seed": seed, "repeats": count})
            tried = [entrant.method for entrant in chosen]
            source = made_splits(
                Inputs.of(screen, labels, options | {"knowledge": knowledge}),
                splitting,
                tried,
                session,
                keep_in,
            )
        else:
            source = given_splits(splits, screen, repeats, options, session)
            if labels is not None:
                console.note("The labels are those of --splits; the others that were given are not used.")
            chosen = chosen or entrants(default_methods(source.has_screen), tuning, time_limit)
        if score_order is not None and scores is None:
            chosen = with_score_order(chosen, score_order)
        outside = OutsideTools(tools, known, label_free, subset, source.users_repeats)
        refuse_repeated([entrant.method.name for entrant in chosen] + outside.names)
        if not (knowing := any(entrant.method.about.knowledge for entrant in chosen)):
            refuse_unused(wanted.options, "none of the methods uses knowledge")
        source, gathered = with_knowledge(source, wanted, computing.workers)

        folder = RunFolder(out, [*paths, *map(path_of, wanted.inputs), *outside.paths], overwrite)
        if out is not None:
            settings = {"seed": seed, "k": k, "max_fpr": max_fpr, "knowledge": gathered.digests} | tuning
            folder.compare(source.plan() | _plan(settings, outside))
        by_name = {entrant.method.name: entrant for entrant in chosen}
        contest = Contest(by_name, outside, cuts, seed, gathered.knowledge, session, folder)
        runs = contest.run(source.numbered, held)
        if knowing and contest.first is not None:
            wanted.suggest(contest.first.train)

        findings = findings_of(contest, runs, source.facts, command)
        made = Benchmark(runs, findings, None if folder.files is None else folder.files.path)
        if folder.files is not None:
            write_report(made, folder.files)
            delete_progress(Folder.at(folder.files.path))
        if made.failed:
            console.note(f"Failed on at least one split: {', '.join(made.failed)}.")
    return made
