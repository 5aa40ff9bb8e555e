"""A trained model as users hold it: a folder with a card, an ONNX graph and weights."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from heartread.arrays import Array
from heartread.errors import InputError
from heartread.formats import blamed_on
from heartread.models.card import TASKS, Card, Task

CARD, GRAPH, WEIGHTS = "card.json", "model.onnx", "weights.safetensors"
SHIPPED = Path(__file__).parent / "shipped"
STRIP_INPUT, PARTS_INPUT = "resting-strip-100hz/1", "resting-parts-100hz/1"
SINGLE_BEAT_INPUT = "raw-beat-256hz/1"
SEQUENCE_INPUT, CUED_SEQUENCE_INPUT = "beat-sequence-128hz/2", "beat-sequence-128hz/3"
WAVES_INPUT = "beat-and-neighbours-128hz/1"
INPUTS: dict[Task, tuple[str, ...]] = {
    "qrs": ("normalised-signal-128hz/1",),
    "vf": ("normalised-signal-128hz/1",),
    "af": ("log-intervals/1",),
    "beats": (CUED_SEQUENCE_INPUT, SEQUENCE_INPUT, SINGLE_BEAT_INPUT),
    "waves": (WAVES_INPUT,),
    "diagnosis": (PARTS_INPUT, STRIP_INPUT),
    "electrodes": ("median-beat-100hz/1",),
    "encoder": (STRIP_INPUT,),
    "regression": (PARTS_INPUT, STRIP_INPUT),
}


class Model:
    """A trained model: a folder with a card, an ONNX graph and the weights.

    Wherever a model is asked for, its folder does as well. Make a `Model` to read its card, or so
    that many analyses load it only once. Threads may share it, and it pickles as its folder.

    Args:
        folder: As `train` wrote it.

    Attributes:
        card: Its `task`, `labels`, `thresholds`, training `data` and `scores`.

    Example:
        >>> model = heartread.Model("my-model")
        >>> heartread.analyze(heartread.read("ecg.xml"), models=model).resting.diagnoses
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        for name in (CARD, GRAPH):
            if not (self.folder / name).is_file():
                raise InputError(
                    f"{folder}: not a model, as it has no {name}. "
                    "Give a folder that `heartread train` wrote."
                )
        with blamed_on(self.folder / CARD):
            self.card = Card.model_validate_json((self.folder / CARD).read_bytes())
            if self.card.input not in INPUTS[self.card.task]:
                raise InputError(f"the input {self.card.input!r} is unknown. Upgrade heartread.")
        self._graph = (self.folder / GRAPH).read_bytes()

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._graph).hexdigest()

    @cached_property
    def _session(self) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # only heeded if set before the import
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # graphs this small lose CPU time to more threads
        options.log_severity_level = 3
        with blamed_on(self.folder / GRAPH):
            return onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self._session.get_inputs())

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return tuple(node.name for node in self._session.get_outputs())

    def run(self, outputs: Iterable[str], **inputs: Array) -> list[Array]:
        results: list[Array] = self._session.run(list(outputs), inputs)
        if not all(np.isfinite(result).all() for result in results):
            raise InputError(f"{self.folder}: the model gave NaN for this input. Use another.")
        return results

    def __reduce__(self) -> tuple[object, ...]:
        """A shipped model travels as its task, since another machine installs it elsewhere."""
        is_shipped = self.folder == (SHIPPED / self.card.task).absolute()
        return (shipped, (self.card.task,)) if is_shipped else (Model, (self.folder,))

    def __repr__(self) -> str:
        return f"<Model {self.card.name} for {self.card.task}>"


ModelLike = Model | str | os.PathLike[str]
Models = dict[Task, Model]


@cache
def shipped(task: Task) -> Model:
    return Model(SHIPPED / task)


def choose_models(
    replacements: ModelLike | Iterable[ModelLike] = (), tasks: Sequence[Task] = TASKS
) -> Models:
    """One model for each of `tasks`: the one given for it, or else the shipped one."""
    given: Models = {}
    one = isinstance(replacements, Model | str | os.PathLike)
    for item in cast(Iterable[ModelLike], [replacements] if one else replacements):
        model = item if isinstance(item, Model) else Model(item)
        if (task := model.card.task) == "regression":
            raise InputError(
                f"{model.folder}: predicts numbers, which an analysis has no place for. "
                "Use heartread.predict."
            )
        if task == "encoder":
            raise InputError(
                f"{model.folder}: a pretrained encoder has learnt no labels yet. "
                f"Fine-tune it: heartread train diagnosis --model {model.folder} --records FOLDER"
            )
        if task not in tasks:
            raise InputError(
                f"{model.folder}: is for {task}, which is not used here. Leave it out."
            )
        if task in given:
            raise InputError(
                f"{given[task].folder} and {model.folder} are both for the task {task}. Give one."
            )
        given[task] = model
    return {task: given.get(task) or shipped(task) for task in tasks}
