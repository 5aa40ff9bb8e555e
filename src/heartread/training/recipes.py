"""Finds each task's recipe, which is the module `heartread.training.TASK.recipe`."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast, runtime_checkable

from heartread.datasets.annotated import Reference
from heartread.datasets.splits import database_folder
from heartread.errors import InputError
from heartread.models import Model, Models
from heartread.training.loop import Objective, Sampler
from heartread.training.public_data import PublicData
from heartread.training.run import TrainOptions
from heartread.training.validation import Scores


class Recipe(Protocol):
    """How a shipped model is made."""

    DATABASES: Sequence[str]

    def rebuild(self, options: TrainOptions, public: PublicData) -> Model: ...


@runtime_checkable
class FineTunable(Protocol):
    """What a recipe adds if its model can learn from a user's annotated records."""

    def fine_tuning(
        self, references: Sequence[Reference], models: Models, seed: int
    ) -> tuple[Sampler, Objective]: ...

    def scores(self, models: Models, references: Sequence[Reference], annotator: str) -> Scores: ...


def recipe_for(task: str) -> Recipe:
    tasks = sorted(path.parent.name for path in Path(__file__).parent.glob("*/recipe.py"))
    if task not in tasks:
        raise InputError(f"no task is called {task!r}. Choose from {', '.join(tasks)}.")
    return cast(Recipe, import_module(f"{__package__}.{task}.recipe"))


def rebuild(options: TrainOptions, root: Path) -> Model:
    recipe = recipe_for(options.task)
    for database in recipe.DATABASES:
        database_folder(root, database)
    return recipe.rebuild(options, PublicData(root))
