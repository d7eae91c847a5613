"""Gene names that a spreadsheet, R or a paste has changed."""

import re
from collections.abc import Collection, Iterable

from gbp_dist.data.names import Names, as_names, union
from gbp_dist.errors import InputError, examples

_MONTH = "(?:jan|feb|mar|mär|mrz|apr|may|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez)"
_DATE = re.compile(
    rf"\d\d?[-/. ]+{_MONTH}(?:[-/ ]\d\d+)?|{_MONTH}[-/ ]\d\d"
    r"|\d{4}-\d\d-\d\d(?:[ T]00:00:00)?|\d\d?[/.]\d\d?[/.]\d{4}",
    re.IGNORECASE,
)
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\xad\u200b\u200e\u200f\u2060\ufeff]")


def gene_names(names: Iterable[str], where: str) -> Names:
    """``names``, refusing what a spreadsheet or a paste has damaged or added."""
    array = as_names(names)
    dates = list(dict.fromkeys(filter(_DATE.fullmatch, array)))
    # A date that lost its format is a count of days: 44256 is 1 March 2021.
    if 10 * len(digits := list(filter(str.isdigit, array))) < len(array):
        dates += [name for name in digits if len(name) == 5 and "36000" < name < "50000"]
    if dates:
        raise InputError(
            f"{where} has dates in place of gene names: {examples(dates, 30)}. A spreadsheet does this to "
            "symbols such as MARCH1 and SEPT2, and two genes can become one date. Restore the symbols."
        )
    if len(array) > 1 and array[-1].lower() in ("total", "grand total", "sum", "mean", "average"):
        raise InputError(f"{where} ends with {array[-1]}, which is not a gene. Remove that row or column.")
    if hidden := [repr(name) for name in array if not name.isprintable() and _INVISIBLE.search(name)]:
        raise InputError(f"{where} has names with invisible characters: {examples(hidden)}. Retype them.")
    return array


def restore_r_names(header: Names, originals: Collection[str]) -> Names:
    """Undo R's ``make.names``, which turns NKX2-1 into NKX2.1 in a header, where ``originals`` show how."""
    present = set(header)
    if not any("." in name or name[:1] == "X" for name in present):
        return header
    rewritten = {
        re.sub(r"^(?=[\d_])", "X", re.sub(r"[^\w.]", ".", name)): name
        for name in sorted(set(originals) - present)
    }
    # A spelling that is itself among the originals is a gene of its own.
    for name in present.intersection(originals):
        rewritten.pop(name, None)
    return as_names(rewritten.get(name, name) for name in header)


def case_notes(*lists: Iterable[str]) -> tuple[str, ...]:
    """A note on names that differ only in letter case. They may be two genes, as dl and Dl are in the fly."""
    first: dict[str, str] = {}
    twins = [
        f"{other} and {name}"
        for name in union(*lists)
        if (other := first.setdefault(name.casefold(), name)) != name
    ]
    if not twins:
        return ()
    return (f"Names that differ only in letter case: {examples(twins, 3)}. They are different genes here.",)
