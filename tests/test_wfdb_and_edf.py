from dataclasses import replace
from datetime import date, datetime, time

import edfio
import numpy as np
import pytest
import wfdb
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_ecg, write_edf, write_wfdb

from heartread import InputError, read
from heartread.formats.wfdb_text import plain_header
from heartread.recording import Patient

ECG = make_ecg(10)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("name", ["a.hea", "a.dat", "a"])
def test_wfdb_opens_by_any_of_its_names(tmp_path, name):
    write_wfdb(tmp_path, "a", ECG, base_time=time(9, 30), base_date=date(2020, 1, 2))
    recording = read(tmp_path / name)
    assert (recording.fs, recording.leads) == (250, ("II", "V1"))
    assert recording.start == datetime(2020, 1, 2, 9, 30)
    np.testing.assert_allclose(recording.read(301, 777), ECG.samples[301:777], atol=1e-3)


def test_wfdb_ecg_is_picked_from_other_channels_and_scaled(tmp_path):
    header = write_wfdb(tmp_path, "a", ECG, names=("ABP", "ECG"), units=("mmHg", "uV"))
    recording = read(header)
    assert recording.leads == ("ECG",)
    np.testing.assert_allclose(recording.read()[:, 0], ECG.samples[:, 1] / 1000, atol=1e-6)


def test_leads_pick_channels_or_name_unnamed_ones(tmp_path):
    named = write_wfdb(tmp_path, "a", ECG)
    np.testing.assert_allclose(read(named, leads=["v1"]).read()[:, 0], ECG.samples[:, 1], atol=1e-3)
    with pytest.raises(InputError, match="holds II, V1"):
        read(named, leads=["I", "V5"])
    unnamed = write_wfdb(tmp_path, "b", ECG, names=("ch1", "ch2"))
    assert read(unnamed, leads=["I", "V5"]).leads == ("I", "V5")


def test_a_record_without_ecg_says_what_it_holds(tmp_path):
    header = write_wfdb(tmp_path, "a", ECG, names=("ABP", "PLETH"), units=("mmHg", "mV"))
    with pytest.raises(InputError, match=r"a\.hea: no ECG channel.*ABP, PLETH"):
        read(header)


def test_a_rate_is_never_assumed_or_overruled(tmp_path):
    header = write_wfdb(tmp_path, "a", replace(ECG, fs=500))
    with pytest.raises(InputError, match="500 Hz, but `fs=` says 360"):
        read(header, fs=360)
    edit(header, "a 2 500 2500", "a 2")
    with pytest.raises(InputError, match="`fs=`"):
        read(header)
    assert read(header, fs=500).duration_s == 5


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda dat: dat.unlink(), "needs a.dat"),
        (lambda dat: dat.write_bytes(dat.read_bytes()[:3]), "truncated"),
        (lambda dat: edit(dat.with_suffix(".hea"), "a 2 250", "a 3 250"), "promises 3 signals"),
        (lambda dat: dat.with_suffix(".hea").write_text("not a header\n"), "cannot be read"),
        (lambda dat: dat.with_suffix(".hea").write_text(""), "empty"),
        (lambda dat: dat.with_suffix(".hea").unlink(), "no such file"),
        (lambda dat: edit(dat.with_suffix(".hea"), "250 2500", "250 99999999999"), "limit"),
    ],
)
def test_damaged_wfdb_records_are_refused(tmp_path, damage, message):
    header = write_wfdb(tmp_path, "a", ECG)
    damage(tmp_path / "a.dat")
    with pytest.raises(InputError, match=message) as error:
        read(header)
    assert "a.hea" in str(error.value)


def test_wfdb_segments_join_with_gaps(tmp_path):
    write_wfdb(tmp_path, "part", ECG)
    signals = "~ 0 1000/mV 16 0 0 0 0 II\n~ 0 1000/mV 16 0 0 0 0 V1\n"
    (tmp_path / "layout.hea").write_text("layout 2 250 0\n" + signals)
    (tmp_path / "all.hea").write_text("all/4 2 250 5500\nlayout 0\npart 2500\n~ 500\npart 2500\n")
    samples = read(tmp_path / "all.hea").read()
    assert np.isnan(samples[2500:3000]).all()
    np.testing.assert_allclose(samples[3000:], ECG.samples, atol=1e-3)
    assert read(tmp_path / "all.hea").gaps.tolist() == [[2500, 3000]]


def test_each_segment_keeps_its_own_units_and_channels(tmp_path):
    write_wfdb(tmp_path, "one", ECG)
    edit(write_wfdb(tmp_path, "two", ECG, names=("V1", "ABP")), "1000(0)/mV", "1(0)/uV")
    signals = "~ 0 1000/mV 16 0 0 0 0 II\n~ 0 1000/mV 16 0 0 0 0 V1\n"
    (tmp_path / "layout.hea").write_text("layout 2 250 0\n" + signals)
    (tmp_path / "all.hea").write_text("all/3 2 250 5000\nlayout 0\none 2500\ntwo 2500\n")
    second = read(tmp_path / "all.hea").read(2500)
    assert np.isnan(second[:, 0]).all()
    np.testing.assert_allclose(second[:, 1], ECG.samples[:, 0], atol=1e-3)


@pytest.mark.parametrize("gain", ["0(0)/mV", "1000(0)/NU"])
def test_a_record_without_a_voltage_scale_says_so(tmp_path, gain):
    header = write_wfdb(tmp_path, "a", ECG)
    assert read(header).calibrated
    edit(header, "1000(0)/mV", gain)
    assert not read(header).calibrated
    assert "no voltage scale" in read(header).warnings[0]


def write_counts(folder, counts, fmt):
    n = counts.shape[1]
    names = ["I", "-aVR", "V1"][:n]
    scales = {"fmt": [fmt] * n, "adc_gain": [200, 50, 7][:n], "baseline": [3, -9, 0][:n]}
    wfdb.wrsamp("a", 250, ["mV"] * n, names, d_signal=counts, write_dir=str(folder), **scales)
    return folder / "a.hea"


@pytest.mark.parametrize("n_leads", [1, 3])
@pytest.mark.parametrize(("fmt", "missing"), [("16", -32768), ("212", -2048), ("80", -128)])
def test_wfdb_samples_are_the_librarys_up_to_where_the_file_ends(tmp_path, fmt, missing, n_leads):
    counts = np.random.default_rng(0).integers(-100, 100, (1001, n_leads))
    counts[40:50, 0] = missing
    header = write_counts(tmp_path, counts, fmt)
    expected = wfdb.read_record(header, layout="uniform").signals.values * [1, -1, 1][:n_leads]
    assert (read(header).leads, read(header).warnings) == (("I", "aVR", "V1")[:n_leads], ())
    np.testing.assert_allclose(read(header).read(), expected)
    content = (tmp_path / "a.dat").read_bytes()
    for n_lost in (2, 3, 4, 7):
        (tmp_path / "a.dat").write_bytes(content[:-n_lost])
        cut = read(header)
        assert 993 <= cut.n_samples < 1001
        assert f"the last {(1001 - cut.n_samples) / 250:g} s are missing" in cut.warnings[0]
        np.testing.assert_allclose(cut.read(), expected[: cut.n_samples])


@pytest.mark.parametrize(
    ("comments", "patient"),
    [
        (["Age: 83", "Sex: Female", "Dx: 59118001"], Patient(None, 83, "female")),
        (["<age>: 51 <sex>: M"], Patient(None, 51, "male")),
        (["69 M 1085 1629 x1"], Patient(None, 69, "male")),
        (["Patient ID: 0042", "Age: NaN", "Sex: Unknown", "Stage: 3"], Patient("0042")),
    ],
)
def test_wfdb_comments_describe_the_patient(tmp_path, comments, patient):
    assert read(write_wfdb(tmp_path, "a", ECG, comments=comments)).patient == patient


@given(
    fmt=st.sampled_from(["16", "16+24", "16x1+24"]),
    gain=st.sampled_from(["200", "1000.0", "4.88", "0"]),
    baseline=st.sampled_from(["", "(0)", "(-17)"]),
    units=st.sampled_from(["", "/mV", "/uV"]),
    zero=st.integers(-1024, 1024),
    end=st.sampled_from(["\n", " \r\n"]),
)
def test_a_plain_header_means_what_it_does_to_wfdb(
    tmp_path_factory, fmt, gain, baseline, units, zero, end
):
    signal = f"a.dat {fmt} {gain}{baseline}{units} 16 {zero} -3 7 0 ECG lead II"
    text = end.join(["a 1 257.5 900", signal, "# Age: 60", ""])
    (path := tmp_path_factory.mktemp("plain") / "a.hea").write_bytes(text.encode())
    ours, theirs = plain_header(text), wfdb.read_header(path)
    assert (ours.fs, ours.n_frames) == (theirs.fs, theirs.n_frames)
    assert ours.comments == tuple(map(str.rstrip, theirs.comments))
    for name, value in ours.signals[0]._asdict().items():
        assert value == (getattr(theirs.signals[0], name) or 0), name


def test_a_challenge_2020_header_is_read(tmp_path):
    header = write_wfdb(tmp_path, "a", ECG)
    edit(header, "a 2 250 2500", "a.mat 2 250 2500 05-May-2020 14:50:55")
    np.testing.assert_allclose(read(header).read(), ECG.samples, atol=1e-3)


def edf_channels():
    return {
        "EEG Fpz": (np.sin(np.arange(1000.0)), 100, "uV"),
        "ECG II": (ECG.samples[:, 0] * 1000, 250, "uV"),
    }


def test_edf_ecg_is_picked_and_scaled(tmp_path):
    recording = read(write_edf(tmp_path / "a.EDF", edf_channels(), starttime=time(22, 0)))
    assert (recording.fs, recording.leads, recording.start) == (250, ("II",), time(22, 0))
    np.testing.assert_allclose(recording.read(333, 1999)[:, 0], ECG.samples[333:1999, 0], atol=1e-3)


def test_a_truncated_edf_gives_its_whole_records(tmp_path):
    path = write_edf(tmp_path / "a.edf", edf_channels())
    whole, content = read(path).read(), path.read_bytes()
    path.write_bytes(content[:-703])
    recording = read(path)
    np.testing.assert_array_equal(recording.read(), whole[: 8 * 250])
    assert "the last 2 s are missing" in recording.warnings[0]
    path.write_bytes(content[:800])
    with pytest.raises(InputError, match="truncated"):
        read(path)


def test_interrupted_edf_keeps_true_times(tmp_path):
    note = edfio.EdfAnnotation(0, None, "start")
    path = write_edf(tmp_path / "a.edf", edf_channels(), annotations=[note])
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    path.write_bytes(content.replace(b"+9\x14\x14\0", b"+12\x14\x14"))
    assert read(path).gaps.tolist() == [[9 * 250, 12 * 250]]
    samples = read(path).read()[:, 0]
    assert len(samples) == 13 * 250
    assert np.isnan(samples[9 * 250 : 12 * 250]).all()
    np.testing.assert_allclose(samples[-250:], ECG.samples[-250:, 0], atol=1e-3)


def test_edf_plus_describes_the_patient_but_free_text_does_not(tmp_path):
    patient = edfio.Patient(code="MCH-02", sex="F", birthdate=date(1951, 8, 2), name="Ann_Lee")
    recorded = edfio.Recording(startdate=date(2021, 8, 1))
    path = write_edf(tmp_path / "a.edf", edf_channels(), patient=patient, recording=recorded)
    assert read(path).patient == Patient("MCH-02", 69, "female")
    path.write_bytes(path.read_bytes().replace(b"MCH-02 F ", b"Ann Lee, "))
    assert read(path).patient == Patient()


def test_bdf_is_read_by_range_at_biosemis_rate(tmp_path):
    microvolts = make_ecg(3, fs=2048).samples * 1000
    signals = [
        edfio.BdfSignal(lead, 2048, label=label, physical_dimension="uV")
        for label, lead in zip(["A1", "EXG1"], microvolts.T, strict=True)
    ]
    edfio.Bdf(signals).write(path := tmp_path / "a.bdf")
    with pytest.raises(InputError, match="holds: A1, EXG1"):
        read(path)
    recording = read(path, leads=["EXG1"])
    assert (recording.fs, recording.duration_s) == (2048, 3)
    np.testing.assert_allclose(recording.read()[:, 0], microvolts[:, 1] / 1000, atol=1e-6)
