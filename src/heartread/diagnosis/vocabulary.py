"""PTB-XL's 71 statements, 23 subclasses and 5 superclasses, with plain names.

A label is `level/code`, because one code can stand at several levels.
"""

from collections.abc import Iterable

LEVELS = ("superclass", "subclass", "statement")

# Superclass, subclass, statement. A subclass with no name takes that of its only statement.
_DIAGNOSTIC: dict[tuple[str, str], dict[tuple[str, str], dict[str, str]]] = {
    ("NORM", "Normal ECG"): {("NORM", ""): {"NORM": "Normal ECG"}},
    ("MI", "Myocardial infarction"): {
        ("AMI", "Anterior infarction or injury"): {
            "AMI": "Anterior infarction",
            "ASMI": "Anteroseptal infarction",
            "ALMI": "Anterolateral infarction",
            "INJAS": "Anteroseptal subendocardial injury",
            "INJAL": "Anterolateral subendocardial injury",
            "INJLA": "Lateral subendocardial injury",
        },
        ("IMI", "Inferior infarction or injury"): {
            "IMI": "Inferior infarction",
            "ILMI": "Inferolateral infarction",
            "IPMI": "Inferoposterior infarction",
            "IPLMI": "Inferoposterolateral infarction",
            "INJIN": "Inferior subendocardial injury",
            "INJIL": "Inferolateral subendocardial injury",
        },
        ("LMI", ""): {"LMI": "Lateral infarction"},
        ("PMI", ""): {"PMI": "Posterior infarction"},
    },
    ("STTC", "ST or T change"): {
        ("ISCA", "Anterior or lateral ischaemia"): {
            "ISCAL": "Anterolateral ischaemia",
            "ISCAS": "Anteroseptal ischaemia",
            "ISCAN": "Anterior ischaemia",
            "ISCLA": "Lateral ischaemia",
        },
        ("ISCI", "Inferior or inferolateral ischaemia"): {
            "ISCIN": "Inferior ischaemia",
            "ISCIL": "Inferolateral ischaemia",
        },
        ("ISC_", ""): {"ISC_": "Non-specific ischaemic changes"},
        ("NST_", ""): {"NST_": "Non-specific ST changes"},
        ("STTC", "Other ST or T change"): {
            "NDT": "Non-diagnostic T-wave abnormality",
            "DIG": "Digitalis effect",
            "LNGQT": "Long QT interval",
            "ANEUR": "ST and T changes as in ventricular aneurysm",
            "EL": "Electrolyte or drug effect",
        },
    },
    ("CD", "Conduction disturbance"): {
        ("_AVB", "AV block"): {
            "1AVB": "First-degree AV block",
            "2AVB": "Second-degree AV block",
            "3AVB": "Third-degree AV block",
        },
        ("CLBBB", ""): {"CLBBB": "Complete left bundle branch block"},
        ("CRBBB", ""): {"CRBBB": "Complete right bundle branch block"},
        ("ILBBB", ""): {"ILBBB": "Incomplete left bundle branch block"},
        ("IRBBB", ""): {"IRBBB": "Incomplete right bundle branch block"},
        ("IVCD", ""): {"IVCD": "Non-specific intraventricular conduction delay"},
        ("LAFB/LPFB", "Left fascicular block"): {
            "LAFB": "Left anterior fascicular block",
            "LPFB": "Left posterior fascicular block",
        },
        ("WPW", ""): {"WPW": "Wolff-Parkinson-White pattern"},
    },
    ("HYP", "Hypertrophy"): {
        ("LVH", ""): {"LVH": "Left ventricular hypertrophy"},
        ("RVH", ""): {"RVH": "Right ventricular hypertrophy"},
        ("SEHYP", ""): {"SEHYP": "Septal hypertrophy"},
        ("LAO/LAE", ""): {"LAO/LAE": "Left atrial enlargement"},
        ("RAO/RAE", ""): {"RAO/RAE": "Right atrial enlargement"},
    },
}
_FORM_ONLY = {
    "ABQRS": "Abnormal QRS",
    "QWAVE": "Q waves",
    "VCLVH": "QRS voltage as in left ventricular hypertrophy",
    "HVOLT": "High QRS voltage",
    "LVOLT": "Low QRS voltage",
    "STD_": "ST depression",
    "STE_": "ST elevation",
    "LOWT": "Low T waves",
    "INVT": "Inverted T waves",
    "NT_": "Non-specific T-wave changes",
    "TAB_": "Abnormal T waves",
    "LPR": "Long PR interval",
    "PVC": "Premature ventricular beats",
    "PAC": "Premature atrial beats",
    "PRC(S)": "Premature beats",
}
_RHYTHM = {
    "SR": "Sinus rhythm",
    "SBRAD": "Sinus bradycardia",
    "STACH": "Sinus tachycardia",
    "SARRH": "Sinus arrhythmia",
    "AFIB": "Atrial fibrillation",
    "AFLT": "Atrial flutter",
    "SVTAC": "Supraventricular tachycardia",
    "PSVT": "Paroxysmal supraventricular tachycardia",
    "SVARR": "Supraventricular arrhythmia",
    "PACE": "Paced rhythm",
    "BIGU": "Bigeminy",
    "TRIGU": "Trigeminy",
}


def _tables() -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
    names: dict[str, str] = {}
    parents: dict[str, tuple[str, ...]] = {}
    for (superclass, family), subclasses in _DIAGNOSTIC.items():
        names[f"superclass/{superclass}"] = family
        for (subclass, name), statements in subclasses.items():
            names[f"subclass/{subclass}"] = name or statements[subclass]
            parents[f"subclass/{subclass}"] = (f"superclass/{superclass}",)
            for code in statements:
                names[f"statement/{code}"] = statements[code]
                parents[f"statement/{code}"] = (f"subclass/{subclass}", f"superclass/{superclass}")
    names |= {f"statement/{code}": name for code, name in (_FORM_ONLY | _RHYTHM).items()}
    return dict(sorted(names.items(), key=lambda n: LEVELS.index(n[0].partition("/")[0]))), parents


def as_statements(codes: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"statement/{code}" for code in codes)


NAMES, PARENTS = _tables()
LABELS = tuple(NAMES)
SUPERCLASSES, SUBCLASSES, STATEMENTS = (
    tuple(label for label in LABELS if label.startswith(level)) for level in LEVELS
)
DIAGNOSTIC = tuple(label for label in STATEMENTS if label in PARENTS)
FORM = as_statements(["NDT", "NST_", "DIG", "LNGQT", *_FORM_ONLY])
RHYTHM = as_statements(_RHYTHM)
NORMAL = tuple(f"{level}/NORM" for level in LEVELS)


def with_parents(labels: Iterable[str]) -> frozenset[str]:
    return frozenset(name for label in labels for name in (label, *PARENTS.get(label, ())))


def code_of(label: str) -> str:
    return label.partition("/")[2]


def name_of(label: str) -> str:
    """A user's own class is its own name."""
    return NAMES.get(label, code_of(label))
