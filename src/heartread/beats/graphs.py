"""The one adapter for stored models: an older graph has fewer inputs, outputs and thresholds."""

from collections.abc import Iterable, Mapping

from heartread.arrays import Array
from heartread.models import Model

_OLDER_THRESHOLDS = {"qrs": {"refractory_frames": 6.0}}
"""By task, the values that hold for a card which does not state them."""


def run_graph(
    model: Model, outputs: Iterable[str], inputs: Mapping[str, Array]
) -> dict[str, Array]:
    """Those of `outputs` that the graph has, from those of `inputs` that it takes."""
    known = [name for name in outputs if name in model.output_names]
    results = model.run(known, **{name: inputs[name] for name in model.input_names})
    return dict(zip(known, results, strict=True))


def thresholds_of(model: Model) -> dict[str, float]:
    return _OLDER_THRESHOLDS.get(model.card.task, {}) | model.card.thresholds
