"""The report as Chromium shows and prints it."""

import re
import shutil
import subprocess
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_readings import beats_of, made
from playwright.sync_api import sync_playwright
from synthetic import make_af, make_ecg, render, write_wfdb
from twelve_lead import make_twelve, recording

from heartread import Recording, analyze, read
from heartread.beats.quality import State
from heartread.beats.stretches import Stretch
from heartread.report.page import render_page
from heartread.report.pdf import print_page
from heartread.report.traces import envelope
from heartread.report.wording import Clock

SINUS = ("N", 1.0, 100)
PX_PER_MM = 96 / 25.4
needs_poppler = pytest.mark.skipif(not shutil.which("pdftoppm"), reason="needs poppler's tools")


@pytest.fixture(scope="module")
def show():
    """Opens an analysis' report, and gives the page."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()

        def opened(analysis, width=1100, name="night-7", patient=None):
            page.set_viewport_size({"width": width, "height": 800})
            page.set_content(render_page(analysis, name, patient))
            return page

        yield opened


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def rows(page, title):
    """The table under a heading, as dictionaries."""
    table = page.locator(f"h2:text-is('{title}') ~ .wide").first
    heading, *body = table.evaluate(
        "t => [...t.querySelectorAll('tr')].map(r => [...r.cells].map(c => c.textContent))"
    )
    return [dict(zip(heading, row, strict=True)) for row in body]


def strip(page, title):
    return page.locator("figure", has=page.locator("figcaption", has_text=title)).first


def poppler(*command):
    return subprocess.run(command, check=True, capture_output=True).stdout


@needs_poppler
def test_a_ruler_on_the_pdf_reads_25_mm_a_second_and_10_mm_a_millivolt(show, tmp_path):
    samples = np.zeros(2500)
    samples[500:625] = samples[1750:1875] = 1.5  # 500 ms each, and 5 s apart
    pdf = tmp_path / "a.pdf"
    pdf.write_bytes(print_page(show(analyze(Recording(np.column_stack([samples] * 2), 250)))))
    assert len(poppler("pdfimages", "-list", pdf).splitlines()) == 2  # no picture, so no blur
    picture = poppler("pdftoppm", "-r", "254", "-f", "1", "-l", "1", pdf)  # ten dots to a mm
    _, size, _, dots = picture.split(b"\n", 3)
    width, height = map(int, size.split())
    assert (width, height) == pytest.approx((2970, 2100), abs=6)
    red, green, blue = np.frombuffer(dots, "u1").reshape(height, width, 3).astype(int).T
    is_grid = (red - green > 45) & (green > 150) & (abs(green - blue) < 8)
    paper = np.flatnonzero(is_grid.sum(axis=0) > 2000)
    ink = (red < 90)[:, paper[0] : paper[-1]]

    def middles(flags):
        places = np.flatnonzero(flags)
        return np.array(
            [p.mean() for p in np.split(places, np.flatnonzero(np.diff(places) > 5) + 1)]
        )

    edges = middles(ink.sum(axis=1) > 250)
    assert np.diff(edges) / 10 == pytest.approx([12.5, 112.5, 12.5], abs=0.2)
    top, baseline = middles(ink[int(edges[0]) - 60 : int(edges[0]) + 60].sum(axis=0) > 50)[:2]
    assert (baseline - top) / 10 == pytest.approx(15, abs=0.2)
    lines = middles(is_grid[:, paper[0] : paper[-1]].mean(axis=1) > 0.5)
    assert np.median(np.diff(lines)) / 10 == pytest.approx(5, abs=0.1)


@needs_poppler
def test_every_printed_page_names_the_recording_and_what_is_given_stays_text(show, tmp_path):
    name, patient = 'bed "7"</style>', {"Name": "Zoë <b>Roe</b>\\", "Born": "1950-03-04"}
    page = show(made(SINUS, ("V", 0.4, 6), SINUS), name=name, patient=patient)
    assert texts(page, ".patient dd") == list(patient.values())
    (tmp_path / "a.pdf").write_bytes(print_page(page))
    sheets = poppler("pdftotext", "-layout", tmp_path / "a.pdf", "-").decode().split("\f")[:-1]
    assert len(sheets) > 2
    for number, sheet in enumerate(sheets, 1):
        head = " ".join(sheet.strip().splitlines()[0].split())
        assert head == f"{name} · Zoë <b>Roe</b>\\ · 1950-03-04 {number} of {len(sheets)}"


@needs_poppler
def test_the_command_writes_the_same_page_as_a_pdf(cli, tmp_path, show):
    header, out = write_wfdb(tmp_path, "a", make_ecg(12, pattern="NNNV")), tmp_path / "out"
    code, said = cli("analyze", header, "--out", out, "--pdf", "--patient", "Name=Jane Roe")
    assert code == 0, said
    printed = " ".join(poppler("pdftotext", "-layout", out / "a.pdf", "-").decode().split())
    page = show(analyze(read(header)))
    assert "Jane Roe" in printed
    for text in texts(page, ".findings td"):
        assert text in printed


@needs_poppler
def test_a_conclusion_and_its_sheet_are_printed_on_one_page(show, tmp_path):
    page = show(analyze(recording(make_twelve("af", 100, t_height=-0.7))), patient={"Name": "Roe"})
    (tmp_path / "a.pdf").write_bytes(print_page(page))
    first = poppler("pdftotext", "-l", "1", tmp_path / "a.pdf", "-").decode()
    assert "Abnormal ECG" in first and "25 mm/s" in first


def test_vf_and_vt_head_the_page_and_have_hourly_columns(show):
    parts = [("N", 1.0, 2400), ("V", 0.4, 6), ("N", 1.0, 2400)]
    end_s = beats_of(*parts)[0][-1] + 0.6
    vf, start = Stretch(State.VF, end_s, end_s + 300), datetime(2021, 3, 4, 23, 37, 20)
    page = show(made(*parts, after_s=300.6, stretches=[vf], start=start))
    first, second = texts(page, "header + .grave p")
    assert first.startswith("Ventricular flutter or fibrillation 5 min 0 s, from 00:57:23")
    assert first.endswith("to the end of the recording")
    assert second.startswith("Ventricular tachycardia 6 beats at 150 a minute, from 00:17:20")
    assert texts(page, ".tiles dd")[:2] == ["5 min 0 s", "6 beats"]
    assert "100.0%" not in texts(page, ".tiles dd")
    hours = rows(page, "By hour")
    assert [hour["From"][:5] for hour in hours] == ["23:37", "00:00", "01:00"]
    assert [hour["VF"] for hour in hours] == ["\N{EN DASH}", "2 min 37 s", "2 min 23 s"]
    assert hours[1]["VT"] == "1 (2.0 s)"
    assert strip(page, "still present when the recording ends").count()
    assert "2021" not in page.inner_text("body")


def test_the_lowest_and_highest_rates_are_those_of_their_strips(show):
    page = show(made(SINUS, ("N", 2.4, 5), SINUS, ("A", 60 / 129, 4), SINUS))
    assert "from 25 to 129" in " ".join(texts(page, ".findings td"))
    for title, rate in (("Lowest rate, 25", 25), ("Highest rate, 129", 129)):
        drawn = strip(page, title).locator(".strip")
        bracket = drawn.locator(".bracket").bounding_box()
        under = [
            int(interval.text_content())
            for interval in drawn.locator(".interval").all()
            if 0 < interval.bounding_box()["x"] - bracket["x"] + 5 < bracket["width"]
        ]
        assert 60_000 / np.mean(under) == pytest.approx(rate, abs=0.5)


def test_beats_with_bundle_branch_block_are_not_called_normal(show):
    page = show(made(("L", 1.0, 200)))
    assert "Usual beats: left bundle branch block" in texts(page, "figcaption b")
    assert set(page.locator(".strip .beat").evaluate_all("b => b.map(t => t.firstChild.data)")) == {
        "L"
    }


def test_a_doubtful_finding_looks_doubtful_wherever_it_stands(show):
    for confidence, words, slant in ((0.5, "Possible v", "italic"), (0.95, "V", "normal")):
        page = show(made(SINUS, ("V", 0.4, 4), SINUS, confidence=confidence))
        for selector in (".grave b", ".findings th", "figcaption b.vt", ".list td"):
            first = page.locator(selector).first
            assert first.text_content().startswith(f"{words}entricular tachycardia")
            assert first.evaluate("e => getComputedStyle(e).fontStyle") == slant


def test_what_may_be_vf_or_asystole_is_a_finding_with_both_readings(show):
    stretches = [Stretch(State.POSSIBLE_VF, 100.5, 112), Stretch(State.SILENT, 212, 272)]
    page = show(made(SINUS, ("N", 12.5, 1), ("N", 1.0, 99), after_s=60.5, stretches=stretches))
    names = [
        "Possible ventricular fibrillation, or artefact",
        "No signal: electrodes off, or asystole",
    ]
    assert texts(page, ".grave .doubtful b") == texts(page, ".findings th")[:2] == names
    assert all(strip(page, name).count() for name in names)
    assert "Longest pauseunknown" in texts(page, ".tiles div")


def test_block_is_named_and_its_strip_marks_the_p_waves_that_fail(show):
    parts = [SINUS, ("N", 2.0, 15), SINUS]
    page = show(made(*parts, p_waves=np.arange(1, 231) - 0.16))
    assert texts(page, ".grave b") == ["Second-degree AV block"]
    assert strip(page, "Second-degree AV block").locator(".strip .p.blocked").count() >= 2


def test_no_p_wave_is_called_conducted_in_complete_block(show):
    page = show(made(("N", 1.7, 30), p_waves=np.arange(0.3, 51, 0.73)))
    assert texts(page, ".grave b") == ["Third-degree AV block"]
    middle = page.locator(".strip").nth(2)
    assert (middle.locator(".p.blocked").count(), middle.locator(".p.conducted").count()) == (14, 0)


def test_af_has_no_hrv_and_its_end_is_shown(show):
    irregular = np.random.default_rng(0).uniform(0.4, 1.1, 600)
    page = show(made(("f", irregular, 600), ("N", 0.9, 27)))
    assert "SDNN" not in page.inner_text("body")
    assert "too little readable sinus rhythm" in page.inner_text(".panels")
    assert strip(page, "its start").count() and strip(page, "its end").count()


@pytest.mark.parametrize(("seconds", "leads"), [(12, ["I", "II", "V1"]), (30, ["I"])])
def test_a_short_recording_is_drawn_whole_and_once(show, seconds, leads):
    analysis = analyze(recording(make_twelve("pvc", 250, seconds), leads))
    page = show(analysis)
    strips = page.locator(".strip:has(.beat)").all()
    widths = [drawn.bounding_box()["width"] / PX_PER_MM for drawn in strips]
    assert sum(width - 10 for width in widths) == pytest.approx(25 * seconds, abs=0.5)
    assert page.locator(".strip .beat").count() == len(analysis.beats)


def test_tall_waves_stay_on_the_sheet_at_a_gain_that_is_marked(show):
    ecg = make_twelve(fs=100)
    ecg.samples[:, 6:] *= 2.4
    page = show(analyze(recording(ecg)))
    sheet = strip(page, "Resting ECG")
    assert texts(sheet, ".gain") == ["chest leads at half gain, 5 mm/mV"]
    assert {"II", "V5 \N{MULTIPLICATION SIGN}½"} <= {*texts(sheet, "text")}
    paper, boxes = sheet.locator(".strip").bounding_box(), sheet.locator(".ecg").all()
    for box in (trace.bounding_box() for trace in boxes):
        assert paper["y"] < box["y"] < box["y"] + box["height"] < paper["y"] + paper["height"]
    v5 = boxes[10].bounding_box()["height"] / PX_PER_MM
    assert v5 == pytest.approx(5 * np.ptp(ecg.samples[:, 10]), rel=0.2)


def test_the_sheet_has_the_conclusion_its_figures_and_the_leads_left_out(show):
    ecg = make_twelve("af", 100, t_height=-0.7)
    ecg.samples[:, 8] = 0
    analysis = analyze(recording(ecg))
    page, resting = show(analysis), analysis.resting
    assert texts(page, ".conclusion .headline") == ["Abnormal ECG"]
    for line, finding in zip(
        texts(page, ".conclusion li"), resting.conclusion.findings, strict=True
    ):
        assert line.startswith(finding.text)
    assert "Atrial fibrillation or flutter none found" not in texts(page, ".findings tr")
    assert {"QRS", "QRS axis", "T axis"} <= {*texts(page, ".measured dt")} - {"PR"}
    assert "V3 · flat, not used" in texts(strip(page, "Resting ECG"), "text")
    r_waves = rows(page, "Amplitudes")[2]
    assert (r_waves["Wave"], r_waves["V3"]) == ("R", "\N{EN DASH}")
    assert float(r_waves["II"]) == pytest.approx(resting.amplitudes["II"].r_mv, abs=0.005)
    n_labelled = sum(bool(finding.label) for finding in resting.conclusion.findings)
    assert page.locator(".reduced").count() == n_labelled + 2  # evidence, and then attention


def test_a_holter_report_has_its_trends_plots_and_tables(show):
    lone_beats = ("N" * 10 + "V" + "N" * 19, [*[1] * 10, 0.6, 1.4, *[1] * 18], 260)
    analysis = made(lone_beats, start=datetime(2021, 3, 4, 20, 55))
    page = show(analysis)
    assert {"PR, ms", "ST in A, mV", "QTc, and QT (faint), ms"} <= {*texts(page, ".charts > span")}
    assert texts(page, ".plots b") == ["RR histogram", "Poincaré plot", "Heart rate turbulence"]
    assert rows(page, "Day against night")[1] == {
        "Figure": "Mean rate, a minute",
        "Day": "60",
        "Night": "60",
    }
    longest = max(beat.qtc_fridericia_ms for beat in analysis.holter.averaged_beats)
    assert strip(page, f"Longest QTc, {longest:.0f} ms").count()


def test_no_page_is_wider_than_a_phone_and_its_strips_can_be_read(show):
    night = made(("NNNNV", [1.3, 1, 1, 1, 0.7], 800), start=datetime(2021, 3, 4, 23))
    for analysis in (night, analyze(recording(make_twelve("af", 100)))):
        page = show(analysis, width=390, name="a-very-long-name_" * 6)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        for drawn in page.locator(".rows svg").all():
            height_mm = float(drawn.get_attribute("viewBox").split()[3])
            assert drawn.bounding_box()["height"] / height_mm > 2.5  # pixels to a millimetre


@pytest.mark.parametrize(
    ("parts", "advice"),
    [
        ([("N", 0.9, 33)], "Nothing was found"),
        ([("f", [0.5, 0.9, 0.7], 45)], "in the next few days"),
        ([("N", 0.9, 20), ("V", 0.3, 20)], "see this recording today"),
        ([("V", 0.3, 110)], "If it is happening now"),
    ],
)
def test_the_owner_of_a_watch_is_told_when_to_see_a_doctor(show, parts, advice):
    page = show(made(*parts, leads=["ECG"]), width=390)
    assert advice in page.inner_text(".plain .headline")
    assert "Most people have a few" not in page.inner_text(".plain")
    assert "cannot rule out a heart attack" in page.inner_text(".plain")


def test_the_owner_is_not_reassured_by_what_could_not_be_read(show):
    for lost_s, advice in ((10, "a part could not be read"), (60, "record again")):
        stretches = [Stretch(State.NOISE, 20.5, 20.5 + lost_s)]
        page = show(made(("N", 1.0, 20), after_s=0.5 + lost_s, stretches=stretches, leads=["ECG"]))
        assert advice in page.inner_text(".plain .headline")


def test_a_page_has_no_hints_for_the_command_line(show, tmp_path):
    np.savetxt(tmp_path / "a.csv", make_ecg(12).samples[:, 0])
    analysis = analyze(read(tmp_path / "a.csv", fs=250))
    assert re.search("--|`", " ".join(analysis.warnings))
    page = show(analysis)
    assert len(texts(page, ".warning")) == len(analysis.warnings)
    assert not re.search("--|`|=", page.inner_text("body"))


def test_a_signal_without_a_voltage_scale_is_given_none(show):
    analysis = made(SINUS, SINUS)
    analysis.recording.calibrated = False
    page = show(analysis)
    assert not page.locator(".pulse").count()
    assert "mV" not in page.inner_text("body")


def test_each_finding_of_the_models_has_a_strip_with_evidence():
    counts = [60, 6, 40, 1, 40]
    times = np.cumsum(np.repeat([0.85, 0.4, 0.85, 4, 0.85], counts))
    first = render(times, np.repeat(list("NVNNN"), counts), times[-1] + 0.4, 250)
    parts = [first, make_af(60).samples, make_ecg(60, pattern="N" * 12 + "V").samples]
    page = render_page(analyze(Recording(np.vstack(parts), 250)), "a")
    captions = " ".join(re.findall(r'<b class="dot[^>]*>(.*?)</b>', page))
    for title in ("Ventricular tachycardia", "Pause, 4.0 s", "Atrial fibrillation", "Highest rate"):
        assert title in captions
    assert "Ventricular, shape 1" in page[page.index("Beat families") :]
    assert 'class="relied"' in page
    assert "AF here: 9" in page


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.text("NVALf", min_size=1, max_size=3), st.floats(0.2, 5), st.integers(1, 30)),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([None, datetime(2021, 3, 4, 21, 59)]),
)
def test_any_rhythm_gets_a_whole_page(parts, start):
    assert not re.search(r"\b(nan|inf|None)\b", render_page(made(*parts, start=start), "a"))


def test_a_strip_stays_small_at_a_high_sampling_rate():
    ecg = make_ecg(20, 2000, "NNNVNVNVNNAANNVV")
    page = render_page(analyze(Recording(np.tile(ecg.samples, 2), 2000)), "a")
    assert len(page) / page.count('class="strip"') < 100_000


def test_thinning_keeps_every_spike_and_gap():
    samples = np.zeros((100_000, 1))
    samples[[17, 50_001], 0], samples[70_000:71_000] = [5, -3], np.nan
    places, kept = envelope(samples, 1000)
    assert len(places) <= 1000
    assert (np.nanmax(kept), np.nanmin(kept), np.isnan(kept).any()) == (5, -3, True)


def test_times_count_from_the_start_where_there_is_no_clock():
    assert Clock(None, 200_000)(100_000) == "27:46:40"
    assert Clock(datetime(2020, 1, 1, 8, 5), 1800)(61) == "08:06:01"
