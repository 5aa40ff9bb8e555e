"""Made signals with a known right answer. `benchmarks/cases.py` makes more from other patients."""

import numpy as np
import pytest

from heartread import analyze, read
from heartread.arrays import covered_until
from heartread.scoring.findings import FINDINGS, spans_of_categories, stated_findings


@pytest.fixture
def case(database):
    return lambda name: analyze(read(database("cases") / f"{name}.hea"))


def covered(analysis, start_s, end_s, *keys):
    spans = spans_of_categories(analysis.episodes, *keys)
    return np.diff(covered_until(np.array([start_s, end_s]), spans))[0] / (end_s - start_s)


def degrees(analysis):
    return {episode.degree for episode in analysis.episodes if episode.kind == "av_block"}


def assert_normal_beats(analysis, count):
    assert analysis.summary.n_beats == pytest.approx(count, abs=2)
    assert np.mean(analysis.beats["label"] == "N") > 0.95


def test_vt_throughout(case):
    analysis = case("vt-throughout")
    assert stated_findings(analysis.episodes) == {"vt"}
    assert covered(analysis, 0, 90, *FINDINGS["vt"]) > 0.9
    assert analysis.summary.n_beats == pytest.approx(240, abs=3)


def test_vt_then_sinus(case):
    analysis = case("vt-then-sinus")
    assert stated_findings(analysis.episodes) == {"vt"}
    assert covered(analysis, 0, 90, *FINDINGS["vt"]) > 0.9
    assert covered(analysis, 92, 180, *FINDINGS["vt"]) < 0.1
    assert set(analysis.beats.query("time_s > 92")["label"]) >= {"N", "V"}


def test_wenckebach(case):
    analysis = case("block-wenckebach")
    assert (stated_findings(analysis.episodes), degrees(analysis)) == ({"block"}, {2})
    assert not any(episode.kind.endswith("geminy") for episode in analysis.episodes)
    assert_normal_beats(analysis, 79)


def test_two_to_one_block(case):
    analysis = case("block-two-to-one")
    assert (stated_findings(analysis.episodes), degrees(analysis)) == ({"block"}, {2})
    assert covered(analysis, 0, 21, "av_block") == 0
    assert covered(analysis, 24, 88, "av_block") > 0.7
    assert_normal_beats(analysis, 74)


def test_complete_block(case):
    analysis = case("block-complete")
    assert stated_findings(analysis.episodes) == {"block"}
    assert covered(analysis, 2, 88, "third_degree_block") > 0.7
    assert analysis.summary.n_beats == pytest.approx(53, abs=1)
    assert analysis.summary.beats_by_label["V"] <= 1


def test_ventricular_standstill(case):
    analysis = case("block-standstill")
    assert stated_findings(analysis.episodes) == {"block", "pause"}
    assert covered(analysis, 41, 60, "pause") > 0.95
    assert_normal_beats(analysis, 91)


def test_electrodes_off(case):
    analysis = case("electrodes-off")
    assert stated_findings(analysis.episodes) == set()
    assert covered(analysis, 61, 240, "silent") > 0.95
    assert covered(analysis, 0, 59, "silent", "unreadable") < 0.05


def test_an_infant(case):
    analysis = case("infant")
    assert stated_findings(analysis.episodes) == set()
    assert analysis.summary.readable_s > 0.95 * analysis.summary.duration_s
    assert np.mean(analysis.beats["label"] == "N") > 0.95


def test_300_a_minute(case):
    analysis = case("rate-300")
    assert stated_findings(analysis.episodes) == set()
    assert analysis.summary.n_beats == pytest.approx(189, abs=3)


def test_right_arm_on_left_leg(case):
    analysis = case("right-arm-on-left-leg")
    assert analysis.resting.conclusion.headline == "Check the electrodes"
    assert any("right arm and left leg" in warning for warning in analysis.warnings)
    assert not any(d.present for d in analysis.resting.diagnoses if "MI" in d.label)


def test_three_leads_of_noise(case):
    resting = case("three-leads-of-noise").resting
    assert resting.left_out == dict.fromkeys(["V1", "V2", "V3"], "noisy")
    assert {"I", "II", "V4", "V5", "V6"} <= set(resting.amplitudes)
    assert not any(d.present for d in resting.diagnoses if "BBB" in d.label)
    assert 120 <= resting.measurements.pr_ms <= 210
