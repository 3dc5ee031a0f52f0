"""Average precision for each Parquet file in FOLDER/tabular, FOLDER/ordered and FOLDER/keyed.

python -m benchmarks.detection FOLDER [--peers FILE.json] [--tables peers models labels]

The peers take far longer than streamocc, so --peers keeps their figures from run to run.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

from benchmarks.detection.peers import PEERS, run_peer
from benchmarks.detection.protocol import Stream, run_streamocc
from streamocc.arrays import one_thread

GROUPS = "tabular", "ordered", "keyed"
DELAY = 1000


def beside_peers(stream, known):
    for name in PEERS:
        if name not in known:
            known[name] = round(stream.average_precision(run_peer(name, stream)), 3)
    scores, flagged = run_streamocc(stream)
    own = {"streamocc": stream.average_precision(scores), "best peer": max(known.values())}
    return own | known | {"streamocc's false-alarm rate": stream.false_alarm_rate(flagged)}


def each_model(stream, _):
    variants = {f"{name} alone": [f"models={name}"] for name in ("ocsvm", "svdd", "deep_svdd")}
    variants["without time"] = ["detector.recent_past=false", "detector.cycle=none"]
    return {
        name: stream.average_precision(run_streamocc(stream, overrides)[0])
        for name, overrides in variants.items()
    }


def with_labels(stream, _):
    figures = {}
    for name, delay, reviewed_only in [
        ("no labels", None, False),
        ("all labels", DELAY, False),
        ("flags and 2%", DELAY, True),
    ]:
        scores, flagged = run_streamocc(stream, delay=delay, reviewed_only=reviewed_only)
        figures[f"AP, {name}"] = stream.average_precision(scores)
        figures[f"F1, {name}"] = stream.f1(flagged)
    return dict(sorted(figures.items(), key=lambda item: item[0][:2]))


TABLES = {"peers": beside_peers, "models": each_model, "labels": with_labels}


def markdown(figures):
    names = [name.replace("|", "\\|") for name in figures.columns]
    lines = [["stream", *names], ["---"] * (1 + len(names))]
    lines += [[name, *(f"{value:.3f}" for value in row)] for name, row in figures.iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", type=Path, metavar="FILE.json")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    kept = options.peers and options.peers.exists()
    known = json.loads(options.peers.read_text()) if kept else {}
    before = json.dumps(known, indent=1)
    for table in options.tables:
        rows = {}
        for group in GROUPS:
            own = {}
            for path in sorted((options.folder / group).glob("*.parquet")):
                peers = known.setdefault(group, {})
                stream = Stream.read(path)
                peers = {name: each[path.stem] for name, each in peers.items() if path.stem in each}
                own[path.stem] = TABLES[table](stream, peers)
                for name, figure in peers.items():
                    known[group].setdefault(name, {})[path.stem] = figure
            if own:
                rows |= own | {f"**{group}, mean**": pd.DataFrame(own).mean(axis=1).to_dict()}
        if not rows:
            parser.error(f"no Parquet files in {options.folder}/{{{','.join(GROUPS)}}}")
        print(markdown(pd.DataFrame(rows).T), end="\n\n", flush=True)
    if options.peers and (after := json.dumps(known, indent=1)) != before:
        options.peers.write_text(after)


if __name__ == "__main__":
    with one_thread():
        main()
