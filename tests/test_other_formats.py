"""DICOM, recorders' formats, bare arrays and apps' tables."""

import copy
import os
import struct
from datetime import datetime

import numpy as np
import pydicom
import pytest
from pydicom import examples
from scipy.io import savemat
from synthetic import make_ecg, write_wfdb

from heartread import InputError, analyze, errors, read
from heartread.formats.folders import scan
from heartread.leads import TWELVE
from heartread.recording import Patient

ECG = make_ecg(20)
TIME = np.arange(len(ECG.samples)) / 250


def test_dicom_gives_the_rhythm_and_not_the_median_beat(tmp_path):
    dataset = pydicom.dcmread(examples.get_path("waveform"))
    counts = np.frombuffer(dataset.WaveformSequence[0].WaveformData, "<i2").reshape(-1, 12)
    dataset.WaveformSequence = list(dataset.WaveformSequence)[::-1]
    dataset.save_as(tmp_path / "a.DCM")
    recording = read(tmp_path / "a.DCM")
    assert (recording.leads, recording.fs) == (TWELVE, 1000)
    assert recording.start == datetime(2013, 1, 25, 10, 59, 19)
    np.testing.assert_allclose(recording.read(), counts * 1.25e-3)
    assert recording.patient == Patient("642341", 42, "female")


@pytest.mark.parametrize("n_groups", [2, 4])
def test_dicom_groups_are_joined_in_time_and_named_by_code(tmp_path, n_groups):
    dataset = pydicom.dcmread(examples.get_path("waveform"))
    whole = dataset.WaveformSequence[0]
    counts = np.frombuffer(whole.WaveformData, "<i2").reshape(-1, 12)
    for definition in whole.ChannelDefinitionSequence:
        definition.ChannelSourceSequence[0].CodeMeaning = "Derivação"
    length, width = 10000 // n_groups, 12 // n_groups
    places = [
        np.s_[n * length : (n + 1) * length, n * width : (n + 1) * width] for n in range(n_groups)
    ]
    expected, groups = np.full(counts.shape, np.nan), []
    for rows, leads in [*places, np.s_[0:10000, 1:2]]:  # and a rhythm strip
        groups.append(group := copy.deepcopy(whole))
        group.NumberOfWaveformSamples, group.NumberOfWaveformChannels = counts[rows, leads].shape
        group.ChannelDefinitionSequence = list(whole.ChannelDefinitionSequence)[leads]
        group.WaveformData, group.MultiplexGroupTimeOffset = (
            counts[rows, leads].tobytes(),
            rows.start,
        )
        expected[rows, leads] = counts[rows, leads] * 1.25e-3
    dataset.WaveformSequence = [*groups, dataset.WaveformSequence[1]]
    dataset.save_as(tmp_path / "a.dcm")
    assert read(tmp_path / "a.dcm").leads == TWELVE
    np.testing.assert_allclose(read(tmp_path / "a.dcm").read(), expected)


def test_a_dicom_image_says_what_it_is():
    with pytest.raises(InputError, match="holds: CT Image"):
        read(examples.get_path("ct"))


@pytest.mark.parametrize(
    "saved",
    [ECG.samples, ECG.samples.T, ECG.samples[None], np.column_stack([TIME, ECG.samples])],
    ids=["plain", "transposed", "batch", "with time"],
)
def test_npy(tmp_path, saved):
    np.save(tmp_path / "a.npy", saved * 1000)
    recording = read(tmp_path / "a.npy", fs=250, units="uV", leads=["II", "V1"])
    assert (recording.leads, recording.warnings) == (("II", "V1"), ())
    np.testing.assert_allclose(recording.read(7, 900), ECG.samples[7:900])


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (np.zeros((5, 1000, 12)), "one recording to a file"),
        (np.zeros((100, 1000)), "limit of 64 leads"),
        (np.array([{"a": 1}]), "cannot be read"),
        (ECG.samples, "`fs=`"),
    ],
)
def test_arrays_that_are_no_recording(tmp_path, saved, message):
    np.save(tmp_path / "a.npy", saved)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "variables",
    [
        {"val": ECG.samples.T, "Fs": 250},
        {"ECG": {"data": ECG.samples.T, "sex": "Male", "age": 60, "sampling_rate": 250.0}},
        {"t": TIME, "II": ECG.samples[:, 0], "V1": ECG.samples[:, 1], "resp": np.ones(500)},
        {"data": ECG.samples * 1000, "units": ["uV", "uV"], "isi": 4, "isi_units": "ms"},
        {"x": ECG.samples, "header": {"freq": 250}, "ann": {"time": np.arange(150.0) * 33}},
        {"resp": {"data": np.sin(TIME), "fs": 25}, "ecg": {"data": ECG.samples, "fs": 250}},
        {
            "fs": 250,
            "channels": np.array(
                [("II", ECG.samples[:, 0]), ("V1", ECG.samples[:, 1]), ("Resp", np.sin(TIME))],
                [("name", object), ("data", object)],
            ),
        },
    ],
)
def test_mat(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables)
    recording = read(tmp_path / "a.mat")
    assert recording.fs == 250
    np.testing.assert_allclose(recording.read(), ECG.samples)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"age": 60, "notes": "none"}, "holds: age, notes"),
        ({"a": ECG.samples[:, 0], "b": ECG.samples[:500, 0], "fs": 250}, "differ in length"),
    ],
)
def test_a_mat_file_without_one_clear_ecg(tmp_path, variables, message):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.mat")


def write_ishne(path, note_bytes=0, promised=5000):
    header = bytearray(522)
    struct.pack_into("<8sHiiii", header, 0, b"ISHNE1.0", 0, note_bytes, promised, 522, 522)
    struct.pack_into("<3h6x3h3h", header, 138, 4, 3, 2021, 9, 30, 0, 2, 6, 11)
    struct.pack_into("<2h", header, 206, 1000, 2000)
    struct.pack_into("<h", header, 272, 250)
    path.write_bytes(header + np.round(ECG.samples * [1000, 500]).astype("<i2").tobytes())
    return path


def test_ishne_is_read_by_range(tmp_path):
    recording = read(write_ishne(tmp_path / "a.ecg"))
    assert (recording.leads, recording.fs, recording.warnings) == (("II", "V1"), 250, ())
    assert recording.start == datetime(2021, 3, 4, 9, 30)
    np.testing.assert_allclose(recording.read(100, 4000), ECG.samples[100:4000], atol=1e-3)
    assert "shorter than its header" in read(write_ishne(tmp_path / "a.ecg", 0, 9000)).warnings[0]
    with pytest.raises(InputError, match="promises"):
        read(write_ishne(tmp_path / "a.ecg", note_bytes=2**31 - 1))


def test_ishnes_lead_fault_is_missing_signal(tmp_path):
    path = write_ishne(tmp_path / "a.ecg")
    path.write_bytes(path.read_bytes()[:-2] + struct.pack("<h", -32768))
    assert np.argwhere(np.isnan(read(path).read())).tolist() == [[4999, 1]]


def test_kardia_blocks_come_in_any_order(tmp_path):
    def block(name, data):
        content = name + struct.pack("<I", len(data)) + data
        return content + struct.pack("<I", sum(content))

    first, second = np.round(ECG.samples.T * 2000).astype("<i2")
    content = b"ALIVE\0\0\0\4\0\0\0" + block(b"ecg2", second.tobytes()) + block(b"ann ", b"12")
    content += block(b"fmt ", struct.pack("<BHHBH", 1, 250, 500, 0, 0)) + block(
        b"ecg ", first.tobytes()
    )
    recording = read(content, format="atc")
    assert (recording.leads, recording.fs, recording.warnings) == (("I", "II"), 250, ())
    np.testing.assert_allclose(recording.read(), ECG.samples, atol=1e-3)
    assert "damaged" in read(content[:-101], format="atc").warnings[0]


def test_cardiosoft_gives_the_strip_and_the_patient():
    def fields(**values):
        return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())

    counts = np.round(ECG.samples[:, 0] * 200).astype(int)
    waveform = (
        '<Resolution units="uVperLsb">5</Resolution><WaveformData lead="AVR">{}</WaveformData>'
    )
    content = fields(
        ObservationDateTime=fields(Year=2020, Month=3, Day=4, Hour=9, Minute=5, Second=0),
        PatientInfo=fields(
            PID="17", Gender="Male", BirthDateTime=fields(Year=1960, Month=3, Day=5)
        ),
        MedianSamples=waveform.format("0,0"),
        StripData=fields(SampleRate=250) + waveform.format(",\n\t".join(map(str, counts))),
    )
    recording = read(fields(CardiologyXML=content).encode(), format="xml")
    assert (recording.leads, recording.start) == (("aVR",), datetime(2020, 3, 4, 9, 5))
    assert recording.patient == Patient("17", 59, "male")
    np.testing.assert_allclose(recording.read()[:, 0], counts * 0.005)


def test_a_scan_names_what_it_passes_over(tmp_path):
    write_wfdb(folder := tmp_path / "in", "a", ECG)
    for name in (
        "b.csv.gz",
        "c.pdf",
        "d.dat",
        ".e.csv",
        ".DS_Store",
        os.fsdecode(b"m\xfcller.edf"),
    ):
        (folder / name).write_text("1")
    (folder / "f.edf").symlink_to("nowhere")
    (folder / "g").symlink_to(tmp_path)
    found = scan([folder], lambda _: False)
    assert [str(name) for _, name in found.recordings] == ["a", "b", "müller"]
    reasons = {path.name: reason for path, reason in found.passed_over}
    assert sorted(reasons) == [".e.csv", "c.pdf", "d.dat", "f.edf", "g"]
    assert (reasons["d.dat"], reasons["f.edf"]) == ("no WFDB header names it", "a broken link")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"\[formats\]"):
        read(write_ishne(tmp_path / "a.ecg"))


@pytest.mark.parametrize(
    "root", ["RestingECG", "CardiologyXML", "restingecgdata", 'AnnotatedECG xmlns="urn:hl7-org:v3"']
)
@pytest.mark.parametrize("external", [False, True])
def test_xml_entities_are_refused(tmp_path, root, external):
    (tmp_path / "secret").write_text("hidden words")
    laughs = (
        "".join(f'<!ENTITY e{n} "{f"&e{n + 1};" * 10}">' for n in range(9)) + '<!ENTITY e9 "a">'
    )
    entities = f'<!ENTITY e0 SYSTEM "{(tmp_path / "secret").as_uri()}">' if external else laughs
    body = f"<{root}><MuseInfo/><Waveform>&e0;</Waveform></{root.split()[0]}>"
    (tmp_path / "a.xml").write_text(f'<?xml version="1.0"?><!DOCTYPE a [{entities}]>{body}')
    with pytest.raises(InputError, match=r"(?i)entit") as refusal:
        read(tmp_path / "a.xml")
    assert "hidden words" not in str(refusal.value)


def test_other_xml_says_what_it_holds(tmp_path):
    (tmp_path / "a.xml").write_text('<?xml version="1.0"?><HealthData/>')
    with pytest.raises(InputError, match="root element HealthData"):
        read(tmp_path / "a.xml")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("a 1 250 99999999999\na.dat 16\n", "limit of 60 days"),
        ("a 99999999 250 10\na.dat 16\n", "a.hea"),
        ("a 1 250 10\n../b.dat 16\n", "a.hea"),
        ("a/1 1 250 10\n../b 10\n", "a.hea"),
    ],
)
def test_absurd_and_outward_headers_are_refused(tmp_path, header, message):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.hea").write_text(header)
    (tmp_path / "b.hea").write_text("b 1 250 10\nb.dat 16\n")
    for path in (folder / "a.dat", tmp_path / "b.dat"):
        path.write_bytes(bytes(1000))
    with pytest.raises(InputError, match=message):
        read(folder / "a.hea")


@pytest.mark.parametrize(
    ("path", "fs", "n_leads", "seconds", "start", "largest_mv", "n_beats"),
    [
        ("aecg/example.xml", 500, 12, 10, "2002-11-22 09:10:00", 1.93, 12),
        ("scp/example.scp", 500, 12, 10, "2002-11-22 09:10:00", 1.93, 12),
        ("sierra/demo-1.04.xml", 500, 12, 10, "2010-01-19 15:19:22", 4.02, 14),
        ("ishne/twelve-lead.ecg", 1000, 12, 95.573, "2000-01-01 07:00:00", 1.99, 94),
        ("muse/JS00002.xml", 500, 8, 10, "2024-03-05 10:00:00", 1.6, 8),
        ("opensignals/bitalino.txt", 1000, 1, 22.35, "2016-06-11 07:03:47", 0.6, 29),
        ("apple-watch/english.csv", 512, 1, 30, "2024-03-05 10:00:00", 3.15, 32),
        ("biopac/physio.acq", 1000, 1, 61.893, "2016-02-02 16:30:56.276000+00:00", 0.47, 68),
        ("polar/H10_ECG.txt", 130, 1, 30, "2024-03-05 10:00:00", 3.15, 32),
    ],
)
def test_real_files(database, path, fs, n_leads, seconds, start, largest_mv, n_beats):
    recording = read(database("formats") / path)
    assert (recording.fs, len(recording.leads), recording.duration_s) == (fs, n_leads, seconds)
    assert (str(recording.start), recording.warnings) == (start, ())
    assert np.abs(recording.read()).max() == pytest.approx(largest_mv, abs=0.02)
    assert len(analyze(recording).beats) == pytest.approx(n_beats, abs=1)


@pytest.mark.parametrize(
    ("path", "fs"),
    [
        *[(f"apple-watch/{name}.csv", None) for name in ("french", "german", "japanese")],
        *[
            (f"tables/{name}.csv", None)
            for name in ("header-seconds", "movesense", "time-named-var1")
        ],
        *[(f"tables/{name}.csv", 360) for name in ("arrival-stamps", "whole-second-stamps")],
        *[(f"tables/{name}.csv", 360) for name in ("counter-named-point", "stray-quotes")],
        ("tables/windows-1252.csv", 360),
        ("tables/utf-16.txt", 360),
        ("labchart/two-blocks.txt", None),
        ("kardia/one-lead.atc", None),
        ("matlab/struct-with-beat-times.mat", None),
    ],
)
def test_thirty_seconds_read_the_same_from_every_layout(database, path, fs):
    recording = read(database("formats") / path, fs=fs)
    assert (len(recording.leads), recording.duration_s) == (1, 30)
    original = read(database("mitdb") / "119.hea").read(0, 10800)[:, 0]
    times = np.arange(recording.n_samples) / recording.fs
    expected = np.interp(times, np.arange(10800) / 360, original)
    assert np.corrcoef(recording.read()[:, 0], expected)[0, 1] > 0.99


def test_a_real_calibration_pulse_is_no_beat(database):
    beats = analyze(read(database("formats") / "aecg/with-calibration-pulse.xml")).beats
    assert list(beats.label) == ["N"] * 7


def test_one_ecg_reads_the_same_from_two_formats(database):
    folder = database("formats")
    muse = read(folder / "muse/JS00002.xml")
    original = read(next(database("chapman").rglob("JS00002.hea")), leads=muse.leads)
    np.testing.assert_allclose(muse.read(), original.read(), atol=0.005)
    aecg, scp = read(folder / "aecg/example.xml"), read(folder / "scp/example.scp")
    assert aecg.leads == scp.leads
    np.testing.assert_allclose(aecg.read(), scp.read(), atol=0.005)
    cardiosoft = read(folder / "cardiosoft/JS00002.xml", leads=muse.leads)
    np.testing.assert_allclose(cardiosoft.read(), original.read(), atol=0.003)
    assert scp.patient == Patient("SBJ-123", 49, "male")
    from_zero = read(folder / "scp/numbered-from-zero.scp")
    assert (from_zero.read().shape, from_zero.fs, from_zero.warnings) == ((10000, 8), 1000, ())
    english, german = (read(folder / f"apple-watch/{name}.csv") for name in ("english", "german"))
    assert english.leads == german.leads == ("I",)


def test_every_sample_file_is_read_or_says_what_it_lacks(database):
    found, refused = scan([database("formats")], lambda _: False), []
    for file, _ in found.recordings:
        try:
            assert len(read(file).read(0, 100)) == 100
        except InputError as error:
            refused.append(str(error))
    assert (len(found.recordings), len(refused), found.passed_over) == (46, 8, [])
    assert sum("no ECG channel found; the file holds" in error for error in refused) == 2
    assert sum("Pass it with `fs=`" in error for error in refused) == 6
