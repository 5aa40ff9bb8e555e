import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from twelve_lead import make_twelve, recording

from heartread import analyze
from heartread.beats.reading import Reading, new_beats
from heartread.corrections.edits import BeatEdit, StretchEdit
from heartread.diagnosis import vocabulary
from heartread.diagnosis.beat_facts import BeatFacts, Seen, second_opinion
from heartread.diagnosis.conclusion import Observations, conclude
from heartread.diagnosis.measurements import Amplitudes, Measurements
from heartread.diagnosis.statements import Diagnosis
from heartread.recording import Patient
from heartread.rhythm.episodes import CATEGORIES, CATEGORY_BY_KEY, Severity

USUAL = Measurements(70, 160, 90, 390, 420, 410, 40, 100, 50, 40)
AF = {"af", "atrial_fibrillation", "atrial_flutter"}
RHYTHMS = r"rhythm|sinus|tachycardia|fibrillation|flutter|pacing|third-degree|ventricular run"


def model_says(**statements):
    return answers({f"statement/{code}": p for code, p in statements.items()})


def answers(present):
    return [
        Diagnosis(vocabulary.code_of(x), x.split("/")[0], name, present.get(x, 0.01), x in present)
        for x, name in vocabulary.NAMES.items()
    ]


def texts(conclusion):
    return [finding.text for finding in conclusion.findings]


def maybe(low, high):
    return st.none() | st.integers(low, high)


@settings(max_examples=150)
@given(
    st.dictionaries(st.sampled_from(vocabulary.LABELS), st.floats(0.05, 1), max_size=25),
    st.booleans(),
    st.builds(
        Measurements,
        st.integers(30, 200),
        *(
            maybe(*r)
            for r in [(80, 320), (60, 200), (280, 560), (340, 560), (340, 560), (-180, 180)]
        ),
    ),
    st.builds(
        BeatFacts,
        st.dictionaries(
            st.sampled_from([row.key for row in CATEGORIES if row.is_finding]),
            st.builds(Seen, st.booleans(), st.sampled_from([0, 0.3, 1])),
            max_size=3,
        ),
        st.dictionaries(st.sampled_from(["V", "S", "Q", "escape"]), st.booleans(), max_size=2),
        st.sampled_from("NNNSVQ"),
    ),
    st.sampled_from([None, "Too few leads"]),
)
def test_any_conclusion_agrees_with_everything_else(present, normal, measured, facts, limit):
    present = dict.fromkeys(["statement/NORM", "statement/SR"] * normal, 0.9) | present
    conclusion = conclude(Observations(answers(present), measured, facts, limit=limit))
    text, findings = " | ".join(texts(conclusion)), conclusion.findings
    severities = [finding.severity for finding in findings]
    assert severities == sorted(severities, reverse=True)
    assert re.search(RHYTHMS, text, re.IGNORECASE)
    assert len(set(texts(conclusion))) == len(findings)

    worst = max((CATEGORY_BY_KEY[key].severity for key in facts.episodes), default=Severity.NONE)
    reassuring = re.search(r"\bnormal|no major", conclusion.headline, re.IGNORECASE)
    assert conclusion.severity >= worst
    assert bool(reassuring) == (conclusion.severity <= Severity.MINOR)
    assert (conclusion.headline == "Normal ECG") == (not limit and not any(severities))
    if any(CATEGORY_BY_KEY[k].severity > 1 and not s.doubtful for k, s in facts.episodes.items()):
        assert conclusion.headline == "Abnormal ECG"
    if "superclass/MI" in vocabulary.with_parents(present):
        assert not reassuring

    # The beats alone decide what is counted in beats.
    assert bool(re.search("(?i)atrial (fibrillation|flutter)", text)) == bool(
        AF & {*facts.episodes}
    )
    assert ("remature ventricular" in text) == ("V" in facts.odd_beats)
    assert not ("aced beats" in text and "pacing" in facts.episodes)

    if facts.touches(*AF) or facts.typical_label in "VQ" or facts.prevails("vt"):
        assert not re.search("Sinus|PR interval|irst-degree|Wolff|atrial enlargement", text)
    if facts.typical_label in "VQ" or facts.prevails("vt"):
        assert not re.search("(left|right) bundle|infarction|ischaemi|hypertrophy|axis|QT", text)
    assert "Sinus bradycardia" not in text or measured.rate_bpm < 60
    assert "Sinus tachycardia" not in text or measured.rate_bpm > 100
    assert "omplete " not in text.replace("ncomplete", "") or (measured.qrs_ms or 120) > 110
    assert not conclusion.names("1AVB") or (measured.pr_ms or 200) > 190
    assert len(re.findall("(left|right) bundle", text)) <= 1


def test_an_infarct_outweighs_a_normal():
    conclusion = conclude(Observations(model_says(NORM=0.7, IMI=0.4, CLBBB=0.6), USUAL))
    assert conclusion.headline == "Borderline ECG"
    assert texts(conclusion) == ["Possible inferior infarction", "Sinus rhythm"]


def test_the_worst_of_the_whole_recording_leads():
    facts = BeatFacts({"vt": Seen(doubtful=False, share=0)}, {"S": False})
    conclusion = conclude(Observations(model_says(SR=0.9), USUAL, facts, limit="One lead"))
    assert conclusion.headline == "Abnormal ECG"
    assert texts(conclusion)[0].startswith("Ventricular tachycardia")


@pytest.mark.parametrize(
    ("said", "measured", "expected"),
    [
        ({"SR": 0.9}, USUAL, ["Not clearly normal, with no specific finding", "Sinus rhythm"]),
        ({"SR": 0.9, "NORM": 0.8, "LAFB": 0.9, "PVC": 0.73}, USUAL, ["Sinus rhythm"]),
        ({"NORM": 0.8}, replace(USUAL, pr_ms=None), ["Undetermined rhythm, 70 a minute"]),
        ({"NORM": 0.8}, replace(USUAL, p_axis_deg=-70), ["Possible ectopic atrial rhythm"]),
        ({"CRBBB": 0.9}, replace(USUAL, qrs_ms=107), ["Right bundle branch block", "Sinus rhythm"]),
        (
            {"SR": 0.6, "AFLT": 0.1},
            replace(USUAL, pr_ms=None),
            ["Undetermined rhythm, 70 a minute"],
        ),
        ({"SR": 0.6, "3AVB": 0.8, "1AVB": 0.6}, USUAL, ["Third-degree AV block"]),
        ({"2AVB": 0.6}, replace(USUAL, rate_bpm=40), ["Second-degree AV block", "Sinus rhythm"]),
    ],
)
def test_every_conclusion_gives_its_reason_and_its_rhythm(said, measured, expected):
    assert texts(conclude(Observations(model_says(**said), measured))) == expected


def test_a_users_own_class_is_neutral_unless_its_card_says_otherwise():
    own = [Diagnosis(code, "class", code, 0.9, present=True) for code in ("MALE", "Amyloid")]
    neutral = conclude(Observations(own, USUAL))
    assert (neutral.severity, texts(neutral)[0]) == (Severity.NONE, "Sinus rhythm")
    declared = conclude(Observations(own, USUAL, abnormal=["class/Amyloid"]))
    assert (declared.headline, texts(declared)[:2]) == ("Abnormal ECG", ["Amyloid", "Sinus rhythm"])


@pytest.mark.parametrize(
    ("sex", "age", "limit"), [("female", 30, 0.15), (None, None, 0.2), ("male", 30, 0.25)]
)
def test_the_limit_of_elevation_in_v2_and_v3_follows_sex_and_age(sex, age, limit):
    def stated(level):
        heights = dict.fromkeys(["V2", "V3"], Amplitudes(0.1, 0, 1, -1, 0.5, level, level))
        seen = Observations([], USUAL, amplitudes=heights, patient=Patient(age=age, sex=sex))
        return "ST elevation in V2, V3" in texts(conclude(seen))

    assert (stated(limit - 0.01), stated(limit + 0.01)) == (False, True)


def test_the_diagnosis_model_settles_af_and_pacing_in_the_beats():
    plain = Reading(new_beats(np.arange(1.0, 10)), [], 10)
    rows = np.arange(9)
    flutter = second_opinion(plain, model_says(AFLT=0.7, PACE=0.9), rows, qrs_ms=160)
    assert flutter.beats["af"].all() & flutter.beats["flutter"].all()
    assert {*flutter.labels} == {"Q"}
    cleared = second_opinion(flutter, model_says(SR=0.9), rows, qrs_ms=90)
    assert not cleared.beats["af"].any()
    assert {*second_opinion(plain, model_says(PACE=0.9), rows, qrs_ms=90).labels} == {"N"}


def test_corrections_reach_the_conclusion():
    normal = analyze(recording(make_twelve()))
    times = tuple(normal.reading.times.tolist())

    def corrected(analysis, edit):
        return analysis.with_edits([edit]).resting

    ectopic = corrected(normal, BeatEdit(symbol="V", times=times[4:5]))
    assert texts(ectopic.conclusion) == ["Premature ventricular beats", "Sinus rhythm"]
    paced = corrected(normal, BeatEdit(symbol="/", times=times))
    assert (texts(paced.conclusion), paced.measurements.pr_ms) == (["Pacing"], None)
    af = corrected(normal, StretchEdit(mark="af", start_s=0, end_s=10))
    assert (af.conclusion.headline, af.measurements.pr_ms) == ("Abnormal ECG", None)
    cleared = corrected(
        analyze(recording(make_twelve("af"))), StretchEdit(mark="clear", start_s=0, end_s=10)
    )
    assert "fibrillation" not in " ".join(texts(cleared.conclusion))
