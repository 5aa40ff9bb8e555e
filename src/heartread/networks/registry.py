"""What a network declares about itself, and the one table that finds it by name."""

import pkgutil
import sys
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor, nn

from heartread.errors import InputError
from heartread.models import Card, Task

ENTRY_POINT_GROUP = "heartread.networks"
ExampleInputs = dict[str, tuple[Tensor, dict[int, str]]]


class Network(nn.Module):
    """A module that can be trained and exported. Its constructor takes one `config_type`."""

    architecture: ClassVar[str]
    """The name that `register_network` gave it, which goes on its models' cards."""
    task: ClassVar[Task]
    input_name: ClassVar[str]
    """Names the preprocessing and the arrays that it takes, as on a model's card."""
    config_type: ClassVar[type[Any]]
    """A dataclass of integers."""
    outputs: ClassVar[tuple[str, ...]]
    """A name for each tensor that `forward` returns."""
    labels: ClassVar[tuple[str, ...]] = ()
    """Those of its outputs, where they are fixed by the network and not by the data."""
    learning_rate: ClassVar[float] = 5e-3
    fine_tuning_rate: ClassVar[float] = 3e-4
    weight_decay: ClassVar[float] = 0.05

    config: Any

    def example_inputs(self) -> ExampleInputs:
        """For each input, an example and the names of the axes whose length may vary."""
        raise NotImplementedError

    def rate_from(self, base: Card | None) -> float:
        """The learning rate that suits a start from that model, or from random weights."""
        return self.fine_tuning_rate if base else self.learning_rate


_NETWORKS: dict[str, type[Network]] = {}


def register_network[N: Network](name: str) -> Callable[[type[N]], type[N]]:
    """A class decorator that lets training, federations and experiments find a network.

    Args:
        name: What `network=` and a model's card call it.

    Returns:
        The decorator, which returns the class that it is given.

    Example:
        >>> from heartread.networks.strips import Cnn
        >>> @register_network("slow-cnn")
        ... class SlowCnn(Cnn):
        ...     learning_rate = 0.001
    """

    def register(network: type[N]) -> type[N]:
        for needed in ("task", "input_name", "config_type", "outputs"):
            if not hasattr(network, needed):
                raise InputError(f"the network {name} must declare `{needed}` in its class.")
        if not network.__module__.startswith(f"{__package__}."):
            _import_built_in()
        earlier = _NETWORKS.get(name, network)
        if earlier.__module__ != network.__module__:  # a notebook's cell may well run twice
            raise InputError(f"a network is already called {name}. Choose another name.")
        network.architecture, _NETWORKS[name] = name, network
        return network

    return register


def registered[N: Network](kind: type[N]) -> dict[str, type[N]]:
    """The networks that are subclasses of `kind`, by name."""
    _import_built_in()
    _import_installed()
    return {name: found for name, found in _NETWORKS.items() if issubclass(found, kind)}


def network_type[N: Network](architecture: str, kind: type[N]) -> type[N]:
    known = registered(kind)
    if architecture not in known:
        raise InputError(
            f"no network that fits here is called {architecture!r}. Choose from "
            f"{', '.join(sorted(known))}; or register yours. A command loads it with --plugin."
        )
    return known[architecture]


def build_network(architecture: str, config: Mapping[str, int] | None = None) -> Network:
    """With random weights. `config` holds the settings that differ from the defaults."""
    network = network_type(architecture, Network)
    return network(network.config_type(**(config or {})))


def architecture_of(card: Card) -> str:
    """A card that names none means the network that is named after its task."""
    return card.architecture or card.task


@cache
def load_plugin(file: Path) -> None:
    """Run a user's Python file, for the networks that it registers.

    Only the user names such a file: a card or a kit never causes an import.
    """
    if not file.is_file():
        raise InputError(f"{file}: no such file. Give --plugin the Python file with your network.")
    spec = spec_from_file_location(f"heartread_plugin_{file.stem}", file)
    if not spec or not spec.loader:
        raise InputError(f"{file}: is not a Python file. Its name must end in .py.")
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)


@cache
def _import_built_in() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


@cache
def _import_installed() -> None:
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()
