import gzip
import io
import pickle
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import make_ecg

from heartread import InputError, Recording, read
from heartread.formats.channels import Hints
from heartread.formats.piped import text_pipe
from heartread.recording import Patient

SAMPLES = make_ecg(8, fs=360).samples.round(3)
TIMES = np.arange(len(SAMPLES)) / 360


def table(path, columns, above="", **options):
    path.write_text(above + pd.DataFrame(columns).to_csv(**({"index": False} | options)), "utf-8")
    return path


@given(
    style=st.sampled_from(
        [(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("|", ".")]
    ),
    above=st.sampled_from(["", "\ufeff", "Holter export, ward 3\n\n", "# made 2024-03-05\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    quoting=st.sampled_from([0, 1]),
    index=st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, style, above, newline, quoting, index
):
    path = table(
        tmp_path_factory.mktemp("table") / "a.csv",
        {"Time (s)": TIMES.round(3), "ii [uV]": SAMPLES[:, 0] * 1000, "V1 (mV)": SAMPLES[:, 1]},
        above,
        sep=style[0],
        decimal=style[1],
        lineterminator=newline,
        quoting=quoting,
        index=index,
    )
    recording = read(path)
    assert (recording.fs, recording.leads) == (360, ("II", "V1"))
    np.testing.assert_allclose(recording.read(), SAMPLES, atol=1e-9)


@pytest.mark.parametrize(
    "options", [{"header": False}, {}, {"index": True}, {"header": False, "sep": " "}]
)
def test_a_bare_table_needs_its_rate(tmp_path, options):
    path = table(tmp_path / "a.csv", SAMPLES, **options)
    with pytest.raises(InputError, match=r"a\.csv.*`fs=`"):
        read(path)
    np.testing.assert_allclose(read(path, fs=360, units="V").read(), SAMPLES * 1000)


@pytest.mark.parametrize(
    "column",
    [
        {"time": TIMES.round(2)},
        {"timestamp": 1.7e12 + TIMES * 1000},
        {"t_ms": TIMES * 1000},
        {"when": pd.Timestamp("2024-01-01 23:59:56") + pd.to_timedelta(TIMES, "s")},
    ],
)
def test_time_columns_give_the_rate(tmp_path, column):
    assert read(table(tmp_path / "a.csv", column | {"ecg": SAMPLES[:, 0]})).fs == 360


def test_a_column_that_counts_rows_gives_no_rate(tmp_path):
    path = table(tmp_path / "a.csv", {"time": range(len(SAMPLES)), "ecg": SAMPLES[:, 0]})
    with pytest.raises(InputError, match="`fs=`"):
        read(path)


def test_dropped_rows_become_a_gap(tmp_path):
    kept = np.r_[0:1000, 1500 : len(SAMPLES)]
    recording = read(table(tmp_path / "a.csv", {"time": TIMES[kept], "ecg": SAMPLES[kept, 0]}))
    expected = SAMPLES[:, 0].copy()
    expected[1000:1500] = np.nan
    np.testing.assert_allclose(recording.read()[:, 0], expected)


@pytest.mark.parametrize("n_leads", [1, 2])
@pytest.mark.parametrize("gap", [slice(100, 400), slice(0, 1500)])
def test_empty_cells_keep_their_place(tmp_path, n_leads, gap):
    samples = SAMPLES[:, :n_leads].copy()
    samples[gap] = np.nan
    path = table(tmp_path / "a.csv", dict(zip(["I", "II"], samples.T, strict=False)))
    np.testing.assert_allclose(read(path, fs=360).read(), samples)


@pytest.mark.parametrize("cell", ["", "#N/A"])
def test_a_spreadsheets_gap_in_a_single_column_stays_a_gap(tmp_path, cell):
    rows = ["ecg", *["0.5"] * 20, "", *["0.25"] * 20, *[cell] * 30, *["1.5"] * 20, "", "", "", ""]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    expected = np.repeat([0.5, 0.25, np.nan, 1.5], [20, 20, 30, 20])
    np.testing.assert_array_equal(read(tmp_path / "a.csv", fs=250).read()[:, 0], expected)


def test_rate_and_units_above_one_column_with_decimal_commas(tmp_path):
    rows = "\n".join(f"{value:.3f}".replace(".", ",") for value in SAMPLES[:, 0])
    (tmp_path / "a.csv").write_text(
        f"Name,A B\nSample Rate,360 hertz\n\nUnit,µV\n\n{rows}\n", "utf-8"
    )
    recording = read(tmp_path / "a.csv")
    assert recording.fs == 360
    np.testing.assert_allclose(recording.read()[:, 0], SAMPLES[:, 0] / 1000)


def test_typeset_minus_signs_and_brackets(tmp_path):
    heading = "II \N{FULLWIDTH LEFT PARENTHESIS}u V\N{FULLWIDTH RIGHT PARENTHESIS}"
    path = table(
        tmp_path / "a.csv", {"time": TIMES.round(4), heading: SAMPLES[:, 0].round(3) * 1000}
    )
    path.write_text(path.read_text("utf-8").replace("-", "\N{MINUS SIGN}"), "utf-8")
    assert read(path).leads == ("II",)
    np.testing.assert_allclose(read(path).read()[:, 0], SAMPLES[:, 0])


def test_two_whole_numbers_in_a_row(tmp_path):
    counts = (SAMPLES * 200 + 1024).astype(int)
    np.testing.assert_array_equal(read(table(tmp_path / "a.csv", counts), fs=360).read(), counts)
    path = table(tmp_path / "b.csv", counts, header=False)
    np.testing.assert_array_equal(read(path, fs=360, leads=["I", "II"]).read(), counts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ecg\n" + "0.1\n0.2\n" * 900 + "oops\n0.3\n", "line 1802 holds 'oops'"),
        ("time,ecg\n0,1\n0.004,2\n0.002,3\n0.008,4\n", "backwards at sample 3"),
        ("time,spo2\n0,97.0\n0.004,98.0\n0.008,97.0\n", "no ECG channel.*spo2"),
        ("I,II\n#DIV/0!,0.1\n" + "0.1,0.2\n" * 9, "line 2 holds '#DIV/0!'"),
        ("when,ecg\n10:00:00.000,#REF!\n" + "10:00:00.004,1\n" * 9, "line 2 holds '#REF!'"),
        ("II (uV)\n#DIV/0!\n" + "1\n2\n" * 9, "line 2 holds '#DIV/0!'"),
        ("I;II\n1;(2)\n3;(4)\n" + "5;6\n" * 9, "line 2 holds '\\(2\\)'"),
        ("I;II\n" + "973;5\n1.166;6\n" * 9, "thousands separator"),
        ("just some words\nand more\n", "no columns of numbers"),
        ("ecg\n", "no columns of numbers"),
        ("\n\n", "no columns of numbers"),
        (",".join(["0.5"] * 5000), "down the rows"),
        ("\0\0\0ecg\1\0\0\0\2" * 9, "not text"),
        ("1" * 5_000_000, "line is past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_tables_name_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "a.csv", fs=250)


LEAD, ROWS = SAMPLES[:, 0], np.arange(len(SAMPLES))


def assert_is_the_lead(recording, expected=LEAD):
    assert recording.fs == 360
    np.testing.assert_allclose(recording.read(), expected[:, None], atol=1e-9)


@pytest.mark.parametrize(
    "other",
    [ROWS + 1, ROWS % 16, ROWS % 4, -ROWS, ROWS // 360, TIMES, ROWS % 300 == 0, ROWS * 0 + 7],
    ids=["counter", "wraps", "wraps soon", "countdown", "stalls", "time", "flag", "constant"],
)
def test_a_column_is_judged_by_its_values(tmp_path, other):
    columns = {"punkt": other * 1, "wert": LEAD}
    assert_is_the_lead(read(table(tmp_path / "a.csv", columns), fs=360))
    assert_is_the_lead(Recording(pd.DataFrame(columns), fs=360))


def test_a_flat_lead_among_unnamed_ones_keeps_its_place(tmp_path):
    path = table(tmp_path / "a.csv", np.column_stack([LEAD * 0, SAMPLES]), header=False)
    assert read(path, fs=360).leads == ("ECG1", "ECG2", "ECG3")


@pytest.mark.parametrize(
    "names", [("seconds", "ECG"), ("Timestamp", "Sample"), ("Var1", "Var2"), ("s", "mV")]
)
def test_a_time_and_one_other_column_need_no_options(tmp_path, names):
    assert_is_the_lead(
        read(table(tmp_path / "a.csv", dict(zip(names, [TIMES, LEAD], strict=True))))
    )


@pytest.mark.parametrize(
    "notes",
    [
        {500: '"'},
        {0: '"two\nlines"', 5: "padded\0"},
        {500: '"', 510: '"', 2000: '"felt dizzy'},
        {3: '5" strap', 700: '"two\nlines"', 900: '"a, ""b"""'},
    ],
)
@pytest.mark.parametrize("row", ["{0},{1}\n", "{1},{0}\n"])
def test_quotation_marks_drop_no_rows(tmp_path, notes, row):
    rows = [row.format(value, notes.get(at, "")) for at, value in enumerate(LEAD)]
    (tmp_path / "a.csv").write_text(row.format("ecg", "note") + "".join(rows))
    assert_is_the_lead(read(tmp_path / "a.csv", fs=360))


@pytest.mark.parametrize(
    "stamps",
    [
        [f"10:00:{int(second + 0.4):02}" for second in TIMES],
        1.7e9 + TIMES.astype(int),
        ROWS // 18 * 0.05 + ROWS % 18 * 2e-5,
        1_700_000_000_000 + ROWS // 72 * 200 + ROWS % 72 // 30,
    ],
    ids=["clock", "epoch", "arrival", "arrival in ms"],
)
def test_coarse_stamps_give_no_rate_but_check_the_users(tmp_path, stamps):
    path = table(tmp_path / "a.csv", {"time": stamps, "ecg": LEAD})
    with pytest.raises(InputError, match=r"too coarse.*`fs=`"):
        read(path)
    with pytest.raises(InputError, match="not 128"):
        read(path, fs=128)
    assert_is_the_lead(read(path, fs=360))
    pipe = text_pipe(io.BytesIO(path.read_bytes()), Hints(360))
    np.testing.assert_allclose(np.vstack(list(pipe.pieces))[:, 0], LEAD)


def test_a_break_shows_through_coarse_stamps(tmp_path):
    stamps = TIMES.astype(int) + 60 * (TIMES >= 4)
    recording = read(table(tmp_path / "a.csv", {"time (s)": stamps, "ecg": LEAD}), fs=360)
    np.testing.assert_allclose(recording.gaps / 360, [[4, 64]], rtol=0.2)


def test_a_delay_that_is_made_up_for_is_no_gap(tmp_path):
    stamps = np.where((ROWS > 1000) & (ROWS < 1040), TIMES[1040], TIMES)
    assert_is_the_lead(read(table(tmp_path / "a.csv", {"time": stamps, "ecg": LEAD})))


def test_a_clock_that_jumps_by_days_leaves_a_known_gap(tmp_path):
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(TIMES + 3 * 86400 * (ROWS >= 1440), "s")
    recording = read(table(tmp_path / "a.csv", {"when": stamps, "ecg": LEAD}))
    np.testing.assert_allclose(recording.gaps, [[1440, 1440 + 3 * 86400 * 360]], atol=2)
    np.testing.assert_allclose(recording.read(recording.n_samples - 1440)[:, 0], LEAD[1440:])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("suffix", [".txt", ".csv.gz"])
def test_encodings_and_gzip(tmp_path, encoding, suffix):
    text = "Patient ID: 007\r\nSex: F\r\nII (µV)\r\n" + "".join(f"{x:.0f}\r\n" for x in LEAD * 1000)
    content = ("\ufeff" * encoding.endswith("be") + text).encode(encoding)
    (path := tmp_path / f"a{suffix}").write_bytes(
        gzip.compress(content) if "gz" in suffix else content
    )
    recording = read(path, fs=360)
    assert_is_the_lead(recording)
    assert (recording.name, recording.patient) == ("a", Patient("007", None, "female"))


@pytest.mark.parametrize("filler", ["1", " ", "(", "sampl", "\n"])
def test_a_long_title_is_passed_over(tmp_path, filler):
    above = "x" + filler * (30_000 if filler == "\n" else 150_000) + "x\n"
    assert_is_the_lead(read(table(tmp_path / "a.csv", {"time": TIMES, "ecg": LEAD}, above)))


@pytest.mark.parametrize(
    ("rate", "lead", "unit", "decimal"),
    [
        ("Частота,360 герц", "Отведение,Отведение I", "Единица,мкВ", ","),
        ("采样速率,360赫兹", "导联,导联I", "单位,µV", "."),
        ('Frequenza,"360,000 hertz"', "Derivazione,Derivazione I", "Unità,µV", ","),
    ],
)
def test_apple_watch_exports_go_by_their_layout(tmp_path, rate, lead, unit, decimal):
    title = (
        f'a,Test\nb,2024-03-05 10:00:00 +0100\nc,1.90\nd,"Watch6,2"\n{rate}\n\n\n{lead}\n{unit}\n\n'
    )
    rows = "".join(f"{x + 0.012:.3f}\n".replace(".", decimal) for x in LEAD * 1000)
    (tmp_path / "a.csv").write_text(title + rows, "utf-8")
    recording = read(tmp_path / "a.csv")
    assert_is_the_lead(recording, LEAD + 12e-6)
    assert (recording.leads, recording.start) == (("I",), datetime(2024, 3, 5, 10))


@pytest.mark.parametrize("converted", [0, 1])
def test_opensignals_counts_are_converted_once(tmp_path, converted):
    counts = np.round(LEAD * 100) + 512
    millivolts = (counts / 1024 - 0.5) * 3
    header = (
        '# OpenSignals Text File Format\n# {"d": {"sensor": ["ECG"], "label": ["A2"], '
        '"column": ["nSeq", "A2"], "resolution": [4, 10], "device": "bitalino", "time": "7:3:4.2", '
        f'"date": "2016-6-11", "sampling rate": 360, "convertedValues": {converted}}}}}\n# End\n'
    )
    columns = {0: ROWS % 16, 1: millivolts if converted else counts}
    path = table(tmp_path / "a.txt", columns, header, header=False, sep="\t")
    assert_is_the_lead(read(path), millivolts)


@pytest.mark.parametrize("timed", [True, False])
def test_labchart_blocks_keep_their_times_and_units(tmp_path, timed):
    def block(second, lead, unit):
        rows = [f"{at / 360:.6f}\t" * timed + f"80\t{value:g}" for at, value in enumerate(lead)]
        rows[0] += '\t#* "rest'
        return (
            f"Interval=\t2.77778 ms\nExcelDateTime=\t{45658.5 + second / 86400:.16e}\tx\n"
            f"TimeFormat=\tStartOfBlock\nChannelTitle=\tCuff\tChannel 2\n"
            f"Range=\t10.000 V\t5.000 {unit}\nUnitName=\tmmHg\t*\n" + "\n".join(rows) + "\n"
        )

    text = block(0, LEAD[:720], "mV") + block(5, LEAD[720:] / 1000, "V")
    (tmp_path / "a.txt").write_text(text if timed else text.replace(".", ","))
    recording = read(tmp_path / "a.txt")
    assert_is_the_lead(recording, np.insert(LEAD, 720, np.full(1080, np.nan)))
    assert recording.start == datetime(2025, 1, 1, 12)


def test_excel_and_parquet(tmp_path):
    lead = np.where((ROWS > 50) & (ROWS < 90), np.nan, LEAD)[:400]
    frame = pd.DataFrame({"n": ROWS[:400], "time (s)": TIMES[:400], "II (uV)": lead * 1000})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.set_index("time (s)").to_parquet(tmp_path / "b.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"notes": ["ward 3"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="ECG", startrow=2, index=False)
    frame[["II (uV)"]].to_excel(tmp_path / "b.xlsx", index=False)
    for name in ("a.parquet", "b.parquet", "a.xlsx"):
        assert_is_the_lead(read(tmp_path / name), lead)
    assert_is_the_lead(read(tmp_path / "b.xlsx", fs=360), lead)


def test_a_sheet_with_a_title_a_stray_note_and_time_stamps_from_midnight(tmp_path):
    stamps = pd.date_range("2025-01-01", periods=400, freq="4ms")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        frame = pd.DataFrame({"time": stamps, "II (mV)": LEAD[:400]})
        frame.to_excel(book, sheet_name="ECG", startrow=3, startcol=1, index=False)
        book.sheets["ECG"]["B1"], book.sheets["ECG"]["H1"] = "Ward 3", "checked"
        frame.to_excel(book, sheet_name="Copy")
    recording = read(tmp_path / "a.xlsx")
    assert (recording.fs, recording.leads) == (250, ("II",))
    np.testing.assert_allclose(recording.read()[:, 0], LEAD[:400])
    assert "and not Copy" in recording.warnings[-1]


@pytest.mark.parametrize(
    "index",
    [
        pd.Timestamp("2024-03-05 10:00", tz="Europe/Paris") + pd.to_timedelta(TIMES, "s"),
        pd.to_timedelta(TIMES, "s"),
        pd.Index(TIMES),
        pd.Index(TIMES * 1000, name="t (ms)"),
    ],
    ids=["dates", "durations", "seconds", "named"],
)
def test_a_frames_index_gives_the_rate(index):
    frame = pd.DataFrame({"-aVR (uV)": -1000 * LEAD, "resp": np.sin(TIMES), "who": "a"}, index)
    recording = pickle.loads(pickle.dumps(Recording(frame)))
    assert_is_the_lead(recording)
    assert recording.leads == ("aVR",)
    is_dated = isinstance(index, pd.DatetimeIndex)
    assert recording.start == (datetime(2024, 3, 5, 10) if is_dated else None)


def test_leads_pick_or_rename_a_frames_columns():
    frame = pd.DataFrame(SAMPLES, columns=["MLII", "V5"])
    assert_is_the_lead(Recording(frame, 360, ["mlii"]))
    assert_is_the_lead(Recording(frame["MLII"].astype("Float64"), 360))
    np.testing.assert_array_equal(Recording(frame, 360, ["V5", "MLII"]).read(), SAMPLES[:, ::-1])
    renamed = Recording(frame, 360, ["II", "V1"], units="V")
    assert renamed.leads == ("II", "V1")
    np.testing.assert_allclose(renamed.read(), SAMPLES * 1000)
    with pytest.raises(InputError, match="`fs=`"):
        Recording(frame)
    with pytest.raises(InputError, match="V5 holds text"):
        Recording(frame.astype({"V5": str}), 360)


def test_a_single_heading_may_hold_spaces(tmp_path):
    recording = read(table(tmp_path / "a.csv", {"Lead II (in uV)": LEAD * 1000}), fs=360)
    assert_is_the_lead(recording)
    assert recording.leads == ("II",)


@pytest.mark.parametrize("end", ["8", "\0" * 500])
def test_a_row_that_a_dying_logger_left_unfinished_is_dropped(tmp_path, end):
    path = table(tmp_path / "a.csv", {"time": TIMES + 80, "ecg": LEAD})
    assert_is_the_lead(read(path.read_text().encode() + end.encode(), format="csv"))
