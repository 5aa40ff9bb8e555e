"""The time that each feature takes, beside NeuroKit2 and an earlier release.

Usage: python benchmarks/speed.py ROOT [PART...] [--earlier CHECKOUT]

Run it on an idle Linux machine. The default parts, `releases` and `features`, take about five
minutes. `peers` needs benchmarks/requirements.txt, `files` 12 GB of disk, and `ptbxl` ten minutes.
"""

import argparse
import compileall
import itertools
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from long_files import FS, WRITERS, write_csv, write_wfdb

import heartread
from heartread.cli.terminal import print_table
from heartread.datasets.splits import DS2

DAY_S = 86400
N_COLD, N_COHORT, N_ARRAYS, N_LABELLED = 5, 300, 150, 400
THIS = Path(__file__).absolute().parents[1]
HEARTREAD = ("-m", "heartread")
# A fresh, small parent, since a child's peak memory starts from its parent's.
MEASURE = (
    "import resource as r, subprocess as s, sys, time; start = time.perf_counter();"
    "done = s.run(sys.argv[1:], stdout=s.PIPE, stderr=s.PIPE, text=True);"
    "done.returncode and sys.exit(done.stderr); use = r.getrusage(r.RUSAGE_CHILDREN);"
    "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1000);"
    "print(done.stdout)"
)
# Prints the processor's milliseconds for each of the arrays in a file, once all is loaded.
ON_ARRAYS = """
import sys, time, numpy, heartread
arrays, options = numpy.load(sys.argv[1]), dict(fs=int(sys.argv[2]), leads=sys.argv[3].split())
work = lambda arrays: {}
work(arrays[:2]); start = time.process_time(); work(arrays)
print(1000 * (time.process_time() - start) / len(arrays))
"""
LOOP = "[heartread.analyze(heartread.Recording(array, **options)) for array in arrays]"
WITH_WAVES = "import heartread as h, sys; h.analyze(h.read(sys.argv[1])).waves"
_fresh = itertools.count()


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    megabytes: float
    printed: str

    def __str__(self):
        return f"{self.wall_s:.2f} s, {self.megabytes:.0f} MB"


@cache
def installed(checkout):
    """A copy with its bytecode, which an installed package has and a checkout may not."""
    folder = tempfile.TemporaryDirectory()
    shutil.copytree(checkout / "src", folder.name, dirs_exist_ok=True)
    compileall.compile_dir(folder.name, quiet=1)
    return folder


def cold(*arguments, checkout=THIS, **options):
    """Of a new Python process, which imports heartread from the checkout."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": installed(checkout).name}
    output = subprocess.check_output(command, env=environment, text=True, **options)
    figures, _, printed = output.partition("\n")
    return Cost(*map(float, figures.split()), printed)


def command(folder, *arguments, out="", checkout=THIS):
    """With an `--out` that is new."""
    return cold(*HEARTREAD, *arguments, "--out", folder / f"{next(_fresh)}{out}", checkout=checkout)


def seconds(work, *arguments, clock=time.process_time):
    start = clock()
    work(*arguments)
    return clock() - start


@cache
def samples_of(root, names=DS2):
    return np.concatenate([heartread.read(root / "mitdb" / name).read() for name in names])


def twelve_leads(root, name, count):
    pattern = {"ptbxl": "records100/05000/*.hea", "chapman": "**/*.hea"}[name]
    return sorted((root / name).glob(pattern))[:count]


def holter(root, folder, length_s, n_leads=2):
    (path := folder / f"{n_leads}x{length_s}" / "ecg.hea").parent.mkdir(exist_ok=True)
    write_wfdb(path, samples_of(root)[:, :n_leads], length_s * FS)
    return path


def neurokit_s_per_hour(root, names):
    import neurokit2

    leads = [samples_of(root, (name,))[:, 0].copy() for name in names]
    neurokit2.ecg_process(leads[0][: 30 * FS], FS)  # loads its libraries
    cost = sum(seconds(neurokit2.ecg_process, lead, FS) for lead in leads)
    return cost * 3600 * FS / sum(map(len, leads))


def releases(root, folder, earlier):
    """NeuroKit2's day is scaled up from an hour of one lead, which flatters it."""
    checkouts = [earlier, THIS] if earlier else [THIS]

    def row(title, values, unit=""):
        cells = [f"{value:.3g}{unit}" for value in values]
        return title, *[""] * (not earlier), *cells, f"{values[0] / values[-1]:.2f}" * bool(earlier)

    def each(measure):
        return [measure(checkout) for checkout in checkouts]

    yield "", "earlier", "now", "earlier / now"
    header = twelve_leads(root, "ptbxl", 1)[0]
    colds = [
        each(lambda c: command(folder, "analyze", header, checkout=c)) for _ in range(N_COLD + 1)
    ]
    walls = np.median([[cost.wall_s for cost in pair] for pair in colds[1:]], axis=0)
    yield row("One twelve-lead from a cold command", walls, " s")

    peer_s = 24 * neurokit_s_per_hour(root, ("100", "222"))
    yield "neurokit2.ecg_process, CPU for a day of one lead", "", f"{peer_s:.0f} s", ""
    for n_leads in (1, 2):
        day = holter(root, folder, DAY_S, n_leads)
        costs = each(lambda c, day=day: command(folder, "analyze", day, checkout=c))
        yield row(f"A day of {n_leads} lead(s), whole command: CPU", [c.cpu_s for c in costs], " s")
        yield row("  times less than NeuroKit2", [n_leads * peer_s / c.cpu_s for c in costs])
        yield row("  cores at work", [c.cpu_s / c.wall_s for c in costs])
        yield row("  peak memory", [c.megabytes for c in costs], " MB")
        cpu_s = cold("-c", WITH_WAVES, day).cpu_s
        yield "  with every beat's boundaries, from Python: CPU", "", f"{cpu_s:.3g} s", ""
        yield "  that, times less than NeuroKit2", "", f"{n_leads * peer_s / cpu_s:.3g}", ""

    for name in ("ptbxl", "chapman"):
        headers = twelve_leads(root, name, N_COHORT)

        def per_ecg(checkout, headers=headers):
            options = ("--no-html", "--jobs", 1)
            few, many = (
                command(folder, "analyze", *part, *options, checkout=checkout).cpu_s
                for part in (headers[:11], headers)
            )
            return 1000 * (many - few) / (len(headers) - 11)

        yield row(f"A cohort of {name}, --no-html: CPU for each", each(per_ecg), " ms")
        recordings = [heartread.read(header) for header in headers[:N_ARRAYS]]
        np.save(path := folder / "arrays.npy", [recording.read() for recording in recordings])
        given = (path, round(recordings[0].fs), " ".join(recordings[0].leads))
        loops = each(lambda c, given=given: on_arrays(LOOP, given, c))
        yield row("  a loop over analyze, on arrays", loops, " ms")
        for function in ("analyze_many", "embed"):
            cost = on_arrays(f"heartread.{function}(arrays, **options)", given, THIS)
            yield row(f"  {function}, against the earlier loop", [*loops[:-1], cost], " ms")


def on_arrays(work, given, checkout):
    return float(cold("-c", ON_ARRAYS.format(work), *given, checkout=checkout).printed)


def features(root, folder, _):
    """Wall time, with the libraries and models loaded where it is from Python."""
    yield "Small is five minutes of two leads, and large a day", "small", "large"
    paths = [holter(root, folder, length_s) for length_s in (300, DAY_S)]
    heartread.analyze(heartread.read(paths[0])).save(folder / "warm")
    analyses, saved = [], [path.with_name("ecg.json") for path in paths]
    yield timed(
        "analyze", lambda path: analyses.append(heartread.analyze(heartread.read(path))), paths
    )
    steps = {
        "save, without the report": lambda a: a.save(a.recording.files[0].parent, html=False),
        "save, with it": lambda a: a.save(folder / str(next(_fresh))),
        "save, with a PDF too": lambda a: a.save(folder / str(next(_fresh)), pdf=True),
        "pickle": lambda a: pickle.loads(pickle.dumps(a)),
        "plot": lambda a: a.plot(60, 70),
        "show in a notebook": lambda a: a._repr_html_(),
        "waves": lambda a: a.waves,
        "cleaned": lambda a: a.cleaned(),
        "beat_array": lambda a: a.beat_array(),
        "hrv, in windows of five minutes": lambda a: a.hrv(300),
        "hrv, the same every minute": lambda a: a.hrv(300, step_s=60),
        "hrv, with respiration": lambda a: a.hrv(300, respiration=True),
        "hrv, from intervals": lambda a: heartread.hrv(a.beats["rr_ms"], 300),
    }
    yield from (timed(title, step, analyses) for title, step in steps.items())
    yield timed("load", lambda path: heartread.load(path).beats, saved)
    yield (
        "heartread hrv, on results",
        *(cold(*HEARTREAD, "hrv", p, "--window-s", 300) for p in saved),
    )
    yield "heartread analyze --pdf", command(folder, "analyze", paths[0], "--pdf"), ""

    yield "Small is ten seconds of two leads, and large ten minutes", "", ""
    tables = [pd.DataFrame(samples_of(root)[: s * FS], columns=["II", "V1"]) for s in (10, 600)]
    yield timed("Recording of a DataFrame", lambda t: heartread.Recording(t, FS).read(), tables)
    for suffix, write in (("csv.gz", "to_csv"), ("parquet", "to_parquet"), ("xlsx", "to_excel")):
        files = [folder / f"{size}.{suffix}" for size in ("small", "large")]
        for table, file in zip(tables, files, strict=True):
            getattr(table, write)(file, index=False)
        yield timed(f"read .{suffix}", lambda file: heartread.read(file, FS).read(), files)
    pieces = [np.split(table.to_numpy(), len(table) // FS) for table in tables]
    yield timed(
        "Stream, by the second", lambda p: list(map(heartread.Stream(FS, 2).push, p)), pieces
    )

    yield from _on_twelve_leads(root, folder)


def _on_twelve_leads(root, folder):
    yield f"Small is 40 twelve-lead ECGs, and large {N_LABELLED}", "", ""
    recordings = [heartread.read(header) for header in twelve_leads(root, "chapman", N_LABELLED)]
    options = {"fs": recordings[0].fs, "leads": recordings[0].leads}
    flags = ("--fs", options["fs"], "--leads", ",".join(options["leads"]))
    sets = [folder / f"{count}.npy" for count in (40, N_LABELLED)]
    for path in sets:
        some = recordings[: int(path.stem)]
        np.save(path, [recording.read().astype("f4") for recording in some])
        labels = ["AFIB" if at % 3 else "SR" for at in range(len(some))]  # only the time matters
        table = pd.DataFrame({"patient": range(len(some)), "labels": labels})
        table.to_csv(path.with_suffix(".csv"), index_label="record")

    def labelled(path):
        return "--labels", path.with_suffix(".csv"), *flags

    def train(path):
        out, labels = folder / str(next(_fresh)), path.with_suffix(".csv")
        heartread.train("diagnosis", out, records=path, labels=labels, steps=10, **options)

    yield timed("analyze_many", lambda p: heartread.analyze_many(np.load(p), **options), sets)
    yield timed("embed", lambda p: heartread.embed(p, **options), sets)
    yield "heartread embed", *(command(folder, "embed", p, *flags, out=".csv") for p in sets)
    yield timed(
        "evaluate", lambda p: heartread.evaluate(p, labels=p.with_suffix(".csv"), **options), sets
    )
    yield "heartread evaluate", *(command(folder, "evaluate", p, *labelled(p)) for p in sets)
    yield "train, ten steps, with importing PyTorch", "", timed("", train, sets[1:])[1]
    steps = ("train", "diagnosis", "--steps", 10, "--records", sets[0], *labelled(sets[0]))
    yield "heartread train, ten steps", command(folder, *steps), ""
    yield "heartread --help", cold(*HEARTREAD, "--help"), ""
    yield "heartread demo", command(folder, "demo"), ""


def timed(title, work, inputs):
    return title, *(f"{seconds(work, item, clock=time.perf_counter):.3f} s" for item in inputs)


def peers(root, *_):
    import openecg
    from scipy.signal import resample_poly

    names = ("100", "200", "222")
    records = [samples_of(root, (name,)) for name in names]
    leads = [samples[:, 0].copy() for samples in records]

    def ours(samples):
        return heartread.analyze(heartread.Recording(samples, FS)).to_dict()

    yield "CPU seconds", "per hour and lead"
    yield "neurokit2.ecg_process", f"{neurokit_s_per_hour(root, names):.3f}"
    at_500 = [resample_poly(lead, 25, 18) for lead in leads]
    for name, (pipeline, inputs, fs) in {
        "heartread.analyze, one lead": (ours, leads, FS),
        "heartread.analyze, two leads": (ours, records, FS),
        "openecg.report": (lambda x: openecg.report(x, 500), at_500, 500),
    }.items():
        pipeline(inputs[0][: 30 * fs])  # loads libraries and models
        cost = sum(seconds(pipeline, samples) for samples in inputs)
        yield name, f"{cost * 3600 * fs / sum(x.size for x in inputs):.3f}"


def files(root, folder, _):
    yield "Two leads", "command, all outputs"
    lengths_s = {"10 s": 10, "30 min": 1800, "24 h": DAY_S, "10 days": 10 * DAY_S}
    for (suffix, write), title in itertools.product(WRITERS.items(), lengths_s):
        write(path := folder / f"ecg.{suffix}", samples_of(root), lengths_s[title] * FS)
        os.sync()
        yield f"{title}, .{suffix}", command(folder, "analyze", path)
        for file in folder.glob("ecg.*"):
            file.unlink()
    write_csv(folder / "ecg.csv", samples_of(root), 3600 * FS)
    with (folder / "ecg.csv").open() as text:
        yield "heartread stream, an hour of text", cold(*HEARTREAD, "stream", stdin=text)


def ptbxl(root, folder, _):
    arguments = ["analyze", root / "ptbxl" / "records100", "--no-html", "--out", folder]
    yield "Command", "time, and the largest process"
    yield "analyze, all of PTB-XL, --no-html", cold(*HEARTREAD, *arguments)
    yield "the same again, with nothing to do", cold(*HEARTREAD, *arguments)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (releases, features, peers, files, ptbxl)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("parts", nargs="*", default=["releases", "features"])
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    given = parser.parse_intermixed_args()
    warnings.simplefilter("ignore")
    for name in given.parts:
        with tempfile.TemporaryDirectory() as scratch:
            print_table(list(parts[name](given.root, Path(scratch), given.earlier)), numeric=True)
        print(flush=True)
