"""Files of any length, made by repeating the same samples."""

import edfio
import numpy as np
import pandas as pd

FS, GAIN = 360, 200


def _pieces(samples, length):
    return (samples[: length - start] for start in range(0, length, len(samples)))


def write_wfdb(path, samples, length):
    with path.with_suffix(".dat").open("wb") as file:
        for piece in _pieces(np.round(samples * GAIN).astype("<i2"), length):
            piece.tofile(file)
    numbers = range(1, samples.shape[1] + 1)
    signals = "".join(f"ecg.dat 16 {GAIN} 16 0 0 0 0 ECG{lead}\n" for lead in numbers)
    path.write_text(f"ecg {len(numbers)} {FS} {length}\n{signals}")


def write_edf(path, samples, length):
    counts = np.round(samples * GAIN).astype(np.int16)
    scale = {"physical_range": (-100, 100), "digital_range": (-100 * GAIN, 100 * GAIN)}
    signals = [
        edfio.EdfSignal.from_digital(
            np.resize(lead, length), FS, label="ECG", physical_dimension="mV", **scale
        )
        for lead in counts.T
    ]
    edfio.Edf(signals).write(path)


def write_csv(path, samples, length):
    texts = {}
    with path.open("w") as file:
        file.write(f"fs: {FS}\nECG1 (mV),ECG2 (mV)\n")
        for piece in _pieces(samples[: 3600 * FS], length):
            if len(piece) not in texts:
                texts[len(piece)] = pd.DataFrame(piece).to_csv(index=False, header=False)
            file.write(texts[len(piece)])


WRITERS = {"hea": write_wfdb, "edf": write_edf, "csv": write_csv}
