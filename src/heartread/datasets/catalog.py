"""The public databases that heartread knows, all hosted by PhysioNet."""

from dataclasses import dataclass

PHYSIONET = "https://physionet.org/files"
_ODC, _CC = "ODC-By 1.0", "CC BY 4.0"
_ROOT_CHECKSUMS = "SHA256SUMS.txt"
_RECORDS = r"RECORDS|[^/]+\.(hea|dat|atr)"
_ANNOTATIONS = r"RECORDS|[^/]+\.(hea|atr|qrs)"


@dataclass(frozen=True)
class Database:
    title: str
    credit: str
    licence: str
    location: str
    files: str
    """A pattern for the paths that are needed."""
    flat: bool = False
    """Whether to leave out the publisher's subfolders."""
    cut_from: str = ""
    """The database to download and cut this one from, where nobody publishes it."""
    checksum_lists: tuple[str, ...] = (_ROOT_CHECKSUMS,)
    """Paths to try in order. Each list gives paths relative to its own directory."""
    label_files: tuple[str, ...] = ()
    """Paths that are downloaded, unverified, even if the checksum list omits them."""


DATABASES = {
    "mitdb": Database("MIT-BIH Arrhythmia", "Moody and Mark 2001", _ODC, "mitdb/1.0.0", _RECORDS),
    "svdb": Database("MIT-BIH Supraventricular", "Greenwald 1990", _ODC, "svdb/1.0.0", _RECORDS),
    "nstdb": Database(
        "MIT-BIH Noise Stress Test, noise records",
        "Moody, Muldrow and Mark 1984",
        _ODC,
        "nstdb/1.0.0",
        r"(bw|em|ma)\.(hea|dat)",
    ),
    "cudb": Database(
        "Creighton Ventricular Tachyarrhythmia", "Nolle et al. 1986", _ODC, "cudb/1.0.0", _RECORDS
    ),
    "ltafdb": Database(
        "Long-Term AF, annotations", "Petrutiu et al. 2007", _ODC, "ltafdb/1.0.0", _ANNOTATIONS
    ),
    "afdb": Database(
        "MIT-BIH AF, annotations", "Moody and Mark 1983", _ODC, "afdb/1.0.0", _ANNOTATIONS
    ),
    "challenge2017": Database(
        "PhysioNet Challenge 2017",
        "Clifford et al. 2017",
        _ODC,
        "challenge-2017/1.0.0",
        r"training/A\d+/A\d+\.(hea|mat)",
        flat=True,
        checksum_lists=("training/SHA256SUMS", _ROOT_CHECKSUMS),
        label_files=("training/REFERENCE-v3.csv",),
    ),
    "vfdb": Database(
        "MIT-BIH Malignant Ventricular Ectopy", "Greenwald 1986", _ODC, "vfdb/1.0.0", _RECORDS
    ),
    "afpdb": Database(
        "PAF Prediction, learning set",
        "Moody et al. 2001",
        _ODC,
        "afpdb/1.0.0",
        r"[np]\d\dc?\.(hea|dat)",
    ),
    "vitaldb": Database(
        "VitalDB Arrhythmia, annotations",
        "Eun et al. 2025",
        _CC,
        "vitaldb-arrhythmia/1.0.0",
        r"LICENSE\.txt|metadata\.csv|Annotation_Files/[^/]+\.csv",
    ),
    "pwave": Database(
        "MIT-BIH P-wave annotations",
        "Maršánová et al. 2019",
        _ODC,
        "pwave/1.0.0",
        r"\d+\.(hea|dat|pwave)",
    ),
    "ludb": Database(
        "Lobachevsky, wave boundaries", "Kalyakulina et al. 2020", _ODC, "ludb/1.0.1", r"data/.+"
    ),
    "qtdb": Database(
        "QT Database", "Laguna et al. 1997", _ODC, "qtdb/1.0.0", r"sele?\d+\.(hea|dat|q1c)"
    ),
    "challenge2011": Database(
        "PhysioNet Challenge 2011, set A",
        "Silva, Moody and Celi 2011",
        _ODC,
        "challenge-2011/1.0.0",
        r"set-a/\d+\.(hea|dat)",
        flat=True,
        checksum_lists=("set-a/SHA256SUMS", _ROOT_CHECKSUMS),
        label_files=("set-a/RECORDS-acceptable", "set-a/RECORDS-unacceptable"),
    ),
    "challenge2014": Database(
        "PhysioNet Challenge 2014, hard records",
        "Moody, Moody and Silva 2014",
        _ODC,
        "challenge-2014/1.0.0",
        r"[\w-]+/\d{4,5}\.(hea|dat|atr)",
        flat=True,
        checksum_lists=("set-p2/SHA256SUMS", _ROOT_CHECKSUMS),
    ),
    "challenge2015": Database(
        "PhysioNet Challenge 2015",
        "Clifford et al. 2015",
        _ODC,
        "challenge-2015/1.0.0",
        r"training/[abftv]\d{3}[ls]\.(hea|mat)",
        flat=True,
        checksum_lists=("training/SHA256SUMS", _ROOT_CHECKSUMS),
    ),
    "not-ecg": Database(
        "Its pulse, pressure and breathing waves",
        "Clifford et al. 2015",
        _ODC,
        location="",
        files="",
        cut_from="challenge2015",
    ),
    "ptbxl": Database(
        "PTB-XL, 100 Hz",
        "Wagner et al. 2020",
        _CC,
        "ptb-xl/1.0.3",
        r"LICENSE\.txt|[^/]+\.csv|records100/.+\.(hea|dat)",
    ),
    "chapman": Database(
        "Chapman-Shaoxing",
        "Zheng et al. 2020",
        _CC,
        "ecg-arrhythmia/1.0.0",
        # The same project holds the Ningbo records, from JS10647 on.
        r"LICENSE\.txt|[^/]+\.csv|WFDBRecords/.+/JS(0\d{4}|10[0-5]\d\d|106[0-3]\d|1064[0-6])\.\w+",
    ),
}
