"""OpenSignals text files, from BITalino and biosignalsplux: a JSON header above raw counts."""

import json
from dataclasses import replace
from datetime import datetime

from heartread.formats.channels import Channel
from heartread.formats.table_layout import Layout

SIGNATURE = "# OpenSignals Text File Format"
_SPAN_MV = {"bitalino": 3300 / 1100, "biosignalsplux": 3000 / 1019}  # supply over sensor gain


def described(layout: Layout, lines: list[str]) -> Layout:
    """`layout` with the columns, rate and start that the header gives."""
    devices = sorted(json.loads(lines[1].lstrip("# ")).values(), key=lambda d: d.get("position", 0))
    columns = []
    for device in devices:
        sensors = dict(zip(device["label"], device["sensor"], strict=True))
        is_converted = device.get("convertedValues") or "Converted" in lines[0]
        # Some versions list the bits of every column, and others only those of the sensors.
        bits = dict(zip(reversed(device["column"]), reversed(device["resolution"]), strict=False))
        span = next((mv for name, mv in _SPAN_MV.items() if name in device["device"]), None)
        for name in device["column"]:
            sensor = sensors.get(name)
            is_ecg = bool(sensor and sensor.startswith("ECG"))
            if is_ecg and is_converted:
                columns.append(Channel("ECG", "mV"))
            elif is_ecg and span:
                columns.append(Channel("ECG", "mV", span / 2 ** bits[name], -span / 2))
            else:
                columns.append(
                    Channel(sensor, "" if is_converted else "adu")
                    if sensor
                    else Channel(name, "digital")
                )
    first = devices[0]
    start = datetime.strptime(f"{first['date']} {first['time'].split('.')[0]}", "%Y-%m-%d %H:%M:%S")
    columns += layout.columns[len(columns) :]
    return replace(layout, columns=columns, fs=float(first["sampling rate"]), start=start)
