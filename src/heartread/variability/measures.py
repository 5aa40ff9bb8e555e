"""The figures of one row of intervals."""

from heartread.variability import nonlinear, time_domain
from heartread.variability.intervals import Intervals
from heartread.variability.spectrum import band_powers

MEASURES = (
    *("mean_nn_ms", "mean_heart_rate_bpm", "sdnn_ms", "rmssd_ms", "pnn50"),
    *("sdann_ms", "sdnn_index_ms", "triangular_index"),
    *("deceleration_capacity_ms", "acceleration_capacity_ms"),
    *("vlf_ms2", "lf_ms2", "hf_ms2", "total_ms2", "lf_hf", "lf_nu", "hf_nu"),
    *("lf_peak_hz", "hf_peak_hz"),
    *("sd1_ms", "sd2_ms", "dfa_alpha1", "dfa_alpha2", "sample_entropy"),
)


def standard_measures(intervals: Intervals) -> dict[str, float]:
    """Those of the Task Force that a summary gives, which stay cheap for weeks of beats."""
    spread = time_domain.spread(intervals)
    return spread | time_domain.across_segments(intervals) | band_powers(intervals)


def all_measures(intervals: Intervals) -> dict[str, float]:
    standard = standard_measures(intervals)
    return {
        **standard,
        "mean_heart_rate_bpm": 60_000 / standard["mean_nn_ms"],
        "triangular_index": time_domain.triangular_index(intervals),
        **time_domain.capacities(intervals),
        **nonlinear.poincare(intervals),
        **nonlinear.fluctuation_exponents(intervals),
        "sample_entropy": nonlinear.sample_entropy(intervals),
    }
