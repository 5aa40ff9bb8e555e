"""A model's card: its task, input, outputs, thresholds, training data and scores."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Task = Literal[
    "qrs", "vf", "af", "beats", "waves", "diagnosis", "electrodes", "encoder", "regression"
]
BEAT_TASKS: tuple[Task, ...] = ("qrs", "vf", "af", "beats")
TASKS: tuple[Task, ...] = (*BEAT_TASKS, "waves", "diagnosis")
"""Those that an analysis uses. An encoder is only a starting point for training."""


class TrainingData(BaseModel):
    model_config = ConfigDict(frozen=True)

    database: str
    use: str
    patients: str | None
    """Their ids, separated by spaces. None for private data, whose patients are never named."""


class Calibration(BaseModel):
    """For one set of leads, in the order of the labels: `slope * logit + offset` is calibrated."""

    model_config = ConfigDict(frozen=True)

    slopes: tuple[float, ...]
    offsets: tuple[float, ...]
    thresholds: tuple[float | None, ...]
    """None for a label that is not validated."""


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: Literal[1] = 1
    name: str
    task: Task
    input: str
    """Names the preprocessing and the arrays that the graph expects."""
    labels: tuple[str, ...]
    thresholds: dict[str, float]
    calibration: dict[str, Calibration] = {}
    exclusive: bool = False
    """Whether each ECG has exactly one of the labels."""
    abnormal: tuple[str, ...] = ()
    """Those of a user's own labels that make an ECG abnormal. The others are neutral scores."""
    architecture: str = ""
    """Which PyTorch module, where the task has several."""
    network: dict[str, int]
    """The settings that rebuild the PyTorch module for the weights."""
    training: dict[str, float | int | str]
    data: tuple[TrainingData, ...]
    scores: dict[str, float | None] = {}
    """Measured on patients held out from training."""

    @property
    def patients(self) -> frozenset[str]:
        """As `database/id`."""
        return frozenset(
            f"{data.database}/{name}"
            for data in self.data
            for name in (data.patients or "").split()
        )

    @property
    def has_private_data(self) -> bool:
        return any(data.patients is None for data in self.data)
