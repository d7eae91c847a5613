"""Readers as they are called in Python, slips included."""

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gbp_dist as gd
from gbp_dist.errors import InputError
from gbp_dist.readers import read_gene_features, read_labels, read_names, read_scores, read_screen

NAMES = ["control", "control", "A", "B"]
VALUES = pd.DataFrame({"A": [1.5, 2, 3, 4], "B": [5.5, 6, 7, 8]}, list("wxyz"))
PAIRS = pd.DataFrame({"source": list("AAB"), "target": list("BCC"), "label": [1, 0, 1]})


def test_an_object_of_another_kind_is_named():
    screen, labels = read_screen(VALUES, perturbation=NAMES), read_labels(PAIRS)
    result = gd.predict(labels, method="oip", workers=1)
    for read, source, message in [
        (read_labels, anndata.AnnData(VALUES), r"Expected labels, but got a screen \(AnnData\).*\.label\("),
        (read_labels, screen, r"Expected labels, but got a screen \(Screen\).*\.label\("),
        (read_labels, result, r"Expected labels, but got scores \(Result\).*swapped"),
        (read_screen, labels, "Expected a screen, but got labels.*swapped: predict"),
        (read_screen, result, "Expected a screen, but got scores"),
        (read_scores, labels, "Expected scores, but got labels.*swapped: evaluate"),
        (read_scores, screen, "Expected scores, but got a screen.*predict"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source)


def test_a_gene_in_place_of_a_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"does not exist.*a list: \['YKR021W'\]"):
        read_names("YKR021W")
    with pytest.raises(InputError, match=r"does not exist. Check the path.$"):
        read_names("genes.txt")


@pytest.mark.parametrize("form", [pd.DataFrame, anndata.AnnData])
@pytest.mark.parametrize(
    "given",
    [
        NAMES,
        np.array(NAMES),
        pl.Series(NAMES),
        pd.Series(NAMES),
        pd.Series(NAMES, VALUES.index, dtype="category")[::-1],
        dict(zip("zyxw", NAMES[::-1], strict=True)),
    ],
)
def test_a_perturbation_for_each_sample(form, given):
    source = form(VALUES)
    screen = read_screen(source, perturbation=given)
    assert list(screen.perturbations) == NAMES
    assert list(screen.samples) == list("wxyz")
    assert screen.read().tolist() == VALUES.to_numpy().tolist()
    assert "perturbation" not in getattr(source, "obs", source)


def test_a_list_keeps_to_the_order_of_shuffled_rows():
    frame = VALUES.set_axis([3, 2, 1, 0])
    for source in (frame, pl.from_pandas(frame)):
        assert list(read_screen(source, perturbation=NAMES).perturbations) == NAMES


def test_the_column_that_gave_the_perturbations_is_no_gene():
    frame = VALUES.assign(code=[0, 0, 1, 2])
    screen = read_screen(frame, perturbation=frame["code"].map({0: "control", 1: "A", 2: "B"}))
    assert (list(screen.genes), list(screen.perturbations)) == (["A", "B"], NAMES)
    assert list(frame["code"]) == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("source", "given", "message"),
    [
        (VALUES, NAMES[:3], "3 values, but there are 4 samples"),
        (VALUES, pd.Series(NAMES, list("wxyq")), "do not match the samples"),
        (VALUES, pd.Series(NAMES, list("abcd")), "do not match the samples"),
        ("screen.csv", NAMES, "only for a DataFrame or an AnnData"),
    ],
)
def test_perturbations_that_do_not_fit_the_samples(source, given, message):
    with pytest.raises(InputError, match=message):
        read_screen(source, perturbation=given)


@pytest.mark.parametrize(
    ("read", "source"),
    [
        (read_screen, VALUES.assign(perturbation=NAMES)),
        (read_labels, PAIRS),
        (read_scores, PAIRS.rename(columns={"label": "score"})),
        (read_gene_features, VALUES.assign(remark="text")),
    ],
)
def test_quiet(read, source, capsys):
    read(source, quiet=True)
    assert not capsys.readouterr().err
    read(source)
    assert "the DataFrame" in capsys.readouterr().err
