"""Dangerous and deceptive rhythms, cut and pasted from the real waves of held-out patients.

Nothing here comes from the simulator that trains the models. `findings.py` runs it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from pathlib import Path

import numpy as np
import sleepecg
from scipy.signal import butter, resample_poly, sosfiltfilt

from heartread import Analysis, Recording, read
from heartread.arrays import covered_until, runs
from heartread.datasets.noise import NOISE_FS, read_noise
from heartread.datasets.ptbxl import read_ptbxl
from heartread.datasets.public import read_references, record_files
from heartread.datasets.wave_marks import read_marked
from heartread.leads import TWELVE
from heartread.scoring.ec57 import match_times
from heartread.scoring.findings import FINDINGS, spans_of_categories, stated_findings
from heartread.waves.windows import P_OFF, P_ON, QRS_OFF, QRS_ON, T_OFF

FS = NOISE_FS
LENGTH_S = 60
NOISE_MV = 0.01
SMALLEST_P_MV = 0.06
"""A patient whose P waves are smaller in every lead used gives no cases."""
MOST_TWELVE_LEADS = 20
Judge = Callable[[Analysis], str]
"""Says what is wrong; empty if nothing is."""


@dataclass(frozen=True)
class Case:
    kind: str
    patient: str
    recording: Recording
    judge: Judge


@dataclass(frozen=True)
class Heart:
    """One patient's waves, each `(time, leads)` at FS, and level at both ends."""

    name: str
    leads: tuple[str, ...]
    p_waves: list[np.ndarray]
    complexes: list[np.ndarray]
    """From the onset of the QRS to the end of T."""
    pr_s: float
    rr_s: float

    def in_leads(self, *names):
        at = [self.leads.index(name) for name in names]
        p_waves, complexes = ([w[:, at] for w in ws] for ws in (self.p_waves, self.complexes))
        return Heart(self.name, names, p_waves, complexes, self.pr_s, self.rr_s)


def make_cases(root: Path, part: str) -> Iterator[Case]:
    noise = _muscle_noise(root, part)
    labelled = read_ptbxl(root / "ptbxl").part(part).examples
    blocks = cycle(_bundle_branch_blocks(labelled))
    for at, heart in enumerate(_hearts(root, part)):
        rng = np.random.default_rng(at)
        holter = heart
        if heart.leads == TWELVE:  # as a Holter or a monitor would see it
            holter = heart.in_leads(*[("II", "V1"), ("II",), ("II", "V5")][at % 3])
        if np.ptp(holter.p_waves[0], axis=0).max() < SMALLEST_P_MV:
            continue
        yield from _conduction_cases(holter, noise, rng)
        yield _early_pause(heart, noise, rng)
        if heart.leads == TWELVE:
            wide = [wave[:, [TWELVE.index(name) for name in holter.leads]] for wave in next(blocks)]
            yield _intermittent_block(holter, wide, noise, rng)
    for reference in read_references(root / _holters(part), _holters(part), part):
        if "/" not in reference.symbols:
            yield from _holter_cases(reference, noise)
    yield from _twelve_lead_vt(labelled, noise)


def _holters(part):
    return "mitdb" if part == "test" else "svdb"


# Cutting


def _at_fs(recording, start_s=0.0, end_s=None):
    ratio = Fraction(FS / recording.fs).limit_denominator(200)
    samples = np.nan_to_num(recording.crop(start_s, end_s).read())
    return resample_poly(samples, ratio.numerator, ratio.denominator, padtype="line")


def _cut(signal, start_s, end_s):
    wave = signal[round(start_s * FS) : round(end_s * FS) + 1]
    return wave - np.linspace(wave[:3].mean(axis=0), wave[-3:].mean(axis=0), len(wave))


def _muscle_noise(root, part):
    noise = read_noise(root, "ma", test=part == "test")
    noise = sosfiltfilt(butter(2, 5, "highpass", fs=FS, output="sos"), noise, axis=0).ravel("F")
    return noise * NOISE_MV / noise.std()


def _hearts(root, part):
    """Those in a regular sinus rhythm with a narrow QRS, by the cardiologists' marks."""
    for database in ("ludb", "qtdb"):
        for header in record_files(root / database, database, part):
            if "pacing" in header.read_text("latin-1"):
                continue
            marked = read_marked(header, database)
            marks = marked.leads[:2][-1].marks[:, [P_ON, P_OFF, QRS_ON, QRS_OFF, T_OFF]]
            intervals = np.diff(marks[:, 2])
            marks = marks[np.isfinite(marks).all(axis=1)][:30]
            if len(marks) < 4:
                continue
            p_on, _, qrs_on, qrs_off, _ = marks.T
            pr, rr = np.median(qrs_on - p_on), np.median(intervals)
            is_regular = np.mean(np.abs(intervals / rr - 1) < 0.15) > 0.85
            if not (is_regular and 0.11 < pr < 0.24 and np.median(qrs_off - qrs_on) < 0.115):
                continue
            signal = _at_fs(marked.recording)
            yield Heart(
                f"{database}/{header.stem}",
                marked.recording.leads,
                [_cut(signal, row[0] - 0.01, row[1] + 0.01) for row in marks],
                [_cut(signal, row[2] - 0.015, row[4] + 0.03) for row in marks],
                float(pr),
                float(np.clip(rr, 0.7, 1.0)),
            )


def _speed(signal):
    return np.convolve(np.linalg.norm(np.gradient(signal, axis=0), axis=1), np.ones(9), "same")


def _is_wide(beat):
    """A narrow ventricular beat would make a tachycardia that nobody could call VT."""
    speed = _speed(beat)[: round(0.2 * FS)]
    return np.ptp(np.flatnonzero(speed > 0.25 * speed.max())) >= 0.11 * FS


def _qrs_onsets(signal):
    """Of a twelve-lead: where the speed over all leads begins its rise to each peak."""
    speed = _speed(signal)
    tallest = signal[:, np.ptp(signal, axis=0).argmax()].copy()
    onsets = []
    for peak in sleepecg.detect_heartbeats(tallest, FS):
        if 0.3 * FS < peak < len(signal) - 0.6 * FS:
            before = speed[peak - round(0.14 * FS) : peak + round(0.04 * FS)]
            onsets.append(peak / FS - 0.14 + np.argmax(before > 0.25 * before.max()) / FS - 0.02)
    return np.array(onsets)


def _with_statement(labelled, *codes):
    patients = set()
    for example in labelled:
        if example.labels & {f"statement/{c}" for c in codes} and example.patient not in patients:
            patients.add(example.patient)
            yield example, _at_fs(example.open())


def _bundle_branch_blocks(labelled):
    plain = [e for e in labelled if "statement/SR" in e.labels and "statement/PVC" not in e.labels]
    sides = (_with_statement(plain, code) for code in ("CLBBB", "CRBBB"))
    for pair in zip(*sides, strict=False):
        for _, signal in pair:
            if np.median(np.diff(onsets := _qrs_onsets(signal))) > 0.75:
                yield [_cut(signal, onset, onset + 0.5) for onset in onsets]


# Pasting


def _paste(n_leads, length_s, noise, rng, *trains):
    """Each train is some waves, and the times at which one of them begins."""
    size = round(length_s * FS)
    starts = rng.integers(len(noise) - size, size=n_leads)
    signal = np.column_stack([noise[start : start + size] for start in starts])
    for waves, times in trains:
        for wave, time in zip(cycle(waves), times, strict=False):
            room = signal[round(time * FS) :][: len(wave)]
            room += wave[: len(room)]
    return signal


def _sinus_node(heart, rng, length_s=LENGTH_S):
    count = int(length_s / heart.rr_s) + 5
    breathing = 0.025 * np.sin(np.arange(count) * 1.3) + rng.normal(0, 0.008, count)
    times = np.cumsum(heart.rr_s * (1 + breathing)) - heart.rr_s + 0.15
    return times[times < length_s - 0.7]


def _conduction_cases(heart, noise, rng):
    p = _sinus_node(heart, rng)
    index, pr, middle = np.arange(len(p)), heart.pr_s, (p > 25) & (p < 40)

    def case(kind, p_times, qrs, *judges, early=()):
        trains = (heart.p_waves, p_times), (heart.complexes, qrs), (heart.p_waves, early)
        signal = _paste(len(heart.leads), LENGTH_S, noise, rng, *trains)
        judge = _all(_has_beats(qrs + 0.05), *judges)
        return Case(kind, heart.name, Recording(signal, FS, heart.leads), judge)

    yield case("sinus rhythm", p, p + pr, _states(), _labelled_normal)
    ratio = rng.choice([3, 4])
    delays = np.array([0, 0.09, 0.13, 0])[index % ratio]
    conducted = (p + pr + delays)[index % ratio < ratio - 1]
    yield case("Wenckebach", p, conducted, _states("block"), _degree(2), _no_ectopic_pattern)
    conducted = (p + pr)[(p < 20) | (index % 2 == 0)]
    yield case("2:1 block", p, conducted, _states("block"), _degree(2))
    escapes = np.arange(
        0.6, LENGTH_S - 0.7, heart.rr_s * (rng.uniform(1.7, 1.85) + 0.5 * (heart.rr_s < 0.8))
    )
    yield case("complete block", p, escapes, _states("block"), _degree(3))
    judges = _states("block", "pause"), _covers(26, 40, "pause")
    yield case("standstill", p, (p + pr)[~middle], *judges)
    kept = p[(p < 30) | (p > 36)]
    yield case("sinus arrest", kept, kept + pr, _states("pause"), _covers(31, 36, "pause"))
    # An early P wave falls on the T wave, is not conducted, and resets the sinus node.
    steps, blocked = np.diff(p, prepend=0), index % 12 == 7
    coupling = pr + 0.3
    reset = np.cumsum(np.where(blocked, coupling + 1.1 * heart.rr_s, steps))
    early = (reset - 1.1 * heart.rr_s)[blocked & (reset < LENGTH_S - 0.7)]
    reset = reset[reset < LENGTH_S - 0.7]
    yield case("blocked atrial beat", reset, reset + pr, _states(), early=early)


def _early_pause(heart, noise, rng):
    p = _sinus_node(heart, rng, 10)
    p = p[(p < 2) | (p > 5.3)]
    trains = (heart.p_waves, p), (heart.complexes, p + heart.pr_s)
    recording = Recording(_paste(len(heart.leads), 10, noise, rng, *trains), FS, heart.leads)
    judge = _all(_states("pause"), _covers(2.5, 5.3, "pause"))
    return Case("pause 2 s into a strip", heart.name, recording, judge)


def _intermittent_block(heart, wide, noise, rng):
    """The wide beats are another patient's, in the same leads."""
    p = _sinus_node(heart, rng)
    qrs, is_wide = p + heart.pr_s, ((p > 15) & (p < 22)) | ((p > 35) & (p < 50))
    trains = (heart.p_waves, p), (heart.complexes, qrs[~is_wide]), (wide, qrs[is_wide])
    signal = _paste(len(heart.leads), LENGTH_S, noise, rng, *trains)
    judge = _all(_has_beats(qrs + 0.06), _states(), _lacks("ventricular_run"))
    return Case("intermittent bundle block", heart.name, Recording(signal, FS, heart.leads), judge)


def _tachycardia(beats, length_s, noise, rng):
    """Ventricular beats at 150 to 180 a minute: the QRS as it was, and ST-T squeezed to fit."""
    cycle_s, qrs = 60 / rng.uniform(150, 180), round(0.18 * FS)
    squeezed = []
    for beat in beats:
        rest = np.linspace(qrs, len(beat) - 1, round(cycle_s * FS) - qrs)
        squeezed.append(beat[np.append(np.arange(qrs), rest.round().astype(int))])
    times = np.arange(0, length_s - 0.1, cycle_s)
    times[1:] += rng.normal(0, 0.003, len(times) - 1)
    return _paste(beats[0].shape[1], length_s, noise, rng, (squeezed, times))


def _likeness(beats):
    return np.corrcoef([beat[: round(0.2 * FS)].ravel() for beat in beats])


def _holter_cases(reference, noise):
    recording, times, symbols = read(reference.header), reference.times, reference.symbols
    name = f"{reference.header.parent.name}/{reference.name}"
    rng = np.random.default_rng(int(reference.name))
    lone = (symbols[1:-1] == "V") & (np.diff(times)[1:] > 0.6) & (np.diff(times)[:-1] > 0.4)
    is_vt = _all(_states("vt"), _covers(0, LENGTH_S, *FINDINGS["vt"]))
    inner = times[1:-1][lone & (times[1:-1] > 1)][:40]
    beats = [_cut(_at_fs(recording, time - 0.3, time + 0.6), 0.21, 0.72) for time in inner]
    if len(beats := list(filter(_is_wide, beats))) >= 15:
        alike = _likeness(beats) > 0.9
        family = [beats[at] for at in np.flatnonzero(alike[alike.sum(axis=1).argmax()])]
        vt = _tachycardia(family, LENGTH_S, noise, rng)
        yield Case("VT throughout", name, Recording(vt, FS, recording.leads), is_vt)
        own = _at_fs(recording, times[1] + 0.45, times[1] + 0.45 + LENGTH_S)
        both = Recording(np.vstack([vt, own - own[0]]), FS, recording.leads)
        ends = _covers(LENGTH_S + 2, 2 * LENGTH_S, *FINDINGS["vt"], share=(0, 0.2))
        judge = _all(_covers(0, LENGTH_S, *FINDINGS["vt"]), ends, _lacks("vf"))
        yield Case("VT, then sinus", name, both, judge)

    steady = np.abs(np.diff(np.log(np.diff(times)), prepend=0, append=0)) < 0.15
    firsts, stops = runs((symbols == "N") & steady & np.isin(reference.rhythms, ["", "(N"]))
    if not len(firsts) or (stops - firsts).max() < 80:
        return
    first, stop = firsts[(stops - firsts).argmax()], stops[(stops - firsts).argmax()]
    beats = times[first : min(stop, first + 150)]
    start, end = (beats[0] + beats[1]) / 2, (beats[-2] + beats[-1]) / 2
    signal, rate = _at_fs(recording, start, end), 60 / np.diff(beats).mean()
    for kind, wanted in (("infant", 150), ("220 a minute", 220), ("300 a minute", 300)):
        faster = round(FS * wanted / rate) / FS
        judges = _has_beats((beats[1:-1] - start) / faster), _states(), _labelled_normal
        yield Case(kind, name, Recording(signal, FS * faster, recording.leads), _all(*judges))
    off = signal[-1] + rng.normal(0, 0.004, (180 * FS, signal.shape[1]))
    judge = _all(_states(), _covers(end - start, end - start + 180, "silent"))
    yield Case(
        "electrodes off", name, Recording(np.vstack([signal, off]), FS, recording.leads), judge
    )


def _twelve_lead_vt(labelled, noise):
    """From an early beat unlike the usual one, in an ECG that has ventricular beats."""
    made = 0
    for example, signal in _with_statement(
        [e for e in labelled if "statement/SR" in e.labels], "PVC"
    ):
        if len(onsets := _qrs_onsets(signal)) < 6:
            continue
        beats = [_cut(signal, onset, onset + 0.48) for onset in onsets]
        likeness, intervals = _likeness(beats), np.diff(onsets, prepend=-np.inf)
        odd = (likeness[likeness.sum(axis=1).argmax()] < 0.6) & list(map(_is_wide, beats))
        early = (intervals < 0.85 * np.median(intervals)) & (intervals > 0.4)
        if (odd & early).any():
            rng = np.random.default_rng(made)
            vt = _tachycardia([beats[(odd & early).argmax()]], 10, noise, rng)
            judge = _all(_states("vt"), _covers(0, 10, *FINDINGS["vt"]))
            yield Case(
                "VT as a twelve-lead",
                f"ptbxl/{example.path.stem}",
                Recording(vt, FS, TWELVE),
                judge,
            )
            if (made := made + 1) == MOST_TWELVE_LEADS:
                return


# Judging


def _all(*judges):
    return lambda analysis: "; ".join(filter(None, (judge(analysis) for judge in judges)))


def _states(*findings):
    """These findings and no other."""

    def judge(analysis):
        stated = stated_findings(analysis.episodes)
        wrong = [f"no {name}" for name in findings if name not in stated]
        return ", ".join(wrong + [f"false {name}" for name in sorted(stated - set(findings))])

    return judge


def _has_beats(times):
    def judge(analysis):
        tally = match_times(times, analysis.reading.times, min(0.15, np.diff(times).min() / 2))
        is_right = tally.errors <= max(1, 0.03 * len(times))
        return "" if is_right else f"{tally.missed} beats missed and {tally.false} false"

    return judge


def _covers(start_s, end_s, *keys, share=(0.8, 1.01)):
    def judge(analysis):
        spans = spans_of_categories(analysis.episodes, *keys)
        covered = np.diff(covered_until(np.array([start_s, end_s]), spans))[0] / (end_s - start_s)
        is_right = share[0] <= covered <= share[1]
        return "" if is_right else f"{keys[0]} over {covered:.0%} of {start_s:.0f}-{end_s:.0f} s"

    return judge


def _degree(degree):
    def judge(analysis):
        blocks = [episode for episode in analysis.episodes if episode.kind == "av_block"]
        gravest = max((episode.degree for episode in blocks), default=degree)
        return "" if gravest == degree else f"degree {gravest}"

    return judge


def _lacks(*kinds):
    return lambda analysis: ", ".join(sorted({e.kind for e in analysis.episodes} & set(kinds)))


_no_ectopic_pattern = _lacks(
    *(
        f"{origin}ventricular_{form}"
        for origin in ("", "supra")
        for form in ("bigeminy", "trigeminy", "run")
    )
)


def _labelled_normal(analysis):
    labels = analysis.reading.labels
    others = labels[labels != "N"]
    return (
        f"{len(others)} beats {'/'.join(np.unique(others))}"
        if len(others) > 0.05 * len(labels)
        else ""
    )
