"""BIOPAC AcqKnowledge files, through bioread."""

from pathlib import Path

from heartread.errors import InputError, check_extra
from heartread.formats.channels import Channel, Hints, check_size, select_ecg
from heartread.recording import Recording


def read_biopac(path: Path, hints: Hints) -> Recording:
    check_extra("formats", "bioread")
    import bioread

    check_size(path)
    header = bioread.read_headers(str(path))
    if header is None or not header.channels:
        raise InputError("this is not an AcqKnowledge file, or it is damaged. Save it again.")
    chosen = select_ecg([Channel(c.name, c.units) for c in header.channels], hints)
    chosen, fs = chosen.fastest([channel.samples_per_second for channel in header.channels])
    content = bioread.read_file(str(path), channel_indexes=chosen.indices)
    signals = [channel.data for channel in content.channels]
    if any(signals[index] is None for index in chosen.indices):
        raise InputError("the file is truncated or damaged. Copy it again.")
    recording = chosen.recording_of(signals, hints.rate(fs))
    recording.start = header.earliest_marker_created_at  # in UTC: the file has no local time
    return recording
