"""A mypy plugin that removes the rank-specific overloads of `numpy.ndarray.__getitem__`.

NumPy 2.6 declares over 60. Our arrays have no static rank, so mypy tries all of them at each level
of a nested index, in exponential time (python/mypy#14978). The rank-independent overloads remain.
"""

from collections.abc import Callable

from mypy.nodes import OverloadedFuncDef
from mypy.plugin import ClassDefContext, Plugin

_RANK_INDEPENDENT_OVERLOAD_COUNT = 5  # NumPy's stub lists these last


def _remove_rank_specific_overloads(context: ClassDefContext) -> None:
    for definition in context.cls.defs.body:
        if isinstance(definition, OverloadedFuncDef) and definition.name == "__getitem__":
            definition.items = definition.items[-_RANK_INDEPENDENT_OVERLOAD_COUNT:]
            definition.unanalyzed_items = definition.items.copy()


class NumpyPlugin(Plugin):
    def get_customize_class_mro_hook(
        self, fullname: str
    ) -> Callable[[ClassDefContext], None] | None:
        return _remove_rank_specific_overloads if fullname == "numpy.ndarray" else None


def plugin(version: str) -> type[Plugin]:
    """Return the plugin class. mypy requires this function's name."""
    return NumpyPlugin
