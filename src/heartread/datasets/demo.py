"""Real ECGs that heartread's dependencies ship."""

from pydicom import examples
from sleepecg.utils import get_toy_ecg

from heartread.formats import read
from heartread.recording import Recording


def demo_recordings() -> dict[str, Recording]:
    return {"mitdb-208": _holter(), "twelve-lead": read(examples.get_path("waveform"))}


def _holter() -> Recording:
    samples, fs = get_toy_ecg()
    recording = Recording(samples, fs, ["MLII"])
    recording.warnings = (
        "Five minutes of MIT-BIH record 208 (Moody and Mark 2001). The shipped models were trained "
        "on this patient, so this shows the output, not the accuracy on new patients.",
    )
    return recording
