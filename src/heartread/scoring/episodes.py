"""Scores of episodes: AF and VF by duration, as EC57 does it, and every kind by count."""

from collections.abc import Sequence

import numpy as np

from heartread.arrays import Array, covered_until, without
from heartread.beats.af import af_log_odds, in_af
from heartread.beats.quality import State
from heartread.beats.reading import LABEL_OF_KIND, Reading, lasting_af, new_beats
from heartread.beats.stretches import Stretch
from heartread.beats.vocabulary import KINDS_OF_SYMBOL
from heartread.datasets.annotated import AF_RHYTHMS, BLOCK_RHYTHMS, FLUTTER_RHYTHMS, Reference
from heartread.models import Model
from heartread.rhythm.episodes import EPISODE_KINDS, Episode, EpisodeKind, spans_of_kind
from heartread.rhythm.finding import find_episodes
from heartread.scoring.ec57 import WINDOW_S, EpisodeTally, Tallies, Tally

# No reference tells whether a fast, wide rhythm could have been told from VT.
SCORED_KINDS = tuple(
    kind for kind in EPISODE_KINDS if kind not in ("unreadable", "wide_complex_tachycardia")
)
# The first kind that a code allows; for an unclassifiable beat, that is normal.
_KIND_OF_SYMBOL = {
    code: (kinds & -kinds).bit_length() - 1 for code, kinds in KINDS_OF_SYMBOL.items()
}


def annotated_episodes(annotations: Reference, end_s: float) -> list[Episode]:
    """AF and block as the rhythm marks give them. The other kinds follow from the beats."""
    beats = new_beats(annotations.times)
    beats["kind"] = _kinds(annotations)
    vf = annotations.vf.clip(max=end_s)
    stretches = [Stretch(State.VF, *span) for span in vf.tolist()]
    lost = without(annotations.unreadable.clip(max=end_s), vf)
    stretches += [Stretch(State.NOISE, *span) for span in lost.tolist()]
    reading = Reading(beats, sorted(stretches, key=lambda s: s.start_s), end_s)
    marked: dict[EpisodeKind, Sequence[str]] = {"af": AF_RHYTHMS, "av_block": BLOCK_RHYTHMS}
    return [episode for episode in find_episodes(reading) if episode.kind not in marked] + [
        Episode(kind, start, end)
        for kind, rhythms in marked.items()
        for start, end in annotations.rhythm_spans(*rhythms, end_s=end_s).tolist()
    ]


def compare_episodes(
    truth: Reference, answer: Sequence[Episode], start_s: float, end_s: float
) -> Tallies:
    """`af_s`, `vf_s`, and the count for each kind. As in EC57, flutter is not scored."""
    true_episodes = annotated_episodes(truth, end_s)
    flutter = truth.rhythm_spans(*FLUTTER_RHYTHMS, end_s=end_s)
    tallies: Tallies = {}
    for kind in SCORED_KINDS:
        true, given = (
            without(spans_of_kind(side, kind), np.array([[-np.inf, start_s], [end_s, np.inf]]))
            for side in (true_episodes, answer)
        )
        scored = without(given, flutter) if kind == "af" else given
        # An episode that flutter cuts in pieces is still one, and one wholly in flutter is none.
        tallies[kind] = _by_count(true, given[np.diff(covered_until(given, scored)).ravel() > 0])
        if kind in ("af", "vf"):
            tallies[f"{kind}_s"] = by_duration(true, scored)
    return tallies


def ventricular_burden(beats: Reference, start_s: float) -> float:
    labels = LABEL_OF_KIND[_kinds(beats)[beats.times >= start_s]]
    return float(np.mean(labels == "V")) if len(labels) else 0.0


def timing_af_tally(model: Model, times: Array, truth: Reference) -> Tally:
    """Seconds of the episodes that the `af` model alone finds in these beat times."""
    beats = new_beats(times)
    beats["af"] = lasting_af(in_af(af_log_odds(model, np.diff(times, prepend=np.nan))))
    given = spans_of_kind(find_episodes(Reading(beats, [], times[-1])), "af")
    af, flutter = (truth.rhythm_spans(*r, end_s=times[-1]) for r in (AF_RHYTHMS, FLUTTER_RHYTHMS))
    return by_duration(af, without(given, flutter))


def by_duration(true: Array, given: Array) -> Tally:
    both = np.diff(covered_until(true, given)).sum()
    return Tally(
        *(round(float(s)) for s in (both, np.diff(true).sum() - both, np.diff(given).sum() - both))
    )


def _by_count(true: Array, given: Array) -> Tally:
    """An episode is found, or true, if one on the other side overlaps it at all."""

    def n_unmatched(spans: Array, others: Array) -> int:
        n_ended = np.searchsorted(others[:, 1], spans[:, 0] + WINDOW_S / 2)
        return int(np.sum(np.searchsorted(others[:, 0], spans[:, 1] - WINDOW_S / 2) <= n_ended))

    missed, false = n_unmatched(true, given), n_unmatched(given, true)
    return EpisodeTally(len(true) - missed, missed, false, len(given) - false)


def _kinds(reference: Reference) -> Array:
    return np.array([_KIND_OF_SYMBOL[symbol] for symbol in reference.symbols.tolist()], int)
