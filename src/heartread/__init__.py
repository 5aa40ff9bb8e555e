"""Read an ECG and get its beats, rhythm and diagnoses. For research; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heartread.version import __version__ as __version__

if TYPE_CHECKING:
    from heartread.analysis import Analysis as Analysis
    from heartread.analysis import analyze as analyze
    from heartread.cohort.run import analyze_many as analyze_many
    from heartread.embedding import embed as embed
    from heartread.embedding import predict as predict
    from heartread.errors import InputError as InputError
    from heartread.formats import read as read
    from heartread.holter import Holter as Holter
    from heartread.models import Model as Model
    from heartread.networks.registry import register_network as register_network
    from heartread.recording import Recording as Recording
    from heartread.report.plot import Plot as Plot
    from heartread.results.document import json_schema as json_schema
    from heartread.results.saved import load as load
    from heartread.rhythm.episodes import Episode as Episode
    from heartread.rhythm.summary import Summary as Summary
    from heartread.scoring.api import evaluate as evaluate
    from heartread.scoring.result import Evaluation as Evaluation
    from heartread.streaming import Stream as Stream
    from heartread.training.api import pretrain as pretrain
    from heartread.training.api import train as train
    from heartread.variability.rr import hrv as hrv
    from heartread.variability.rr import hrv_spectrum as hrv_spectrum

# In the order of the reference.
_ROOMS = {
    "read": "formats",
    "Recording": "recording",
    "analyze": "analysis",
    "Analysis": "analysis",
    "Episode": "rhythm.episodes",
    "Summary": "rhythm.summary",
    "Holter": "holter",
    "Plot": "report.plot",
    "load": "results.saved",
    "json_schema": "results.document",
    "analyze_many": "cohort.run",
    "hrv": "variability.rr",
    "hrv_spectrum": "variability.rr",
    "Stream": "streaming",
    "Model": "models",
    "embed": "embedding",
    "predict": "embedding",
    "train": "training.api",
    "pretrain": "training.api",
    "evaluate": "scoring.api",
    "Evaluation": "scoring.result",
    "InputError": "errors",
}
__all__ = list(_ROOMS)
_ROOMS["register_network"] = "networks.registry"  # needs PyTorch, which `import *` must not


def __getattr__(name: str) -> Any:
    # Resolved on first use, so that `heartread --help` loads no numerical library.
    if name in _ROOMS:
        return getattr(import_module(f"heartread.{_ROOMS[name]}"), name)
    raise AttributeError(f"module 'heartread' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
