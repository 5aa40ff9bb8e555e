"""Plots, and how objects show themselves in a notebook."""

import asyncio
import shutil
from xml.etree import ElementTree

import pytest
from synthetic import make_ecg

from heartread import InputError, Recording, analyze, load

ECG = make_ecg(25, pattern="NNNNV")


@pytest.fixture(scope="module")
def analysis():
    recording = Recording(ECG.samples, ECG.fs, ["A", "<B>"])
    recording.name = "bed <7> & co"
    return analyze(recording)


def parts(plot, kind):
    return [
        e for e in ElementTree.fromstring(plot.svg).iter() if kind in e.get("class", "").split()
    ]


def test_a_plot_has_each_beats_label_and_waves_where_they_are(analysis):
    plot = analysis.plot(4, 14)
    beats = analysis.beats.query("4 <= time_s < 14")
    labels = parts(plot, "beat")
    assert [label.text[0] for label in labels] == beats["label"].tolist()
    places = [float(label.get("x")) for label in labels]
    assert places == pytest.approx(10 + 25 * (beats["time_s"] - 4), abs=0.01)
    waves = parts(plot, "wave")
    assert {wave[0].text for wave in waves} == {"P", "QRS", "ST-T"}
    complexes = [(float(w.get("x")), float(w.get("width"))) for w in waves if w[0].text == "QRS"]
    assert all(any(x <= place <= x + width for x, width in complexes) for place in places)
    assert not parts(analysis.plot(4, 14, waves=False), "wave")


def test_a_longer_plot_has_a_row_for_each_ten_seconds_of_the_chosen_leads(analysis):
    assert len(parts(analysis.plot(0, 1000, leads="<B>"), "ecg")) == 3
    assert len(parts(analysis.recording.plot(20), "ecg")) == 2


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((25,), "start_s="),
        ((-1, 5), "start_s="),
        (("1:00",), "start_s="),
        ((5, 5), "end_s="),
        ((5, float("nan")), "end_s="),
        ((0, 5, ["V9"]), "leads="),
    ],
)
def test_a_stretch_or_lead_that_is_not_there_is_refused(analysis, arguments, named):
    with pytest.raises(InputError, match=named):
        analysis.plot(*arguments)


def test_objects_show_themselves_and_keep_text_as_text(analysis, tmp_path):
    for html in (analysis._repr_html_(), analysis.recording._repr_html_()):
        assert "bed &lt;7&gt; &amp; co" in html
        assert "<svg" in html and "<style" not in html and "<B>" not in html
    path = analysis.save(tmp_path, "a", html=False)[0]
    without_signal = load(path)._repr_html_()
    assert "Ventricular beats" in without_signal and "<svg" not in without_signal
    assert parts(load(path, analysis.recording).plot(), "wave")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_a_plot_is_saved_even_from_a_notebooks_event_loop(analysis, tmp_path):
    async def cell():
        for name in ("a.svg", "a.png"):
            analysis.plot(0, 2).save(tmp_path / name)

    asyncio.run(cell())
    assert (tmp_path / "a.svg").read_text().startswith("<svg")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"\.svg, \.png or \.pdf"):
        analysis.plot().save(tmp_path / "a.jpg")
