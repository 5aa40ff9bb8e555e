"""The one error that users are meant to see, and how its message names an option.

A message writes an option as its Python argument, in backticks: "Pass it with `fs=`."
The command passes what it prints through `for_command`, so that its users read `--fs`.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

_ARGUMENT = re.compile(r"`([a-z][a-z0-9_]*)=([^`\n]{0,200})`")
_UNDECODED = re.compile("[\udc80-\udcff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_OPTION_NAMES = {"models": "model"}


class InputError(ValueError):
    """Input that cannot be used. The message names the file, the cause and the remedy."""


def for_command(message: str) -> str:
    """`message` with the command's options in place of Python's arguments.

    >>> for_command("Pass `fs=`, `leads=['I', 'II']`, `allow_seen=True` or `html=False`.")
    'Pass --fs, --leads I,II, --allow-seen or --no-html.'
    """

    def option(argument: re.Match[str]) -> str:
        name, value = _OPTION_NAMES.get(argument[1], argument[1]).replace("_", "-"), argument[2]
        if value == "False":
            return f"--no-{name}"
        if value in ("", "True"):
            return f"--{name}"
        return f"--{name} " + re.sub(r"""[\[\]'"]|(?<=,) """, "", value)

    return _ARGUMENT.sub(option, message)


def printable(name: str | os.PathLike[str]) -> str:
    """A name that any page or table can hold.

    Bytes of a file name that are not UTF-8 are read as Latin-1. Control characters become `_`.
    """
    text = _UNDECODED.sub(lambda byte: chr(ord(byte[0]) - 0xDC00), os.fspath(name))
    return _CONTROL.sub("_", text)


@contextmanager
def blamed_on(file: str | os.PathLike[str]) -> Iterator[None]:
    """Name `file` in any error from reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{printable(file)}: {error}") from error
    except Exception as error:  # the libraries raise all kinds of errors on damaged files
        cause = str(error)[:300] or type(error).__name__
        raise InputError(
            f"{printable(file)}: cannot be read ({cause}). "
            "Check that it is complete and in the format that its name says."
        ) from error


def check_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f"this needs the {extra} extra. {format_install_instructions(extra)}")


def format_install_instructions(extra: str) -> str:
    """Return the commands that install `extra`, for an error message."""
    return (
        f'In the checkout, run pip install ".[{extra}]", or for a command that uv installed, '
        f'uv tool install --python 3.14 ".[{extra}]"'
    )
