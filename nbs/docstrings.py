"""How the site shows a NumPy docstring. `definition`, `call` and `result` are renderers for `show_doc`."""

import doctest
import inspect
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass, field

from nbdev.showdoc import BasicMarkdownRenderer
from statsmodels.tools.docstring import NumpyDocString, Parameter

import mgrgcnn as mg

LISTS = ["Parameters", "Returns", "Yields", "Attributes", "Raises", "Warns"]


def _list_item(item: Parameter) -> str:
    """One argument, attribute or result, as an item of a definition list."""
    term = ": ".join(filter(None, [item.name, item.type]))
    if not item.desc:
        return term
    return term.replace("_", r"\_") + "\n:   " + "\n    ".join(item.desc) + "\n"


def _example(lines: list[str]) -> str:
    """An example's code without its prompts, so that it can be copied, and its prose and output as comments."""
    code = doctest.script_from_examples("\n".join(lines)).replace("# Expected:\n", "").replace("\n## ", "\n# ")
    return f"```python\n{code}```"


@dataclass(repr=False)
class Entry:
    """A function, a method or a class, as a notebook shows it."""

    subject: Callable
    name: str
    level: int = 3
    is_called: bool = True  # false for a class whose objects users get, and never make
    methods: list[Entry] = field(default_factory=list)
    shared: dict[str, list[str]] = field(default_factory=dict)  # further methods, by the class that shows them

    @property
    def sections(self) -> NumpyDocString:
        return NumpyDocString(inspect.getdoc(self.subject) or "")

    @property
    def signature(self) -> inspect.Signature:
        whole = inspect.signature(self.subject, annotation_format=Format.STRING)
        arguments = [argument for argument in whole.parameters.values() if argument.name != "self"]
        return (
            inspect.Signature(arguments)
            if inspect.isclass(self.subject)
            else whole.replace(parameters=arguments)
        )

    def _repr_markdown_(self) -> str:
        sections = self.sections
        parts = [f"{'#' * self.level} {self.name}"]
        if self.is_called:
            signature = self.signature.format(max_width=100 - len(self.name), quote_annotation_strings=False)
            parts.append(f"```python\n{self.name}{signature}\n```")
        parts += ["\n".join(sections[title]) for title in ["Summary", "Extended Summary"]]
        for title in LISTS:
            if sections[title]:
                parts += [f"**{title}**", "\n".join(map(_list_item, sections[title]))]
        parts.append("\n".join(sections["Notes"]))
        if sections["Examples"]:
            parts += ["**Example**", _example(sections["Examples"])]
        for owner, names in self.shared.items():
            parts.append(f"It shares these methods with {owner}: {', '.join(f'`.{name}`' for name in names)}.")
        parts += [method._repr_markdown_() for method in self.methods]
        return "\n\n".join(filter(None, parts)) + "\n\n"

    def __repr__(self) -> str:
        return self.name


def definition(subject: Callable, name: str | None, title_level: int) -> Entry | BasicMarkdownRenderer:
    """A definition in a chapter. One with a plain docstring is left to nbdev, which shows its comments."""
    entry = Entry(subject, name or subject.__name__, title_level)
    if any(entry.sections[title] for title in LISTS):
        entry.is_called = not (inspect.isclass(subject) and issubclass(subject, Exception))
        return entry
    try:
        return BasicMarkdownRenderer(subject, name=name, title_level=title_level)
    except NameError:  # nbdev evaluates annotations, and one names a class that the chapter defines later
        return entry


def public_methods(cls: type) -> dict[str, Callable]:
    """The methods that this package gives a class: first those that fit, then the rest as they are defined."""
    names = [name for base in cls.__mro__ for name in vars(base) if not name.startswith("_")]
    members = {
        name: getattr(cls, name, None) for name in sorted(names, key=lambda name: not name.startswith("fit"))
    }
    return {
        name: member
        for name, member in members.items()
        if (inspect.isfunction(member) or inspect.ismethod(member)) and member.__module__.startswith("mgrgcnn")
    }


def typed_name(subject: Callable) -> str:
    """What a user types for a function or a class."""
    for prefix in ["", *(f"{name}." for name in mg.__all__ if inspect.ismodule(getattr(mg, name)))]:
        module = getattr(mg, prefix.removesuffix(".")) if prefix else mg
        if subject.__name__ in module.__all__ and getattr(module, subject.__name__) is subject:
            return f"mg.{prefix}{subject.__name__}"
    return subject.__name__


_first_owner: dict[Callable, str] = {}  # the first class whose entry showed each method


def call(subject: Callable, name: str | None, title_level: int) -> Entry:
    """An entry of the reference. A class brings its public methods, but for those that are shown already."""
    entry = Entry(subject, name or typed_name(subject), title_level)
    if inspect.isclass(subject):
        for method_name, method in public_methods(subject).items():
            owner = _first_owner.setdefault(
                inspect.unwrap(getattr(method, "__func__", method)), subject.__name__
            )
            if owner == subject.__name__:
                entry.methods.append(Entry(method, f"{owner}.{method_name}", title_level + 1))
            else:
                entry.shared.setdefault(owner, []).append(method_name)
    return entry


def result(subject: type, name: str | None, title_level: int) -> Entry:
    """An entry for a class that calls return or raise. Its constructor isn't shown."""
    entry = call(subject, name, title_level)
    entry.is_called = False
    return entry
