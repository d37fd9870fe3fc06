"""Times us, PyTorch and ONNX Runtime in turn, and prints the table.

A run of all parts also stores its figures and, in float32, updates docs/speed.md.
"""

import argparse
import importlib.metadata
import shlex
import sys
from pathlib import Path

import platformdirs

from experiments import markup, provenance
from experiments.speed import comparisons, peer_prediction, peer_training, processes, table
from keml_tf.common import files

LIBRARIES = ("tensorflow", "torch", "transformers", "onnxruntime")


def parse_arguments() -> argparse.Namespace:
    """Returns the command's flags."""
    parser = argparse.ArgumentParser(description=__doc__)
    add_flag, parts = parser.add_argument, list(comparisons.PARTS)
    add_flag("--pairs", type=int, default=100_000, help="distinct pairs in the file for `small`")
    add_flag("--base_pairs", type=int, default=10_000, help="the same for `base` and the peers")
    add_flag("--repeats", type=int, default=3, help="measurements of each short workload")
    add_flag("--seconds", type=float, default=1.0, help="the minimum duration of a measurement")
    add_flag("--precision", choices=["float32", "bfloat16"], default="float32")
    add_flag("--parts", nargs="*", choices=parts, default=parts, help="none only exports the peers")
    add_flag("--render", action="store_true", help="only update the page from the stored figures")
    return parser.parse_args()


def prepare_peer_model(versions: str) -> Path:
    """Returns the directory of stock RoBERTa-base, which is exported once for these `versions`."""
    directory = platformdirs.user_cache_path("keml_tf") / "speed" / versions.replace(" ", "")
    if not directory.exists():
        with (
            files.write_atomically(directory) as temporary_path,
            processes.start_worker() as worker,
        ):
            model = peer_training.MODELS["fast"]
            worker.submit(peer_prediction.export_model, model, temporary_path).result()
    return directory


def main() -> None:
    arguments = parse_arguments()
    if arguments.render:
        table.render_page()
        return
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in LIBRARIES)
    run_description = {
        "command": f"`{shlex.join(['python', '-m', 'experiments.speed', *sys.argv[1:]])}`",
        "processor": provenance.describe_processor(),
        "precision": arguments.precision,
        "libraries": versions,
        "commit": provenance.get_commit(),
    }
    options = comparisons.Options(
        arguments.pairs,
        arguments.base_pairs,
        arguments.repeats,
        arguments.seconds,
        arguments.precision,
        prepare_peer_model(versions),
    )
    rows = []
    for part in arguments.parts:
        for row in comparisons.PARTS[part](options):
            rows.append(row)
            print(f"{row.title}: {row.samples}", file=sys.stderr)
    if set(arguments.parts) == set(comparisons.PARTS):
        path = table.RESULTS.with_stem(arguments.precision)
        table.write_results(path, run_description, rows)
        if path == table.RESULTS:
            table.render_page()
    for cells in table.build_tables(run_description, rows).values():
        print(f"{markup.format_markdown(cells)}\n")


if __name__ == "__main__":
    main()
