"""The public databases as recipes use them: their training and their validation patients."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from heartread.datasets.annotated import Reference
from heartread.datasets.challenge2015 import Alarm, read_alarm
from heartread.datasets.public import read_references, record_files
from heartread.datasets.pwave import PWaves, read_p_waves
from heartread.datasets.splits import database_folder
from heartread.models import TrainingData
from heartread.training.patients import describe_patients
from heartread.training.simulation.render import Simulator
from heartread.training.simulation.rhythms import RecordedRhythms
from heartread.training.simulation.shapes import Hearts
from heartread.training.simulation.strips import RestingEcg, training_strips

Part = Literal["train", "validation"]


class PublicData:
    """The databases under `root`, read when first needed. It never gives out a test patient."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def records(self, database: str, part: Part = "train") -> list[Path]:
        """The header of each record."""
        return record_files(database_folder(self.root, database), database, part)

    def references(self, database: str, part: Part = "train") -> list[Reference]:
        """Annotated beats and rhythms: mitdb, svdb, cudb, vfdb, ltafdb, vitaldb, challenge2014."""
        return read_references(database_folder(self.root, database), database, part)

    def alarms(self, part: Part = "train") -> list[Alarm]:
        return [read_alarm(header) for header in self.records("challenge2015", part)]

    def p_waves(self, part: Part = "train") -> list[PWaves]:
        return [read_p_waves(file) for file in self.records("pwave", part)]

    @cached_property
    def strips(self) -> list[RestingEcg]:
        return training_strips(self.root)

    @cached_property
    def simulation(self) -> tuple[Simulator, tuple[TrainingData, ...]]:
        holters = self.references("ltafdb") + self.references("vitaldb")
        patients = " ".join(map(str, sorted({strip.patient for strip in self.strips})))
        data = (
            *describe_patients(holters, "rhythms for simulation"),
            TrainingData(database="nstdb", use="first 15 minutes of noise", patients=""),
            TrainingData(
                database="ptbxl", use="folds 1-8, model-labelled beats", patients=patients
            ),
        )
        return Simulator(Hearts(self.strips), RecordedRhythms(holters)), data


def hold_out(
    references: Sequence[Reference], every: int, start: int = 0
) -> tuple[list[Reference], list[Reference]]:
    """Those to train on, and every nth to hold out."""
    kept = [reference for at, reference in enumerate(references) if at % every != start]
    return kept, list(references[start::every])
