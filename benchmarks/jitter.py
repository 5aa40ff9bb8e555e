"""How exactly beats are timed: real beats replayed at known times.

Each LUDB test patient gives the mean beat of lead II. It is played for two minutes, with a
true RMSSD of 5 ms, a size that breathing changes by a tenth, wander, and white noise. The jitter
is the standard deviation of the found times less the true ones.

    python benchmarks/jitter.py DATA
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.signal.windows import tukey

from heartread import Recording, read
from heartread.arrays import Array, nearest
from heartread.beats.reading import run_models
from heartread.datasets.splits import split_of
from heartread.models import BEAT_TASKS, choose_models

SECONDS, RMSSD_S = 120, 0.005
SETTINGS = ((1000, 10), (1000, 30), (500, 10), (250, 10), (128, 10))  # Hz, and µV of noise
BEFORE_S, AFTER_S = 0.3, 0.5
MODELS = choose_models(tasks=BEAT_TASKS)


def mean_beat(header: Path) -> CubicSpline:
    recording = read(header, leads=["II"])
    lead, times = recording.read()[:, 0], run_models(recording, MODELS).reading.times
    offsets = np.arange(-BEFORE_S, AFTER_S, 1 / recording.fs)
    whole = times[(times > BEFORE_S) & (times < recording.duration_s - AFTER_S)]
    signal = CubicSpline(np.arange(len(lead)) / recording.fs, lead)
    beat = np.median(signal(whole[:, None] + offsets), axis=0)
    beat = (beat - np.median(beat)) * tukey(len(beat), 0.2)
    return CubicSpline(offsets, beat / np.ptp(beat), extrapolate=False)


def replayed(
    beat: CubicSpline, fs: int, noise: float, rng: np.random.Generator
) -> tuple[Array, Recording]:
    """The beat is 1 mV from lowest to highest, and `noise` is in mV."""
    times = np.cumsum(rng.normal(rng.uniform(0.8, 1), RMSSD_S / np.sqrt(2), 2 * SECONDS))
    times, t = times[times < SECONDS - 1], np.arange(SECONDS * fs) / fs
    samples = rng.normal(0, noise, len(t)) + 0.1 * np.sin(2 * np.pi * 0.25 * t)
    for time in times:
        near = slice(int((time - BEFORE_S) * fs), int((time + AFTER_S) * fs))
        samples[near] += np.nan_to_num(beat(t[near] - time)) * (1 + 0.1 * np.sin(1.6 * time))
    return times, Recording(samples, fs)


def jitter_ms(found: Array, true: Array) -> float:
    matches = nearest(true, found, 0.1)
    return float(1000 * np.std((found[matches] - true)[matches >= 0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    arguments = parser.parse_args()
    headers = sorted((arguments.data / "ludb").rglob("*.hea"))
    held_out = [header for header in headers if split_of("ludb", header.stem) == "test"]
    beats = [mean_beat(header) for header in held_out]
    print("| Rate, Hz | Noise, µV | Times | Median patient, ms | 95th centile, ms |")
    print("|---|---|---|---|---|")
    for fs, noise_uv in SETTINGS:
        rng, rows = np.random.default_rng(0), []
        for beat in beats:
            true, recording = replayed(beat, fs, noise_uv / 1000, rng)
            found = run_models(recording, MODELS)
            both = found.detections["time"], found.reading.times
            rows.append([jitter_ms(times, true) for times in both])
        for name, values in zip(("detected", "aligned"), np.transpose(rows), strict=True):
            median, worst = np.percentile(values, [50, 95])
            print(f"| {fs} | {noise_uv} | {name} | {median:.2f} | {worst:.2f} |")


if __name__ == "__main__":
    main()
