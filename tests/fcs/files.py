"""Builds FCS files byte by byte, with whatever oddity a test needs."""

import numpy as np

STAINS = (("FSC-A", ""), ("SSC-A", ""), ("FL1-A", "CD5-FITC"), ("FL2-A", "CD19-PE"))


def some_events(rows=200, columns=4, seed=0):
    return np.random.default_rng(seed).integers(1, 1024, (rows, columns)).astype("<f4")


def dataset(events=None, channels=STAINS, keywords=None, *, version="3.1", data=None, header=None):
    """A keyword set to None is left out. `$NEXTDATA: True` points to just after the dataset."""
    events = some_events(columns=len(channels)) if events is None else events
    data = events.tobytes() if data is None else data
    pairs = {
        "$BYTEORD": "4,3,2,1" if events.dtype.byteorder == ">" else "1,2,3,4",
        "$DATATYPE": {"f4": "F", "f8": "D"}.get(events.dtype.str[1:], "I"),
        "$MODE": "L",
        "$PAR": len(channels),
        "$TOT": len(events),
        "$NEXTDATA": 0,
    }
    for n, (name, label) in enumerate(channels, start=1):
        pairs |= {f"$P{n}N": name, f"$P{n}S": label, f"$P{n}R": 1024, f"$P{n}E": "0,0"}
        pairs[f"$P{n}B"] = 8 * events.itemsize
    start = 4096
    end = start + len(data) - 1
    pairs |= {"$BEGINDATA": start, "$ENDDATA": end, **(keywords or {})}
    if pairs["$NEXTDATA"] is True:
        pairs["$NEXTDATA"] = end + 1
    text = "/" + "".join(
        f"{key}/{str(value).replace('/', '//')}/"
        for key, value in pairs.items()
        if value is not None
    )
    offsets = (58, 57 + len(text.encode()), *(header or (start, end)), 0, 0)
    head = f"FCS{version}    " + "".join(f"{offset:8}" for offset in offsets) + text
    return head.encode().ljust(start) + data


def lmd(raw, first=None, second=None):
    """Stains and percentages in the first dataset; raw values, in another order, in the second."""
    labelled = (("FS INT LIN", ""), ("FL2 INT LOG", "CD19-PE"), ("FL1 INT LOG", "CD5-FITC"))
    bare = (("FS-A", ""), ("FL1-A", ""), ("FL2-A", ""), ("FL1-H", ""))
    words = raw.astype("<u4") | np.uint32(0xABC00000)
    ranges = {f"$P{n}R": 2**20 for n in range(1, 5)}
    checksum = {"@CHECKSUM": int(words.sum(dtype=np.uint32))}
    return dataset(
        some_events(len(raw), 3).astype("<u2"),
        labelled,
        {"$NEXTDATA": True, **(first or {})},
        version="2.0",
    ) + dataset(words, bare, ranges | checksum | (second or {}), version="3.0")
