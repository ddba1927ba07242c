"""The package's imports follow the stages of nbs/, and make no circle."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import mgrgcnn as mg
from mgrgcnn.evaluation.trials import LINEUPS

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


KINDS = {kind.__name__ for kind in LINEUPS} | {
    "Classifies",
    "PredictsRisk",
    "MGRGCNNRegressor",
    "MGRGCNNSurvival",
}
KIND_NAMES = {kind.name for kind in LINEUPS} - {"number", "binary"}  # those two also name kinds of column


def branches_on_kind(source):
    """The lines that ask which kind an outcome is, or take its values apart by position."""
    lines = []
    for node in ast.walk(ast.parse(source)):
        text = ast.unparse(node) if isinstance(node, ast.Call | ast.Compare | ast.Assign) else ""
        asks_class = text.startswith("isinstance(") and KINDS & set(re.findall(r"\w+", text))
        asks_name = isinstance(node, ast.Compare) and (
            re.match(r"\S*outcome_?\.name ", text) or KIND_NAMES & set(re.findall(r"== '(\w+)'", text))
        )
        if asks_class or asks_name or re.match(r"time, event = (?!FollowUp)", text):
            lines.append(node.lineno)
    return lines


def test_every_way_to_branch_on_kind_is_seen():
    lines = ["isinstance(o, Number)", "kind == 'survival'", "study.outcome.name in x", "time, event = y.T"]
    assert sorted(branches_on_kind("\n".join([*lines, "isinstance(o, str)"]))) == [1, 2, 3, 4]


def test_only_the_outcomes_know_their_kinds():
    others = {name: path for name, path in MODULES.items() if not name.startswith("mgrgcnn.outcomes")}
    found = {name: branches_on_kind(path.read_text(encoding="utf-8")) for name, path in others.items()}
    assert {name: lines for name, lines in found.items() if lines} == {}


def test_only_the_estimator_and_old_formats_name_a_path():
    naming = {
        name for name, path in MODULES.items() if re.search("AdditivePath|NetworkPath", path.read_text("utf-8"))
    }
    assert naming == {f"mgrgcnn.predictor.{name}" for name in ("additive", "network", "estimator", "saving")}
