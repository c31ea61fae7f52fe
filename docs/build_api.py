"""Write api.md from the docstrings of the public names: ``python docs/build_api.py``."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import meanfield as mf

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

`python docs/build_api.py` writes this page from the docstrings; edit those. `help(name)` also shows the examples.
[Results](results.md) covers what all results share: `model`, `save` and `to_xarray`."""
SHARED = {"model", "save", "to_xarray"}
# Members through which the package's own parts talk to each other.
INTERNAL = {"axis", "axis_label", "describe", "dimensions", "other_axes", "settings", "variables"}
INTERNAL |= {"batch_size", "clusters", "covariance", "dataset", "expansion", "geometry", "labels_of", "law"}
INTERNAL |= {"objective", "of", "piece"}


def is_ours(value: Any) -> bool:
    """Whether the package defines it. What it inherits from a library changes with that library's version."""
    return getattr(value, "__module__", "").startswith("meanfield.")


def public_names(module: ModuleType) -> dict[str, Any]:
    """Return a module's public classes and functions, under the names that users type."""
    prefix = module.__name__.replace("meanfield", "mf")
    values = {f"{prefix}.{name}": getattr(module, name) for name in dir(module)}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


def prose(text: str) -> str:
    """Return a docstring's text on one line, with whatever Markdown would misread escaped outside of code."""
    parts = " ".join(text.split()).replace("``", "`").split("`")
    parts[::2] = [re.sub(r"([*<]|\](?=\()|(?<!\w)_)", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def paragraphs(text: str) -> Iterator[str]:
    """Yield the Markdown of running text, whose indented blocks are formulas."""
    for block in re.split(r"\n\n+(?=\S)", text.strip("\n")):
        words, _, formula = block.partition("::\n")
        if words.strip():
            yield prose(words) + (":" if formula and not words.endswith(" ") else "")
        if formula:
            yield "```text\n" + textwrap.dedent(formula).strip("\n") + "\n```"


def entries(text: str) -> str:
    """Return a numpydoc list, such as that of the parameters, as a Markdown list."""
    lines = []
    for entry in re.split(r"\n(?=\S)", text.strip()):
        head, _, meaning = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        label = f"`{name}`" if re.fullmatch(r"[\w.*]+(, [\w.*]+)*", name) else prose(name)
        label += f" ({prose(kind)})" if kind else ""
        lines.append(f"- {label}: {prose(meaning)}" if meaning.strip() else f"- {label}")
    return "\n".join(lines)


def docstring(value: Any) -> Iterator[str]:
    """Yield the Markdown of a docstring without its examples."""
    written = ast.get_docstring(syntax(value)) or ""  # unlike __doc__, never one that Python made up
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", written, flags=re.MULTILINE)
    yield from paragraphs(summary)
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        if title != "Examples":
            yield f"**{title}**"
            yield from paragraphs(text) if title in ("Notes", "References") else [entries(text)]


def signature(name: str, value: Any) -> str:
    """Return a call without annotations, whose spelling depends on the versions of Python and NumPy."""
    parameters = inspect.signature(value).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name not in ("self", "cls")]
    return f"{name}{inspect.Signature(bare)}"


def displayed(call: str) -> str:
    """Return a call as a block of code."""
    return f"```text\n{textwrap.fill(call, 110, subsequent_indent='    ')}\n```"


@cache
def syntax(value: Any) -> Any:
    """Return the syntax tree of a module, or of a class's or function's definition."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(value)))
    return tree if inspect.ismodule(value) else tree.body[0]


def classes_in(annotation: ast.expr | None, owner: Any) -> Iterator[type]:
    """Yield our classes that an annotation names, also those that are imported for type checkers only."""
    module = sys.modules[owner.__module__]
    for word in re.findall(r"\w+", ast.unparse(annotation)) if annotation else ():
        found = vars(module).get(word)
        for node in ast.walk(syntax(module)) if found is None else ():
            if isinstance(node, ast.ImportFrom) and node.level and word in (one.name for one in node.names):
                found = getattr(import_module("." * node.level + (node.module or ""), module.__package__), word)
        if inspect.isclass(found) and is_ours(found):
            yield found


def members(kind: type) -> tuple[dict[str, str], dict[str, Any], list[type]]:
    """Return a class's attributes with their meanings, its methods, and the classes that the attributes hold."""
    attributes, methods, held = {}, {}, []
    for base in filter(is_ours, reversed(kind.__mro__)):
        for node, following in pairwise([*syntax(base).body, None]):
            name = node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_")
            if name.startswith("_") or name in INTERNAL | SHARED:
                continue
            if isinstance(node, ast.AnnAssign):
                meaning = following.value.value if isinstance(following, ast.Expr) else ""
                attributes[name] = meaning or attributes.get(name, "")
                held += classes_in(node.annotation, base)
            elif isinstance(vars(base)[name], property | cached_property):
                attributes[name] = ast.get_docstring(node) or attributes.get(name, "")
                held += classes_in(node.returns, base)
            else:
                methods[name] = getattr(kind, name)
    return attributes, methods, held


def describe_function(name: str, function: Any, level: str) -> list[str]:
    """Return the section of a function or method."""
    return [f"{level} `{name}`", displayed(signature(name, function)), *docstring(function)]


def describe_class(name: str, kind: type, returned: list[type], constructed: bool) -> Iterator[str]:
    """Yield the section of a class that users construct, or only receive, and add what it hands out to `returned`."""
    yield f"### `{name}`" if constructed else f"### `{name}`, from `{kind.__module__.split('.')[1]}`"
    arguments = {}
    if constructed and not issubclass(kind, Exception):
        arguments = inspect.signature(kind).parameters
        yield displayed(signature(name, kind))
    yield from docstring(kind)
    attributes, methods, held = members(kind)
    returned += held
    attributes = {key: text for key, text in attributes.items() if key not in arguments}
    lines = [f"- `{key}`: {prose(text)}" for key, text in attributes.items() if text]
    if plain := [f"`{key}`" for key, text in attributes.items() if not text]:
        lines.insert(0, "- " + ", ".join(plain))
    sections = []
    for key, method in methods.items():
        returned += classes_in(syntax(method).returns, method)
        if len(text := list(docstring(method))) > 1:
            sections += describe_function(f"{kind.__name__}.{key}", method, "####")
        else:
            lines.append(": ".join([f"- `{signature(key, method)}`", *text]))
    if lines:
        yield from ("**Members**", "\n".join(lines))
    yield from sections


def build() -> str:
    """Return the page."""
    modules = [mf, *filter(inspect.ismodule, (getattr(mf, name) for name in dir(mf)))]
    seen = {value for module in modules for value in public_names(module).values()}
    index, blocks = ["| Module | Names |", "|---|---|"], []
    for module in modules:
        names, returned = public_names(module), []
        links = (f"[`{name.rpartition('.')[2]}`](#{name.replace('.', '').lower()})" for name in names)
        index.append(f"| `{module.__name__}` | {', '.join(links)} |")
        blocks += [f"## `{module.__name__}`", *docstring(module)]
        for name, value in names.items():
            if inspect.isclass(value):
                blocks += describe_class(name, value, returned, constructed=True)
            else:
                blocks += describe_function(name, value, "###")
                returned += classes_in(syntax(value).returns, value)
        for kind in returned:  # the list grows, as results hold other results
            if kind not in seen:
                seen.add(kind)
                blocks += describe_class(kind.__name__, kind, returned, constructed=False)
    return "\n\n".join([INTRODUCTION, "\n".join(index), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
