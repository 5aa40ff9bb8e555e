"""The rules that make labels agree with the rhythm, in the order in which they apply."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import logit

from heartread.arrays import Array, joined_runs
from heartread.beats.af import in_af
from heartread.beats.labels import GROUP_OF_KIND, GROUPS, decide, kind_probabilities, likeliest
from heartread.beats.quality import USABLE
from heartread.beats.rules import RulesOff, apply_rules
from heartread.beats.timing import comes_as_escape
from heartread.beats.vocabulary import KIND_NAMES

WIDE_S, VERY_WIDE_S = 0.12, 0.16
_PLAINLY_WIDE_S = 0.14  # flutter waves make a narrow QRS seem wider than WIDE_S
_FAST_S, _RACING_S, _REGULAR = 0.6, 0.3, 0.03
_ONSET_BEATS, _FEWEST_SUSTAINED = 24, 64
_ABRUPT, _PAROXYSMAL = 1.25, 1.5  # the interval before a run, over the run's own
_N, _S, _V, _Q = map(GROUPS.index, "NSVQ")
_ATRIAL, _VENTRICULAR = map(KIND_NAMES.index, ("atrial", "ventricular"))
_SHARE_THAT_IS_VT = 0.8  # of wide tachycardias in clinical series
_FEWEST_TO_COMPARE = 5
_NOISE_BEATS, _AGAINST_AF_IN_NOISE = 21, -0.1
_ESCAPES = {"atrial": "junctional", "ventricular": "ventricular_escape"}
_AS_ESCAPE = np.array([KIND_NAMES.index(_ESCAPES.get(name, name)) for name in KIND_NAMES])


@dataclass(frozen=True)
class Labels:
    """The beats of a recording. Rules change the first four arrays."""

    kinds: Array
    """Indices into KINDS."""
    confidence: Array
    af: Array
    flutter: Array
    scored: Array
    """As `labels.SCORED`."""
    p_waves: Array
    thresholds: Mapping[str, float]

    @property
    def intervals(self) -> Array:
        return self.scored["interval"]

    @property
    def af_log_odds(self) -> Array:
        """Positive past the model's threshold."""
        return np.asarray(self.scored["af"] - logit(self.thresholds["af"]))


def label_beats(
    scored: Array, p_waves: Array, thresholds: Mapping[str, float], rules_off: RulesOff = ()
) -> Labels:
    """The classifier's own choice for each beat, and then every rule."""
    kinds, confidence = decide(scored["kinds"], thresholds)
    af, flutter = scored["af"] > logit(thresholds["af"]), scored["flutter"] > 0
    labels = Labels(kinds, confidence, af, flutter, scored, p_waves, thresholds)
    return apply_rules(LABEL_RULES, labels, rules_off)


def smooth_af(labels: Labels) -> Labels:
    """AF does not come and go from beat to beat, and peaks of noise are no evidence for it."""
    log_odds = labels.af_log_odds
    if (log_odds > 0).any():
        noisy = median_filter(labels.scored["likeness"], _NOISE_BEATS, mode="mirror") < USABLE
        log_odds = np.where(noisy, log_odds.clip(max=_AGAINST_AF_IN_NOISE), log_odds)
    return replace(labels, af=in_af(log_odds))


def none_premature_in_steady_rhythm(labels: Labels, largest_step: float = 0.1) -> Labels:
    """Beats are not early amid a fast rhythm that neither jumps before them nor after.

    Where its onset is out of view, P waves must show that it is no SVT. Nor is a lone beat early
    that has none before it.
    """
    steps = np.abs(np.diff(np.log(labels.intervals), prepend=0))
    steady, unseen = (labels.intervals < _FAST_S) & (steps < largest_step), np.isnan(steps)
    on_time = np.zeros(len(steady), bool)
    for start, stop in joined_runs((GROUP_OF_KIND[labels.kinds] == _S) & steady):
        around = slice(max(start - 3, 0), stop + 2)
        after_p = np.mean(np.isnan(labels.scored["pr"][around])) < 0.2
        on_time[start:stop] = (steady[around] | (unseen[around] & after_p)).all()
    groups = GROUP_OF_KIND[labels.kinds]
    on_time[:-1] |= np.isnan(labels.intervals[:-1]) & (groups[:-1] == _S) & (groups[1:] == _N)
    return _not_supraventricular(labels, on_time)


def none_premature_in_af(labels: Labels) -> Labels:
    """In AF there is no sinus beat to come before."""
    return _not_supraventricular(labels, labels.af)


def early_p_wave_is_premature(labels: Labels, early: float = 0.75) -> Labels:
    """Atrial bigeminy has the beat times of 3:2 block, but no lone P wave and no longer PR."""
    intervals, pr = labels.intervals, labels.scored["pr"]
    longer = np.minimum(intervals[:-2], intervals[2:])
    beats = 1 + np.flatnonzero((intervals[1:-1] < early * longer) & (np.diff(pr)[:-1] < 0.02))
    around = beats[:, None] + np.arange(-2, 2)
    n_p_waves = np.diff(np.searchsorted(labels.p_waves, labels.scored["time"][around]))
    usual = (GROUP_OF_KIND[labels.kinds[around[:, 1:]]] == _N) & ~labels.af[around[:, 1:]]
    beats = beats[(usual & (n_p_waves == 1)).all(axis=1)]
    kinds, confidence = labels.kinds.copy(), labels.confidence.copy()
    kinds[beats], confidence[beats] = _ATRIAL, 0.5
    return replace(labels, kinds=kinds, confidence=confidence)


def carry_sustained_runs(labels: Labels) -> Labels:
    """A sudden, steady tachycardia keeps the kind that it began with until its rate breaks.

    After some minutes the classifier has no other beats to compare it with. A narrow one is not
    ventricular, and if it sets in faster than a sinus node can, it is supraventricular.
    """
    kinds, confidence, af = labels.kinds.copy(), labels.confidence.copy(), labels.af
    for start, stop, speed_up in _sudden_runs(labels.intervals):
        if af[max(start - _ONSET_BEATS, 0) : start].mean() > 0.5:  # then it is flutter
            continue
        onset, groups = slice(start, start + _ONSET_BEATS), GROUP_OF_KIND[kinds[start:stop]]
        narrow = labels.scored["width"][start:stop] < WIDE_S
        kind = int(np.bincount(kinds[onset]).argmax())
        share = np.mean(groups[:_ONSET_BEATS] == GROUP_OF_KIND[kind])
        began_ectopic = GROUP_OF_KIND[kind] in (_S, _V) and share > 2 / 3
        lapsed = np.isin(groups, [_N, _S, _Q])
        if narrow.mean() > 0.9 and (began_ectopic or speed_up > _PAROXYSMAL):
            kind, lapsed = _ATRIAL, (groups == _N) | ((groups == _V) & narrow)
        elif not began_ectopic:
            continue
        others = start + np.flatnonzero(lapsed & (groups != GROUP_OF_KIND[kind]) & ~af[start:stop])
        kinds[others], confidence[others] = kind, share * confidence[onset].mean()
    return replace(labels, kinds=kinds, confidence=confidence)


def no_af_in_regular_wide_tachycardia(labels: Labels) -> Labels:
    """It may be flutter with a block, but it may be VT."""
    if not labels.af.any():
        return labels
    normal = GROUP_OF_KIND[labels.kinds] == _N
    doubtful = regular_and_wide(labels.scored["width"], normal, labels.intervals)
    return replace(labels, af=labels.af & ~doubtful)


def regular_and_wide(widths: Array, normal: Array, intervals: Array) -> Array:
    """Flags the beats of each regular tachycardia that is wider than any slower beats."""
    flags = np.zeros(len(widths), bool)
    if not (widths > _PLAINLY_WIDE_S).any():
        return flags
    too_wide = max(_PLAINLY_WIDE_S, widest_conducted(widths, normal, intervals))
    for start, stop in _steady_runs(intervals, fewest_beats=10, slowest_s=0.5):
        steps = np.abs(np.diff(np.log(intervals[start:stop])))
        if np.median(widths[start:stop]) > too_wide and np.median(steps) < _REGULAR:
            flags[max(start - 2, 0) : stop] = True
    return flags


def wide_tachycardia_is_ventricular(labels: Labels, fewest_beats: int = 10) -> Labels:
    """A fast, steady rhythm of wide beats is ventricular throughout if most of it is.

    So is one without P waves whose beats are wider than a block makes them. Its shape alone may be
    that of a block, and it may be all that the recording holds.
    """
    widths, groups = labels.scored["width"], GROUP_OF_KIND[labels.kinds]
    if np.count_nonzero((widths > WIDE_S) & (labels.intervals < _FAST_S)) < fewest_beats / 2:
        return labels
    kinds, confidence = labels.kinds.copy(), labels.confidence.copy()
    too_wide = max(VERY_WIDE_S, widest_conducted(widths, groups == _N, labels.intervals))
    after_p = ~np.isnan(labels.scored["pr"]) & (groups == _N)
    explained = after_p | labels.af | (groups == _Q)
    for start, stop in _steady_runs(labels.intervals, fewest_beats, slowest_s=0.5):
        run = slice(max(start - 2, 0), stop)  # its pace shows only from the third beat
        width = np.median(widths[run])
        by_labels = width > WIDE_S and np.mean(groups[run] == _V) > 0.6
        if by_labels or (width > too_wide and explained[run].mean() < 0.5):
            others = np.isin(groups[run], [_N, _S, _Q]) & (widths[run] > 0.85 * width)
            kinds[run][others], confidence[run][others] = _VENTRICULAR, _SHARE_THAT_IS_VT
    return replace(labels, kinds=kinds, confidence=confidence)


def carry_fast_ventricular_runs(labels: Labels, most_beats: int = 2, sure: float = 0.85) -> Labels:
    """A run near the rate of flutter goes on through a beat or two that are in doubt."""
    groups, fast = GROUP_OF_KIND[labels.kinds], labels.intervals < _FAST_S
    in_run = (groups == _V) & fast
    if in_run.sum() < 2:
        return labels
    kinds, confidence = labels.kinds.copy(), labels.confidence.copy()
    for start, stop in joined_runs(fast & (groups == _N) & (labels.confidence < sure)):
        racing = in_run[start - 1] and labels.intervals[start - 1] < _RACING_S
        if racing and stop - start <= most_beats and in_run[stop : stop + 1].any():
            kinds[start:stop], confidence[start:stop] = _VENTRICULAR, 0.5
    return replace(labels, kinds=kinds, confidence=confidence)


def widest_conducted(widths: Array, normal: Array, intervals: Array) -> float:
    """How wide this patient's conducted beats may be, going by the slower ones; 0 without any."""
    slow = intervals >= _FAST_S
    usual = widths[1:][normal[1:] & slow[1:] & slow[:-1]]  # one alone may follow a missed beat
    return float(np.quantile(usual, 0.75)) + 0.015 if len(usual) >= _FEWEST_TO_COMPARE else 0.0


def late_ectopics_are_escapes(labels: Labels) -> Labels:
    as_escapes = _AS_ESCAPE[labels.kinds]
    if (as_escapes == labels.kinds).all():
        return labels
    late = comes_as_escape(labels.intervals)
    return replace(labels, kinds=np.where(late, as_escapes, labels.kinds))


LABEL_RULES = (
    smooth_af,
    no_af_in_regular_wide_tachycardia,
    none_premature_in_steady_rhythm,
    none_premature_in_af,
    early_p_wave_is_premature,
    carry_sustained_runs,
    wide_tachycardia_is_ventricular,
    carry_fast_ventricular_runs,
    late_ectopics_are_escapes,
)


def still_needed(scored: Array, first: int) -> Array:
    """The beats from `first` on, behind the onset of a sustained run that goes on among them.

    Live signal forgets the rest, and the rules still label what follows as they would in a file.
    """
    for start, stop, _ in _sudden_runs(scored["interval"]):
        if start - _ONSET_BEATS < first < stop:
            onset_end = min(start + _ONSET_BEATS, first)
            onset = scored[max(start - _ONSET_BEATS, 0) : onset_end].copy()
            if onset_end < first:  # a rate that drifted meanwhile must not look like a break
                pace = _pace(scored["interval"])
                onset["interval"] *= pace[first] / pace[onset_end - 1]
            return np.concatenate([onset, scored[first:]])
    return scored[first:].copy()


def _not_supraventricular(labels: Labels, where: Array) -> Labels:
    """What spoke for S in those beats speaks for N, since both come from above the ventricles."""
    if not where.any():
        return labels
    probabilities = kind_probabilities(labels.scored["kinds"][where], labels.thresholds)
    from_above = probabilities[:, GROUP_OF_KIND == _S].sum(axis=1, keepdims=True)
    conducted = probabilities * (GROUP_OF_KIND == _N) + 1e-12
    probabilities += from_above * conducted / conducted.sum(axis=1, keepdims=True)
    kinds, confidence = labels.kinds.copy(), labels.confidence.copy()
    kinds[where], confidence[where] = likeliest(probabilities * (GROUP_OF_KIND != _S))
    return replace(labels, kinds=kinds, confidence=confidence)


def _pace(intervals: Array) -> Array:
    """The median lets a run go on through a stray ectopic or missed beat."""
    return np.asarray(median_filter(np.nan_to_num(intervals, nan=0), 5, mode="nearest"))


def _steady_runs(
    intervals: Array, fewest_beats: int, slowest_s: float = _FAST_S
) -> list[tuple[int, int]]:
    """The start and end of each tachycardia that keeps its pace. None starts at the first beat."""
    if len(intervals) < fewest_beats:
        return []
    pace = _pace(intervals)
    steady = (pace < slowest_s) & (np.abs(np.diff(pace, prepend=0)) < 0.1 * pace)
    return joined_runs(steady, fewest_beats)


def _sudden_runs(intervals: Array) -> Iterator[tuple[int, int, float]]:
    """The lasting ones that begin abruptly, and how many times faster they are than before."""
    for start, stop in _steady_runs(intervals, _FEWEST_SUSTAINED):
        before = _pace(intervals[max(start - _ONSET_BEATS, 0) : start])
        # A few missed beats just before it make no slow rhythm.
        slower = min(np.median(before), np.median(before[-_ONSET_BEATS // 2 :]))
        if (speed_up := slower / np.median(_pace(intervals[start : start + 8]))) > _ABRUPT:
            yield start, stop, float(speed_up)
