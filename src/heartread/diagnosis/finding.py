"""One line of a conclusion."""

from collections.abc import Iterable
from dataclasses import dataclass

from heartread.diagnosis.statements import Diagnosis
from heartread.rhythm.episodes import CATEGORY_BY_KEY, Severity

LIKELY, WORTH_NAMING = 0.5, 0.2
_CATEGORY_OF_CODE = {
    "3AVB": "third_degree_block",
    "2AVB": "av_block",
    "SVTAC": "svt",
    "PSVT": "svt",
    "CLBBB": "bundle_branch_block",
    "CRBBB": "bundle_branch_block",
}


@dataclass(frozen=True)
class Finding:
    text: str
    label: str | None = None
    """The diagnosis model's label behind it, if any."""
    probability: float | None = None
    """Given where the finding rests on that label alone."""
    severity: Severity = Severity.ABNORMAL
    doubtful: bool = False
    category: str | None = None
    """The key of the kind of episode that it names, if any."""

    @property
    def minor(self) -> bool:
        """Whether an otherwise normal ECG may show it."""
        return self.severity <= Severity.MINOR


def possible(name: str, doubtful: bool = True) -> str:
    if not doubtful:
        return name
    keeps_capital = name[1:2].isupper() or name.startswith(("Q ", "Wolff"))
    return f"Possible {name if keeps_capital else name[0].lower() + name[1:]}"


def stated(diagnosis: Diagnosis, doubtful: bool | None = None) -> Finding:
    """What the model says, as grave as the episode of the same name."""
    doubtful = diagnosis.probability < LIKELY if doubtful is None else doubtful
    category = _CATEGORY_OF_CODE.get(diagnosis.code)
    return Finding(
        possible(diagnosis.name, doubtful),
        diagnosis.label,
        diagnosis.probability,
        CATEGORY_BY_KEY[category].severity if category else Severity.ABNORMAL,
        doubtful,
        category,
    )


def likeliest(diagnoses: Iterable[Diagnosis]) -> Diagnosis | None:
    return max(diagnoses, key=lambda diagnosis: diagnosis.probability, default=None)
