"""Writes api.md from the docstrings, and results.schema.json from the types.

Usage: python docs/generate.py
"""

import inspect
import json
import re
import textwrap
from functools import cached_property
from pathlib import Path

import heartread

INTRODUCTION = """# Python reference

All that `import heartread` offers, made from the docstrings by `python docs/generate.py`. The
examples assume `import heartread` and `import numpy as np`. Bad input raises
[`InputError`](#inputerror). [Using it from Python](python.md) is the short tour.
"""
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples?):\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S[^:\n]*): (.*(?:\n +.*)*)", re.MULTILINE)
_HEADERS = {"Args": "Parameter", "Attributes": "Attribute"}


def sections(item):
    """The opening text under the empty name, and each titled section without its indent."""
    opening, *rest = _SECTION.split(inspect.getdoc(item) or "")
    bodies = (textwrap.dedent(body).strip() for body in rest[1::2])
    return {"": opening.strip()} | dict(zip(rest[::2], bodies, strict=True))


def parameters(item):
    if inspect.isclass(item) and "Args" not in sections(item):
        return None  # users get it from a function
    return [p for p in inspect.signature(item).parameters.values() if p.name not in ("self", "cls")]


def members(kind):
    """The public ones with a docstring: the methods, and the properties."""
    methods, properties = {}, {}
    for name, member in vars(kind).items():
        if name.startswith("_"):
            continue
        if isinstance(member, property | cached_property) and member.__doc__:
            properties[name] = member.__doc__
        elif inspect.isroutine(member) and member.__doc__:
            methods[name] = getattr(kind, name)
    return methods, properties


def entry(title, item, level):
    lines, found = [f"{'#' * level} {title}"], sections(item)
    if (listed := parameters(item)) is not None:
        bare = inspect.Signature([p.replace(annotation=p.empty) for p in listed])
        call = re.sub(r"<function .*? at \w+>", "...", f"{title}{bare}")
        call = textwrap.fill(call, 96, subsequent_indent="    ")
        lines.append(f"```python\n{call}\n```")
    methods, properties = members(item) if inspect.isclass(item) else ({}, {})
    more = "".join(f"\n{name}: {' '.join(text.split())}" for name, text in properties.items())
    if more:
        found["Attributes"] = found.get("Attributes", "") + more
    for name, body in sorted(found.items(), key=lambda pair: pair[0].startswith("Example")):
        if name in _HEADERS:
            rows = (
                f"| `{key.replace(', ', '`, `')}` | {' '.join(text.split())} |"
                for key, text in _ENTRY.findall(body)
            )
            lines.append("\n".join([f"| {_HEADERS[name]} | Meaning |", "|---|---|", *rows]))
        elif name.startswith("Example"):
            lines.append(f"```pycon\n{re.sub(r' +# doctest.*', '', body)}\n```")
        else:
            lines.append(f"**{name}:** {body}" if name else body)
    lines += [entry(f"{title}.{name}", method, level + 1) for name, method in methods.items()]
    return "\n\n".join(lines)


def reference():
    contents = ", ".join(f"[`{name}`](#{name.lower()})" for name in heartread.__all__)
    entries = (entry(name, getattr(heartread, name), 2) for name in heartread.__all__)
    return "\n\n".join([INTRODUCTION.strip(), textwrap.fill(contents, 100), *entries]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), "utf-8")
    schema = json.dumps(heartread.json_schema(), indent=1) + "\n"
    Path(__file__).with_name("results.schema.json").write_text(schema, "utf-8")
