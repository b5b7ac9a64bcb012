"""Prints a table of figures against their targets, and exits with 1 if one is missed."""

from __future__ import annotations

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import explain, json_load, side_by_side

PENDING = 1000


class Figure(NamedTuple):
    what: str
    ours: float
    yardstick: float
    unit: str
    most: float


def generate(path: Path, nodes: int) -> Path:
    with path.open("wb") as file:
        subprocess.run([sys.executable, "-m", "benchmarks.make_cluster", str(nodes)], stdout=file, check=True)
    answer = subprocess.run(explain(path), capture_output=True, check=False)
    if len(json.loads(answer.stdout)["pods"]) != PENDING:
        sys.exit("Not every pending pod was explained, so there is nothing worth timing.")
    return path


def as_yaml(source: Path) -> Path:
    """In a process of its own: a child's peak memory starts from its parent's."""
    script = "import json, sys, yaml; yaml.dump(json.load(open(sys.argv[1])), open(sys.argv[2], 'w'), yaml.CSafeDumper)"
    subprocess.run([sys.executable, "-c", script, source, source.with_suffix(".yaml")], check=True)
    return source.with_suffix(".yaml")


def figures(folder: Path, nodes: int, runs: int) -> Iterator[Figure]:
    cluster = generate(folder / "cluster.json", nodes)
    ours, plain, yaml = side_by_side([explain(cluster), json_load(cluster), explain(as_yaml(cluster))], runs)
    yield Figure("`explain -o json` against `json.load`", ours.seconds, plain.seconds, "s", 3)
    yield Figure("The same from YAML, against JSON: time", yaml.seconds, ours.seconds, "s", 10)
    yield Figure("The same from YAML, against JSON: peak memory", yaml.megabytes, ours.megabytes, "MB", 2)
    timed = subprocess.run([sys.executable, "-m", "benchmarks.fixes", cluster], capture_output=True, check=True)
    reading, typical, slowest = json.loads(timed.stdout)
    yield Figure("Fixes for one pod, against reading the cluster: median", typical, reading, "s", 1)
    yield Figure("The same for the slowest pod", slowest, reading, "s", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print(f"{args.nodes} nodes, {PENDING} pending pods, median of {args.runs} runs\n")
    print("| What | Unpend | Yardstick | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    missed = False
    # An installed package has its bytecode, even where Python is told not to write any.
    for package in ("scheduling", "webapp"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for what, ours, yardstick, unit, most in figures(Path(folder), args.nodes, args.runs):
            ratio = ours / yardstick
            missed |= ratio > most
            target = f"at most {most:g}" + (", MISSED" if ratio > most else "")
            print(f"| {what} | {ours:.3g} {unit} | {yardstick:.3g} {unit} | {ratio:.2f} | {target} |", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
