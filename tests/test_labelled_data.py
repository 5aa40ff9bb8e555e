import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat
from twelve_lead import make_twelve, write_twelve

from heartread import InputError, Recording, read
from heartread.datasets.identity import public_patient
from heartread.datasets.labelled import LabelledEcg, split_by_patient
from heartread.datasets.labelled_folders import read_labelled
from heartread.formats.channels import Hints
from heartread.formats.record_sets import open_records
from heartread.leads import TWELVE

TABLE = """record,patient,labels,split
a,1,AFIB;LVH,train
b.hea,1,SR,train
sub/c,2,,validation
d,3,SR,test
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, ecg = tmp_path_factory.mktemp("ecgs"), make_twelve(fs=100)
    for name in "abd":
        write_twelve(folder, name, ecg)
    write_twelve(folder / "sub", "c", ecg)
    return folder


def from_table(folder, text, classes=None):
    (folder / "labels.csv").write_bytes(text.encode())
    return read_labelled(folder, folder / "labels.csv", classes)


def test_a_table_gives_records_patients_labels_and_splits(folder):
    labelled = from_table(folder, TABLE)
    assert labelled.classes == ("statement/AFIB", "statement/LVH", "statement/SR")
    assert labelled.targets.astype(int).tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert [e.split for e in labelled.examples] == ["train", "train", "validation", "test"]
    assert not labelled.exclusive
    assert from_table(folder, TABLE, ["HYP", "SR", "AFIB"]).targets[0].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("AFIB;LVH", '"afib; Lvh"').replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace("split\n", "split,note,note,sex,gender\n"),
        lambda text: "Labels of the study\n\n" + text.replace("\n", "\n,,,\n"),
        lambda text: text.replace("record,patient,labels", "File Name, Patient ID, Diagnosis"),
        lambda text: text.replace("validation", "VAL").replace("b.hea,1,", "b,001.0,"),
        lambda text: text.replace("AFIB;LVH", '"AFIB, LVH"').replace("sub/c", "sub\\c"),
    ],
)
def test_a_table_as_people_save_it(folder, respell):
    assert from_table(folder, respell(TABLE)) == from_table(folder, TABLE)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b.hea,1,SR", "b.hea,1,SRR", "row 3: the class 'SRR' is unknown"),
        ("sub/c", "sub/x", "row 4: the record sub/x is not in"),
        ("d,3", "d,1", "row 5: this patient is in test here, but in train in row 2"),
        ("d,3", "a.hea,3", "row 5: a.hea is also in row 2"),
        ("d,3", "d,", "row 5: the patient is empty"),
        ("test", "later", "row 5: the split must be"),
        ("AFIB;LVH", "AFIB,LVH", "row 2: has more cells"),
        ("patient", "who", "row 1: a header with the columns"),
        ("split\n", "label\n", "row 1: two columns could be `labels`"),
    ],
)
def test_a_bad_table_stops_training_with_the_row(cli, folder, tmp_path, old, new, message):
    (tmp_path / "bad.csv").write_text(TABLE.replace(old, new))
    options = ["--records", folder, "--labels", tmp_path / "bad.csv", "--out", tmp_path / "model"]
    code, printed = cli("train", "diagnosis", *options)
    assert (code, f"bad.csv: {message}" in printed) == (1, True), printed
    assert not (tmp_path / "model").exists()


def test_own_classes_must_be_declared(folder):
    text = "record,patient,labels\na,1,Sick\nb,2,well\n"
    with pytest.raises(InputError, match="`classes=`"):
        from_table(folder, text)
    labelled = from_table(folder, text, ["sick", "well"])
    assert (labelled.classes, labelled.exclusive) == (("statement/sick", "statement/well"), True)


@given(st.lists(st.tuples(st.integers(0, 30), st.sets(st.sampled_from("abc"))), min_size=1))
def test_a_patient_is_dealt_to_one_split_whatever_the_order(rows):
    examples = [LabelledEcg(at, str(p), frozenset(x), "train") for at, (p, x) in enumerate(rows)]
    dealt = split_by_patient(examples, ["train", "validation", "test"])
    assert len({(e.patient, e.split) for e in dealt}) == len({e.patient for e in dealt})
    assert {*dealt} == {*split_by_patient(examples[::-1], ["train", "validation", "test"])}


def test_a_challenge_folder_with_the_headers_of_2020(tmp_path):
    counts = np.round(make_twelve().samples.T * 1000).astype("<i2")
    savemat(tmp_path / "E1.mat", {"val": counts}, format="4")
    signals = "".join(f"E1.mat 16+24 1000/mV 16 0 0 0 0 {lead}\n" for lead in TWELVE)
    header = f"E1.mat 12 500 5000 05-May-2020 14:50:55\n{signals}#Dx: 59118001,123456\n"
    (tmp_path / "E1.hea").write_text(header)
    np.testing.assert_allclose(read(tmp_path / "E1.hea").read(), counts.T / 1000)
    assert {"statement/CRBBB", "superclass/CD", "statement/123456"} < {
        *read_labelled(tmp_path).classes
    }
    (tmp_path / "E1.hea").write_text(header.replace("#Dx", "#Rx"))
    with pytest.raises(InputError, match=r"E1\.hea: has no `# Dx:` line"):
        read_labelled(tmp_path)


def test_chapman_reads_alike_in_both_layouts(tmp_path):
    ecg, rhythms = make_twelve(), {"AF": "164890007", "SB": "426177001", "AT": "713422000"}
    (tmp_path / "figshare" / "ECGData").mkdir(parents=True)
    names = [f"MUSE_{number}" for number in (1, 2, 3)]
    table = pd.DataFrame({"FileName": names, "Rhythm": list(rhythms)})
    table.to_excel(tmp_path / "figshare" / "Diagnostics.xlsx", index=False)
    for number, (name, code) in enumerate(zip(names, rhythms.values(), strict=True), 1):
        write_twelve(tmp_path / "physionet", f"JS{number:05}", ecg, comments=[f"Dx: {code}"])
        path = tmp_path / "figshare" / "ECGData" / f"{name}.csv"
        pd.DataFrame(ecg.samples * 1000, columns=TWELVE).to_csv(
            path, index=False, header=number > 1
        )
    for layout in ("figshare", "physionet"):
        assert len(read_labelled(tmp_path / layout).classes) == 11
        merged = read_labelled(tmp_path / layout, classes=["4-rhythms"])
        assert [(e.patient, e.split, *e.labels) for e in merged.examples] == [
            ("1", "test", "statement/AFIB"),
            ("2", "validation", "statement/SBRAD"),
            ("3", "train", "statement/GSVT"),
        ]
        for example in merged.examples:
            np.testing.assert_allclose(example.open().read(), ecg.samples, atol=1e-3)


SHORT = make_twelve(fs=100).samples
STACK = np.stack([SHORT * size for size in (1, 1.1, 1.2, 1.3)])
FLAGS = pd.DataFrame(
    {"patient": [1, 1, 2, 3], "AFIB": [1, 0, 0, 0], "LVH": [1, 0, 0, 0], "SR": [0, 1, 0, 1]}
).assign(split=["train", "train", "validation", "test"])


def described(labelled):
    return labelled.classes, [(e.patient, e.split, e.labels) for e in labelled.examples]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_table_in_a_spreadsheets_encoding(folder, tmp_path, encoding):
    text = TABLE.replace(",1,", ",Müller,").replace("\n", "\r\n")
    (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
    assert read_labelled(folder, tmp_path / "labels.csv") == from_table(folder, text)


def test_columns_of_0_and_1_mean_what_a_list_of_labels_does(folder, tmp_path):
    table = FLAGS.assign(record=["a", "b", "sub/c", "d"], weight=[60, 71, 80, 75])
    table.to_excel(tmp_path / "labels.xlsx", index=False)
    table.to_csv(tmp_path / "labels.csv")
    as_flags = table.astype({"SR": bool, "LVH": float}).set_index("record")
    for source in (as_flags, tmp_path / "labels.xlsx", tmp_path / "labels.csv"):
        assert read_labelled(folder, source) == from_table(folder, TABLE)
    assert read_labelled(folder, table, ["sr"]).targets.ravel().tolist() == [0, 1, 0, 1]


def saved(path, values):
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".npz":
        np.savez(path, x=values, y=np.zeros((len(values), 5)), fs=100)
    else:
        with pytest.importorskip("h5py").File(path, "w") as file:
            file["study/tracings"], file["exam_id"] = values, np.arange(len(values))
    return path


@pytest.mark.parametrize("leads_first", [False, True])
@pytest.mark.parametrize("form", ["array", "recordings", "x.npy", "x.npz", "x.h5"])
def test_records_from_an_array_or_recordings(folder, tmp_path, form, leads_first):
    records = values = STACK.swapaxes(1, 2) if leads_first else STACK
    if form == "recordings":
        records = [Recording(samples, 100, TWELVE) for samples in STACK]
    elif form != "array":
        records = saved(tmp_path / form, values)
    labelled = read_labelled(records, FLAGS, hints=Hints(fs=None if form == "x.npz" else 100))
    assert described(labelled) == described(from_table(folder, TABLE))
    third = labelled.examples[2].open()
    assert (third.fs, third.leads) == (100, TWELVE)
    np.testing.assert_allclose(third.read(), STACK[2])
    fewer = open_records(records, Hints(fs=100, leads=["V1", "I"]))[1].open()
    np.testing.assert_allclose(fewer.read(), STACK[1][:, [6, 0]])
    assert fewer.leads == ("V1", "I")


def test_recordings_are_matched_by_name_where_the_table_names_them(folder):
    recordings = [read(folder / f"{name}.hea") for name in "dab"]
    table = pd.DataFrame({"record": [*"abd"], "patient": [1, 2, 3], "labels": [["SR"], [], []]})
    examples = read_labelled(recordings, table).examples
    assert [(e.path.stem, bool(e.labels)) for e in examples] == [("a", 1), ("b", 0), ("d", 0)]


@pytest.mark.parametrize(
    ("records", "table", "message"),
    [
        (STACK[:3], FLAGS, "4 rows for 3 records"),
        (STACK, FLAGS.assign(record=[2, 0, 1, 3]), "another order"),
        (STACK, FLAGS.assign(SR=[0, 1, 2, 1]), "row 2: the column 'SR' must hold 0 or 1"),
        (STACK, FLAGS.assign(SR=[0, 1, None, 1]), "row 2: the column 'SR' must hold 0 or 1"),
        (STACK, FLAGS.drop(columns="patient"), "number them in `patient`"),
        (STACK[:, :, ::-1], FLAGS, "does not name its leads"),
        (STACK[None], FLAGS, "the array must be numbers"),
    ],
)
def test_what_would_mislabel_an_array_is_refused(records, table, message):
    with pytest.raises(InputError, match=message):
        read_labelled(records, table, hints=Hints(fs=100))


def test_numeric_targets_age_and_sex(tmp_path):
    text = "patient;EF;Age;Gender\n1;55,5;71;F\n2;;>89;m\n3;n/a;;\n4;30;45;Male\n"
    (tmp_path / "labels.csv").write_text(text)
    options = {"labels": tmp_path / "labels.csv", "hints": Hints(fs=100)}
    labelled = read_labelled(STACK, **options, targets=["ef"])
    assert (labelled.numeric, labelled.targets.tolist()) == (True, [[55.5], [30]])
    assert [(e.age, e.sex) for e in labelled.examples] == [(71, "female"), (45, "male")]
    (tmp_path / "labels.csv").write_text(text.replace("55,5", "1,234"))
    with pytest.raises(InputError, match="row 2: the column 'EF' must hold a number"):
        read_labelled(STACK, **options, targets=["ef"])


def write_headers(folder, codes):
    for name, code in codes.items():
        signals = "".join(f"{name}.mat 16+24 1000/mV 16 0 0 0 0 {lead}\n" for lead in TWELVE)
        notes = f"#Age: 61\n#Sex: Male\n#Dx: {code}\n"
        (folder / f"{name}.hea").write_text(f"{name} 12 500 5000\n{signals}{notes}")


def test_the_whole_download_of_chapman_keeps_its_split(tmp_path):
    rhythms = {"JS00010": "251166008", "JS00012": "17366009,164884008", "JS01052": "426783006"}
    write_headers(tmp_path, rhythms | dict.fromkeys(["JS02989", "JS05900", "JS20000"], "426177001"))
    broken = tmp_path / "JS01052.hea"
    broken.write_text(broken.read_text().replace("\nJS01052.mat 16+24 10", "", 1))
    with pytest.warns(UserWarning, match="Ningbo|JS01052") as warned:
        labelled = read_labelled(tmp_path)
    assert len(warned) == 2
    assert [(e.patient, e.split, sorted(e.labels)) for e in labelled.examples] == [
        ("10", "test", ["statement/AVNRT"]),
        ("12", "validation", ["statement/PVC", "statement/SAAWR"]),
        ("2989", "train", ["statement/SBRAD"]),
    ]
    assert (labelled.examples[0].age, labelled.examples[0].sex) == (61, "male")
    assert public_patient(tmp_path / "JS05900.hea") == "chapman/2989"
    write_headers(tmp_path, {"E00001": "426783006"})  # now it is a Challenge's mixture
    splits = {e.path.stem: e.split for e in read_labelled(tmp_path).examples}
    assert [splits[f"JS{n:05}"] for n in (10, 12, 2989, 5900)] == [
        "test",
        "validation",
        *["train"] * 2,
    ]


def test_physionet_chapman_without_sinus_arrhythmia_is_accepted(tmp_path):
    codes = "426177001 426783006 164889003 164890007 427084000 426761007 713422000 251166008"
    codes = [*codes.split(), "233897008", "17366009"]
    numbers = [1, 2, 4, 5, 6, 7, 8, 9, 10, 10646]  # record 3 is one of those that PhysioNet omits
    write_headers(tmp_path, {f"JS{n:05}": code for n, code in zip(numbers, codes, strict=True)})
    for classes, expected_counts in [
        (None, [1, 1, 0, *[1] * 8]),
        (["10-rhythms"], [1] * 10),
        (["4-rhythms"], [1, 1, 2, 6]),
    ]:
        labelled = read_labelled(tmp_path, classes=classes)
        assert labelled.patients.tolist() == list(map(str, numbers))
        assert labelled.targets.sum(axis=0).tolist() == expected_counts


def test_snomed_codes_become_the_labels_that_mean_the_same(tmp_path):
    codes = "164884008,445211001,251120003,67198005,164951009,164867002,54329005"
    write_headers(tmp_path, {"E1": codes})
    statements = {c for c in read_labelled(tmp_path).classes if c.startswith("statement")}
    assert statements == {
        f"statement/{c}" for c in ("PVC", "LPFB", "ILBBB", "PSVT", "ABQRS", "AMI")
    }
