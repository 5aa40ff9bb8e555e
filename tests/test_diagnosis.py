import json
import re
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twelve_lead import make_twelve, recording

from heartread import Recording, analyze
from heartread.diagnosis import vocabulary
from heartread.diagnosis.evidence import attention
from heartread.diagnosis.lead_sets import CHEST, INDEPENDENT, LIMB
from heartread.leads import TWELVE
from heartread.models import TASKS
from heartread.report.page import render_page


def answers(analysis):
    return {d.label: d for d in analysis.resting.diagnoses}


def probabilities(source):
    return np.array([d.probability for d in analyze(source).resting.diagnoses])


def test_a_normal_ecg_has_every_code_and_a_normal_conclusion():
    content = json.loads(json.dumps(analyze(recording(make_twelve())).to_dict()))
    levels = [d["level"] for d in content["diagnoses"]]
    assert [levels.count(level) for level in vocabulary.LEVELS] == [5, 23, 71]
    assert {*content["diagnoses"][0]} == {"code", "level", "name", "probability", "present"}
    assert {d["code"] for d in content["diagnoses"] if d["present"]} == {"NORM", "SR"}
    assert content["conclusion"]["headline"] == "Normal ECG"
    assert "adults" in content["conclusion"]["caveat"]
    assert [model["task"] for model in content["models"]] == [*TASKS]
    assert content["warnings"] == []


@given(st.integers(50, 90), st.integers(130, 260), st.sampled_from([100, 250, 500, 1000]))
def test_measurements_are_those_that_were_drawn(bpm, pr_ms, fs):
    ecg = make_twelve(bpm=bpm, pr_s=pr_ms / 1000, fs=fs)
    measured = analyze(recording(ecg)).resting.measurements
    assert measured.rate_bpm == pytest.approx(bpm, abs=1)
    assert measured.pr_ms == pytest.approx(pr_ms, abs=16)
    assert measured.qrs_ms == pytest.approx(92, abs=12)
    assert measured.qt_ms == pytest.approx(390, abs=20)
    assert measured.qtc_ms == pytest.approx(measured.qt_ms * (bpm / 60) ** 0.5, abs=4)
    assert measured.p_ms == pytest.approx(100, abs=20)
    axes = (measured.p_axis_deg, measured.axis_deg, measured.t_axis_deg)
    assert axes == pytest.approx((52, 46, 44), abs=8)


def test_amplitudes_are_those_that_were_drawn():
    amplitudes = analyze(recording(make_twelve())).resting.amplitudes
    assert [*amplitudes] == [*TWELVE]
    drawn = (0.13, 0, 1.14, -0.07, 0.33, 0, 0)
    assert astuple(amplitudes["II"]) == pytest.approx(drawn, abs=0.06)
    assert (amplitudes["V2"].q_mv, amplitudes["V2"].r_mv) == pytest.approx((0, 0.42), abs=0.05)
    assert amplitudes["V2"].s_mv == pytest.approx(-1.13, abs=0.1)
    assert amplitudes["aVR"].t_mv == pytest.approx(-0.29, abs=0.05)
    assert [*analyze(recording(make_twelve(), ["II", "V5"])).resting.amplitudes] == ["II", "V5"]


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        ({"V2": 0.4, "V3": 0.5, "V4": 0.3}, ["ST elevation in V2, V3, V4"]),
        ({"V4": -0.15, "V5": -0.15, "V6": -0.15}, ["ST depression in V4, V5, V6"]),
        (
            {"I": -0.12, "II": 0.2},
            ["ST elevation in II, III, aVF", "ST depression in I, aVL"],
        ),
        ({"V3": 0.4, "V6": 0.3}, []),
    ],
)
def test_st_shifts_are_stated_in_contiguous_leads(shift, expected):
    conclusion = analyze(recording(make_twelve(st_mv=shift))).resting.conclusion
    assert [f.text for f in conclusion.findings if " in " in f.text and not f.label] == expected
    assert conclusion.headline == "Abnormal ECG" or not expected


def test_af_has_no_pr_interval_and_no_sinus_rhythm():
    analysis = analyze(recording(make_twelve("af")))
    texts = [finding.text for finding in analysis.resting.conclusion.findings]
    assert answers(analysis)["statement/AFIB"].present
    assert analysis.resting.measurements.pr_ms is None
    assert (analysis.resting.conclusion.headline, texts[0]) == (
        "Abnormal ECG",
        "Atrial fibrillation",
    )
    assert not any("Sinus" in text for text in texts)


@settings(max_examples=6)
@given(st.permutations(TWELVE), st.sampled_from([str.upper, str.lower, "ECG {}".format]))
def test_leads_are_matched_by_name(order, spell):
    ecg = make_twelve(t_height=0.3)
    shuffled = Recording(recording(ecg, order).read(), ecg.fs, list(map(spell, order)))
    np.testing.assert_allclose(probabilities(shuffled), probabilities(recording(ecg)), atol=0.01)


@pytest.mark.parametrize("leads", [INDEPENDENT, ("III", "aVR", *CHEST), ("II", "aVL", *CHEST)])
def test_eight_independent_leads_equal_twelve(leads):
    ecg = make_twelve(t_height=0.3)
    assert analyze(recording(ecg, leads)).resting.lead_set == "12 leads"
    np.testing.assert_allclose(
        probabilities(recording(ecg, leads)), probabilities(recording(ecg)), atol=0.03
    )


@pytest.mark.parametrize("fs", [100, 128, 257, 1000])
def test_the_rate_of_sampling_does_not_matter(fs):
    found, usual = (probabilities(recording(make_twelve(fs=rate))) for rate in (fs, 500))
    np.testing.assert_allclose(found, usual, atol=0.06)


@pytest.mark.parametrize("value", [0.0, 1.7, np.nan])
@pytest.mark.parametrize(("lead", "lead_set"), [("I", "12 leads"), ("V3", "without V3")])
def test_a_dead_lead_is_left_out(lead, lead_set, value):
    ecg = make_twelve()
    ecg.samples[:, TWELVE.index(lead)] = value
    analysis = analyze(recording(ecg))
    assert analysis.resting.lead_set == lead_set
    assert f"not used for diagnoses: {lead}." in analysis.warnings[0]
    assert {d.code for d in analysis.resting.diagnoses if d.present} <= {"NORM", "SR"}


@pytest.mark.parametrize("leads", [LIMB, ("I",), ("II",), ("II", "V1"), TWELVE[:-1]])
def test_fewer_leads_never_say_normal(leads):
    analysis = analyze(recording(make_twelve(), leads))
    assert [answers(analysis)[label].present for label in vocabulary.NORMAL] == [None] * 3
    assert "normal" not in analysis.resting.conclusion.headline.lower()
    assert answers(analyze(recording(make_twelve("af"), leads)))["statement/AFIB"].present
    if len(leads) <= 6:
        assert answers(analysis)["statement/ASMI"].present is None
        assert (analysis.resting.measurements.axis_deg is None) == (leads != LIMB)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda x: Recording(x, 500), "--leads"),
        (lambda x: Recording(x[:, [1, 6]], 500, ["MLII", "V1"]), "standard lead I or II"),
        (lambda x: Recording(x * 1000, 500, TWELVE), "--units"),
        (lambda x: Recording(x / 1000, 500, TWELVE), "--units"),
        (lambda x: Recording(x[:2000], 500, TWELVE), "5 s"),
    ],
)
def test_what_cannot_be_diagnosed_says_why(change, reason):
    content = analyze(change(make_twelve().samples)).to_dict()
    assert (content["status"], content["diagnoses"], content["conclusion"]) == ("ok", [], None)
    assert reason in content["warnings"][-1]


def test_monitoring_is_diagnosed_where_it_is_clean_and_typical():
    fast, usual = make_twelve(fs=100, seconds=20, bpm=110), make_twelve(fs=100, seconds=120)
    samples = np.concatenate([fast.samples, usual.samples])
    samples[2000:7000, TWELVE.index("V2")] = 0
    resting = analyze(Recording(samples, 100, TWELVE)).resting
    assert (resting.start_s >= 70, resting.lead_set) == (True, "12 leads")
    assert resting.measurements.rate_bpm == pytest.approx(70, abs=1)
    assert "ten seconds" in resting.conclusion.caveat
    unnamed = analyze(Recording(samples[:, 1], 100))
    assert (unnamed.resting, unnamed.warnings) == (None, [])
    assert "lead I or II" in analyze(Recording(samples[:, 10], 100, ["aVF"])).warnings[-1]


def test_a_gap_is_avoided():
    ecg = make_twelve(seconds=30)
    ecg.samples[ecg.span(4, 8)] = np.nan
    resting = analyze(recording(ecg)).resting
    assert (resting.start_s, resting.end_s) == pytest.approx((8, 18), abs=0.3)
    assert resting.measurements.rate_bpm == 70


def test_swapped_arms_are_flagged_and_not_diagnosed():
    samples = make_twelve().samples[:, [0, 2, 1, 4, 3, 5, *range(6, 12)]] * [-1, *[1] * 11]
    analysis = analyze(Recording(samples, 500, TWELVE))
    shapes = [d for d in analysis.resting.diagnoses if d.label not in vocabulary.RHYTHM]
    assert {d.present for d in shapes} == {None}
    assert analysis.resting.conclusion.headline == "Check the electrodes"
    assert analysis.resting.measurements.axis_deg is None
    assert "swapped" in analysis.warnings[0]


def test_evidence_points_at_the_cause():
    ecg = make_twelve("pvc")
    (start, end), *others = analyze(recording(ecg)).evidence["statement/PVC"][0].spans_s
    assert start < ecg.times[4] < end
    assert not others
    analysis = analyze(recording(make_twelve(t_height=-0.7)))
    assert answers(analysis)["superclass/STTC"].present
    assert "T wave" in [region.part for region in analysis.evidence["superclass/STTC"][:3]]
    maps = attention(analysis.resting)
    assert [len(values) for values in maps.values()] == [1000, 1000, 12]
    assert maps["lead_attention"].sum() == pytest.approx(1, abs=1e-3)


@settings(max_examples=15)
@given(
    st.integers(25, 220),
    st.sampled_from(["sinus", "af", "pvc"]),
    st.floats(5, 14),
    st.floats(0, 0.3),
    st.sets(st.sampled_from(TWELVE), min_size=1),
    st.integers(0, 1400),
)
def test_any_resting_ecg_gets_a_whole_report(bpm, rhythm, seconds, noise, leads, gap_at):
    ecg = make_twelve(rhythm, 100, seconds, bpm)
    ecg.samples += np.random.default_rng(0).normal(0, noise, ecg.samples.shape)
    ecg.samples[gap_at : gap_at + 80, ::2] = np.nan
    analysis = analyze(recording(ecg, sorted(leads)))
    content = json.loads(json.dumps(analysis.to_dict(), allow_nan=False))
    assert len(content["diagnoses"]) == 99 or content["warnings"]
    assert not re.search(r"\bnan\b", render_page(analysis, "ecg"))
