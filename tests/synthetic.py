"""ECGs made of Gaussian waves, with known beats, and the files that hold them."""

from dataclasses import dataclass

import edfio
import numpy as np
import wfdb

# Each wave: time from the R peak and width in seconds, and height in mV in two leads.
_P = (-0.16, 0.024, 0.14, 0.07)
_NARROW = [
    (-0.028, 0.008, -0.1, 0.02),
    (0.0, 0.011, 1.2, 0.35),
    (0.028, 0.011, -0.28, -0.9),
    (0.25, 0.05, 0.3, 0.2),
]
_WAVES = {
    "N": [_P, *_NARROW],
    "A": [(-0.13, 0.022, -0.1, 0.09), *_NARROW],
    "V": [(0.0, 0.032, -1.5, 1.3), (0.06, 0.03, -0.5, 0.2), (0.27, 0.065, 0.6, -0.5)],
    "no P": _NARROW,
    "P only": [_P],
}


@dataclass
class Ecg:
    samples: np.ndarray
    fs: float
    times: np.ndarray
    symbols: list[str]

    def span(self, start_s, end_s):
        return slice(round(start_s * self.fs), round(end_s * self.fs))


def render(times, shapes, seconds, fs, seed=0):
    t = np.arange(round(seconds * fs)) / fs
    samples = np.random.default_rng(seed).normal(0, 0.01, (len(t), 2))
    samples += 0.08 * np.sin(2 * np.pi * 0.23 * t)[:, None]
    for time, shape in zip(times, shapes, strict=True):
        near = slice(max(int((time - 0.4) * fs), 0), int((time + 0.6) * fs))
        for delay, width, *heights in _WAVES[shape]:
            samples[near] += np.exp(-0.5 * ((t[near, None] - time - delay) / width) ** 2) * heights
    return samples


def make_ecg(seconds=60, fs=250, pattern="N", bpm=72, seed=0):
    """Sinus rhythm that repeats `pattern`, in which A and V beats come early."""
    rng = np.random.default_rng(seed)
    times, symbols = [0.6], ["N"]
    while True:
        symbol = pattern[len(times) % len(pattern)]
        share = {"A": 0.65, "V": 0.62}.get(symbol) or {"A": 1.15, "V": 1.38}.get(symbols[-1], 1)
        time = times[-1] + 60 / bpm * share * (1 + 0.015 * rng.normal())
        if time > seconds - 0.5:
            return Ecg(render(times, symbols, seconds, fs, seed), fs, np.array(times), symbols)
        times.append(time)
        symbols.append(symbol)


def make_af(seconds=120, fs=250, seed=0):
    intervals = 0.33 + np.random.default_rng(seed).gamma(4, 0.085, 4 * seconds)
    times = np.cumsum(intervals)
    times = times[times < seconds - 0.5]
    samples = render(times, ["no P"] * len(times), seconds, fs, seed)
    t = np.arange(len(samples)) / fs
    samples += 0.04 * np.sin(2 * np.pi * 6.3 * t + 3 * np.sin(1.7 * t))[:, None]
    return Ecg(samples, fs, times, ["N"] * len(times))


def write_wfdb(folder, name, ecg, names=("II", "V1"), units=("mV", "mV"), **header):
    folder.mkdir(parents=True, exist_ok=True)
    n_leads = len(names)
    wfdb.wrsamp(
        name,
        ecg.fs,
        list(units),
        list(names),
        ecg.samples,
        fmt=["16"] * n_leads,
        adc_gain=[1000] * n_leads,
        baseline=[0] * n_leads,
        write_dir=str(folder),
        **header,
    )
    write_annotations(folder / f"{name}.atr", ecg.times, ecg.symbols, ecg.fs)
    return folder / f"{name}.hea"


def annotations(times, symbols, fs, notes=None):
    samples = np.round(np.asarray(times) * fs).astype(int)
    return wfdb.Annotation("record", "atr", samples, list(symbols), aux_note=notes, fs=fs)


def write_annotations(path, times, symbols, fs, notes=None):
    wfdb.write_annotations(path, annotations(times, symbols, fs, notes))


def write_edf(path, channels, **header):
    """`channels` maps each label to its samples, rate and units."""
    signals = [
        edfio.EdfSignal(samples, fs, label=label, physical_dimension=units)
        for label, (samples, fs, units) in channels.items()
    ]
    edfio.Edf(signals, **header).write(path)
    return path
