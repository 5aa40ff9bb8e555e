import io
import pickle
from datetime import datetime

import numpy as np
import pytest
from synthetic import make_ecg, write_edf

from heartread import InputError, Recording, analyze, read
from heartread.errors import for_command
from heartread.formats.calibration import without_pulses
from heartread.leads import names_ecg, usual_spelling


def test_samples_become_millivolts_in_columns():
    recording = Recording([1000, -500, 250], fs=360, leads=["avr"], units="µV")
    assert recording.leads == ("aVR",)
    np.testing.assert_allclose(recording.read(), [[1], [-0.5], [0.25]])


def test_ranges_are_cut_to_the_recording_and_pieces_cover_it():
    samples = np.arange(2002.0).reshape(-1, 2)
    recording = Recording(samples, 100)
    np.testing.assert_array_equal(recording.read(-5, 3), samples[:3])
    assert recording.read(5000, 6000).shape == (0, 2)
    np.testing.assert_array_equal(np.vstack(list(recording.pieces(300))), samples)


def test_masked_samples_are_gaps():
    recording = Recording(np.ma.array([1, 2, 3], mask=[0, 1, 0]), 250)
    np.testing.assert_array_equal(recording.read()[:, 0], [1, np.nan, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fs": 99}, "from 100 to 20000 Hz; got 99"),
        ({"fs": 20001}, "from 100 to 20000"),
        ({"fs": None}, "sampling rate"),
        ({"fs": float("nan")}, "sampling rate"),
        ({"units": "mmHg"}, "V, mV, uV"),
        ({"leads": ["I", "II"]}, "2 names for 1 columns"),
        ({"samples": []}, "no samples"),
        ({"samples": np.zeros((2, 5000))}, "down the rows"),
        ({"samples": np.zeros((5, 2, 2))}, "shape"),
        ({"samples": ["a", "b"]}, "real numbers"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Recording(**({"samples": np.zeros(500), "fs": 250} | arguments))


def test_analyze_says_how_to_make_a_recording():
    with pytest.raises(InputError, match=r"heartread\.read"):
        analyze("100.hea")


@pytest.mark.parametrize(
    ("name", "usual"),
    [("AVR", "aVR"), ("ECG lead II", "II"), ("v5", "V5"), ("MLII", "MLII"), ("ECG1", "ECG1")],
)
def test_lead_spelling(name, usual):
    assert usual_spelling(name) == usual


def test_ecg_names_are_told_from_others():
    assert all(map(names_ecg, ["ECG", "EKG2", "ecg_raw", "V", "Lead I"]))
    assert not any(map(names_ecg, ["EEG Fpz", "ABP", "PLETH", "ECG_Rate", "lead off", "Resp"]))


def test_a_crop_counts_from_its_own_beginning():
    samples = np.arange(2500.0)
    recording = Recording(samples, 250, start="2024-03-05 10:00")
    part = recording.crop(2, 8).crop(1, 99)
    assert (part.start, part.is_part) == (datetime(2024, 3, 5, 10, 0, 3), True)
    np.testing.assert_array_equal(part.read()[:, 0], samples[750:2000])
    assert not recording.crop().is_part
    with pytest.raises(InputError, match="`start_s=`"):
        recording.crop(11, 12)


@pytest.mark.parametrize("seconds", [4, 2100])
def test_paths_open_files_and_bytes_give_recordings_that_pickle(tmp_path, seconds):
    path = write_edf(tmp_path / "a.edf", {"II": (np.sin(np.arange(seconds * 1000)), 1000, "mV")})
    expected, content = read(path).read(1000, 3000), path.read_bytes()
    for source in (path, content, io.BytesIO(content)):
        recording = read(source, format="edf")
        np.testing.assert_array_equal(
            pickle.loads(pickle.dumps(recording)).read(1000, 3000), expected
        )
        part = pickle.loads(pickle.dumps(recording.crop(1)))
        np.testing.assert_array_equal(part.read(0, 2000), expected)
    with pytest.raises(InputError, match="`format="):
        read(content)


def test_a_pickle_notices_that_its_file_has_changed(tmp_path):
    np.save(path := tmp_path / "a.npy", np.sin(np.arange(300_000)))
    pickled = pickle.dumps(read(path, fs=250))
    assert len(pickled) < 5000
    np.save(path, np.cos(np.arange(300_000)))
    with pytest.raises(InputError, match="has changed"):
        pickle.loads(pickled).read()


def test_an_open_text_file_is_read():
    assert (
        read(io.StringIO("II (µV)\n" + "-85\n120\n" * 99), 250, format="csv").read().max() == 0.12
    )


def test_messages_name_the_argument_or_the_option():
    with pytest.raises(InputError, match="`fs=`") as error:
        read(b"0.5\n0.25\n" * 99, format="csv")
    assert for_command(str(error.value)).endswith("Pass it with --fs.")
    assert for_command("`leads=['I', 'II']`, `html=False`") == "--leads I,II, --no-html"


@pytest.mark.parametrize("fs", [128, 500])
def test_a_calibration_pulse_is_missing_signal_and_beats_are_not(fs):
    ecg = make_ecg(10, fs=fs).samples
    pulse = np.repeat([0.0, 1.0, 0.0], np.round(np.array([0.4, 0.2, 0.4]) * fs).astype(int))
    samples = without_pulses(
        Recording(np.vstack([ecg, np.column_stack([pulse, pulse])]), fs)
    ).read()
    np.testing.assert_array_equal(samples[: round(9.5 * fs)], ecg[: round(9.5 * fs)])
    assert np.isnan(samples[len(ecg) :][pulse > 0]).all()


def test_a_rectangle_in_one_lead_costs_the_others_nothing():
    samples = make_ecg(10).samples
    samples[:, 1] = 0
    samples[1000:1100, 1] = 20
    np.testing.assert_array_equal(without_pulses(Recording(samples, 250)).read(), samples)


def test_a_recording_draws_itself():
    recording = Recording(make_ecg(4).samples, 250, ["II", "<b>"])
    assert "<svg" in recording.plot(1, 3)._repr_svg_()
    assert "&lt;b&gt;" in recording._repr_html_()
