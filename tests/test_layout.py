"""The package's imports follow the stages of nbs/, and make no circle."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import mgrgcnn as mg

ROOT = Path(__file__).parents[1]
STAGES = [re.sub(r"^\d+_", "", path.stem) for path in sorted((ROOT / "nbs").glob("[0-9][0-9]_*"))]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "mgrgcnn").rglob("*.py")
    if path.parent != ROOT / "mgrgcnn" or not path.name.startswith("_")
}
HOMES = {f"mgrgcnn.{name}": getattr(getattr(mg, name), "__module__", None) for name in mg.__all__}


def imported(source, package):
    """The modules of ours that `source` imports, at any depth, or reaches through the public names."""
    nodes, names, aliases = list(ast.walk(ast.parse(source))), set(), set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
            aliases |= {alias.asname or alias.name for alias in node.names if alias.name == "mgrgcnn"}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{base}.{alias.name}" for alias in node.names}
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in aliases:
            names.add(f"mgrgcnn.{node.attr}")
    modules = {name if name in MODULES else HOMES.get(name, name.rpartition(".")[0]) for name in names}
    return modules & set(MODULES)


IMPORTS = {
    name: imported(path.read_text(encoding="utf-8"), ".".join(path.relative_to(ROOT).parent.parts))
    for name, path in MODULES.items()
}


def stage(module):
    return STAGES.index(module.split(".")[1])


def test_every_way_to_import_is_seen():
    source = """
import numpy, mgrgcnn.glm, mgrgcnn as mg
from . import trials
from .. import __version__, BDMCMC
from ..core.tables import InputError
def late():
    from mgrgcnn.evaluation.report import write_report
    return mg.evaluate
"""
    expected = "glm evaluation.trials bdmcmc.estimator core.tables evaluation.report evaluation.study"
    assert imported(source, "mgrgcnn.evaluation") == {f"mgrgcnn.{name}" for name in expected.split()}


def test_a_stage_imports_only_from_earlier_stages():
    assert [(a, b) for a, others in IMPORTS.items() for b in others if stage(b) > stage(a)] == []


def test_no_imports_make_a_circle():
    TopologicalSorter(IMPORTS).prepare()
