"""The reference is complete, its docstrings agree with the code, and its examples run."""

import doctest
import json
import sys
from contextlib import chdir
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import mgrgcnn as mg

NOTEBOOKS = Path(__file__).parents[1] / "nbs"


def reference_entries():
    """Run the reference's cells, and gather what they show, in order."""
    sys.path.append(str(NOTEBOOKS))
    cells = json.loads((NOTEBOOKS / "reference.ipynb").read_text(encoding="utf-8"))["cells"]
    namespace, entries = {}, []
    for source in ("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"):
        if source.startswith("show_doc("):
            entry = eval(source, namespace)
            entries += [entry, *entry.methods]
        else:
            exec(source, namespace)
    return entries


ENTRIES = reference_entries()
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=repr)


def names_in(section):
    return [name.strip().lstrip("\\*") for item in section for name in item.name.split(",")]


def test_every_public_name_is_in_the_reference():
    shown = {entry.name for entry in ENTRIES}
    shown |= {name.rpartition(".")[0] for name in shown}
    public = {f"mg.{name}" for name in mg.__all__} | {f"mg.datasets.{name}" for name in mg.datasets.__all__}
    assert public - shown == set()


@each_entry
def test_a_docstring_is_complete(entry):
    sections = entry.sections
    assert "".join(sections["Summary"]), "no summary"
    assert sections["Returns"] or sections["Attributes"], "no Returns or Attributes"
    if entry.is_called:
        assert sorted(names_in(sections["Parameters"])) == sorted(entry.signature.parameters)
        assert all(argument.desc for argument in sections["Parameters"]), "an argument has no meaning"
        assert doctest.DocTestParser().get_examples("\n".join(sections["Examples"])), "no example"


def test_an_entry_shows_its_signature_arguments_and_example():
    page = next(entry for entry in ENTRIES if entry.name == "mg.pool")._repr_markdown_()
    assert "level: float = 0.95" in page and "\nlevel\n:   " in page and "mg.pool(fits)" in page
    assert ">>>" not in page and "---" not in page


def test_the_examples_run_in_order(tmp_path):
    namespace = {"mg": mg, "np": np, "pd": pd}
    failures = {}
    with chdir(tmp_path):
        for entry in ENTRIES:
            try:
                exec(doctest.script_from_examples("\n".join(entry.sections["Examples"])), namespace)
            except Exception as error:
                failures[entry.name] = repr(error)
            plt.close("all")
    assert not failures, "\n".join(f"{name}: {error}" for name, error in failures.items())
