"""Folders in the style of the PhysioNet Challenges 2020 and 2021: SNOMED CT codes in headers."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from heartread.datasets.labelled import Labelled, LabelledEcg, Sex, Split, split_by_patient
from heartread.datasets.splits import chapman_patient, chapman_split
from heartread.diagnosis.vocabulary import with_parents
from heartread.errors import InputError
from heartread.formats import blamed_on

# Codes that mean what one of PTB-XL's labels means. Any other is a class under its own number.
_LABELS = {
    "426783006": "statement/SR",
    "426177001": "statement/SBRAD",
    "427084000": "statement/STACH",
    "427393009": "statement/SARRH",
    "164889003": "statement/AFIB",
    "164890007": "statement/AFLT",
    "426761007": "statement/SVTAC",
    "10370003": "statement/PACE",
    "284470004": "statement/PAC",
    "63593006": "statement/PAC",
    "17338001": "statement/PVC",
    "427172004": "statement/PVC",
    "270492004": "statement/1AVB",
    "195042002": "statement/2AVB",
    "27885002": "statement/3AVB",
    "164947007": "statement/LPR",
    "59118001": "statement/CRBBB",
    "713427006": "statement/CRBBB",
    "713426002": "statement/IRBBB",
    "164909002": "statement/CLBBB",
    "733534002": "statement/CLBBB",
    "445118002": "statement/LAFB",
    "698252002": "statement/IVCD",
    "74390002": "statement/WPW",
    "111975006": "statement/LNGQT",
    "164873001": "statement/LVH",
    "89792004": "statement/RVH",
    "251146004": "statement/LVOLT",
    "164917005": "statement/QWAVE",
    "429622005": "statement/STD_",
    "164931005": "statement/STE_",
    "164934002": "statement/TAB_",
    "59931005": "statement/INVT",
    "164884008": "statement/PVC",
    "67198005": "statement/PSVT",
    "251266004": "statement/PACE",
    "251268003": "statement/PACE",
    "11157007": "statement/BIGU",
    "251173003": "statement/BIGU",
    "251180001": "statement/TRIGU",
    "54016002": "statement/2AVB",
    "28189009": "statement/2AVB",
    "426183003": "statement/2AVB",
    "233917008": "subclass/_AVB",
    "251120003": "statement/ILBBB",
    "445211001": "statement/LPFB",
    "195060002": "statement/WPW",
    "164951009": "statement/ABQRS",
    "55827005": "statement/VCLVH",
    "251147008": "statement/LVOLT",
    "251148003": "statement/LVOLT",
    "67741000119109": "statement/LAO/LAE",
    "446813000": "statement/LAO/LAE",
    "446358003": "statement/RAO/RAE",
    "425419005": "statement/ISCIN",
    "425623009": "statement/ISCLA",
    "426434006": "statement/ISCAN",
    "54329005": "statement/AMI",
    "164865005": "superclass/MI",
    "164867002": "superclass/MI",
    "57054005": "superclass/MI",
}
_SEXES: dict[str, Sex] = {"f": "female", "m": "male"}
_FOUR: tuple[Split, ...] = ("train", "train", "test", "train")
_PATTERN: tuple[Split, ...] = (*_FOUR, "validation", *_FOUR, "train")


def header_notes(header: Path) -> dict[str, str]:
    """Its `# Key: value` lines, by key in lower case."""
    with blamed_on(header):
        lines = header.read_text("latin-1").splitlines()
    pairs = (line.strip("# \t").partition(":") for line in reversed(lines) if "#" in line)
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def header_codes(header: Path) -> list[str]:
    """Empty if the header has no `# Dx:` line of them."""
    return _codes(header_notes(header))


def _codes(notes: dict[str, str]) -> list[str]:
    codes = notes.get("dx", "").replace(",", " ").split()
    return codes if all(map(str.isdecimal, codes)) else []


def label_of(code: str) -> str:
    return _LABELS.get(code, f"statement/{code}")


def read_header(header: Path) -> tuple[LabelledEcg, list[str]]:
    """The record with its age and sex but no labels yet, and its codes."""
    notes = header_notes(header)
    age = float(years) if (years := notes.get("age", "")).isdecimal() else None
    sex = _SEXES.get(notes.get("sex", "")[:1].lower())
    return LabelledEcg(header, header.stem, frozenset(), "train", age=age, sex=sex), _codes(notes)


def read_snomed_folder(folder: Path) -> Labelled:
    """These headers name no patient, so each record counts as one. Split 70, 10 and 20 %."""
    headers = sorted(folder.rglob("*.hea"))
    if not headers:
        raise InputError(f"{folder}: holds no .hea file. Check the path, or give `labels=`.")
    examples, all_codes = [], []
    for header in headers:
        example, codes = read_header(header)
        if not codes:
            raise InputError(
                f"{header}: has no `# Dx:` line of SNOMED CT codes. Add one, or give `labels=`."
            )
        examples.append(replace(example, labels=with_parents(map(label_of, codes))))
        all_codes.append(codes)
    classes = tuple(sorted({label for example in examples for label in example.labels}))
    dealt = zip(split_by_patient(examples, _PATTERN), all_codes, strict=True)
    return Labelled(None, classes, False, tuple(_finished(*pair) for pair in dealt))


def _finished(example: LabelledEcg, codes: Iterable[str]) -> LabelledEcg:
    # A stored model or study may name a class by its number.
    example = replace(example, labels=example.labels | {f"statement/{code}" for code in codes})
    if number := chapman_patient(example.patient):  # on the same side in any company
        return replace(example, patient=f"JS{number:05}", split=chapman_split(number))
    return example
