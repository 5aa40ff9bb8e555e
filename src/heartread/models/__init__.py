"""Trained models, run without PyTorch."""

from heartread.models.card import BEAT_TASKS, TASKS, Calibration, Card, Task, TrainingData
from heartread.models.model import Model, ModelLike, Models, choose_models, shipped

__all__ = [
    "BEAT_TASKS",
    "TASKS",
    "Calibration",
    "Card",
    "Model",
    "ModelLike",
    "Models",
    "Task",
    "TrainingData",
    "choose_models",
    "shipped",
]
