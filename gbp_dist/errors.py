"""The two ways in which a call fails, and the phrases that their messages share."""

import difflib
from collections.abc import Callable, Collection, Iterable
from inspect import signature
from itertools import islice
from typing import Any


class InputError(ValueError):
    """The user can mend it. The message gives the cause and the remedy; the command exits 2."""


class TooLargeError(InputError):
    """The input is past a method's stated size. A benchmark shows the method as skipped."""


class UnreadableError(InputError):
    """A file could not be read. In a benchmark's task that is a failure, and no reason to skip."""


class RunError(RuntimeError):
    """The input was sound but the work failed; the command exits 1."""


def explained(error: BaseException) -> str:
    """Our own message as it is, and any other after its type."""
    return str(error) if isinstance(error, InputError | RunError) else f"{type(error).__name__}: {error}"


def counted(number: Any, noun: str) -> str:
    """Such as "1 gene" or "2,000 genes"."""
    return f"{number:,} {noun}{'s' * int(number != 1)}"


def examples(names: Collection[object], most: int = 5) -> str:
    """The first few of ``names``, and how many more there are."""
    shown = ", ".join(str(name) for name in islice(names, most))
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def nearest(name: str, candidates: Iterable[str]) -> str:
    """A sentence, with a leading space, offering the candidates most like ``name``; else nothing."""
    by_case = {candidate.casefold(): candidate for candidate in candidates}
    close = difflib.get_close_matches(name.casefold(), by_case, n=3)
    return f" Did you mean {' or '.join(by_case[match] for match in close)}?" if close else ""


def option_flag(keyword: str) -> str:
    """The command's option for a Python keyword."""
    return "--" + keyword.replace("_", "-")


def refuse_unused(keywords: Iterable[str], reason: str) -> None:
    """Refuse these options, if there are any, since they would be ignored."""
    if flags := ", ".join(map(option_flag, keywords)):
        raise InputError(f"{flags} would have no effect: {reason}.")


def refuse_unknown(function: Callable[..., Any], given: Iterable[str], passed_on: Collection[str]) -> None:
    """Refuse a keyword that ``function`` took only as part of its ``**options``."""
    for keyword in given:
        if keyword not in passed_on:
            own = signature(function).parameters.values()
            known = [*(option.name for option in own if option.kind != option.VAR_KEYWORD), *passed_on]
            close = nearest(keyword, known) or f" It has {', '.join(known)}."
            raise InputError(f"{function.__name__} has no option {keyword!r}.{close}")


def size(n_bytes: float) -> str:
    """A number of bytes as people read it."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:.3g} {unit}"
    return f"{n_bytes / 1e3:.3g} kB"
