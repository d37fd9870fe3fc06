"""Retrains the papers' tables, and prints your figures beside ours and the papers'.

Everything is written under --runs. The same command resumes, and commands with different --seeds
or --datasets can run side by side.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from experiments import markup, record
from experiments.paper import comparison, figures, tables, trials
from experiments.paper.trials import Trial
from experiments.stored_results import StoredResults
from keml_tf.common import files, process, tensorflow_import
from keml_tf.errors import UserError
from keml_tf.pipeline import time_estimate

STORED_RESULTS = record.RESULTS / "paper"
PAGE = Path(__file__).parents[2] / "docs/results.md"


def render_results(results_directory: Path) -> None:
    """Writes every table and figure from the predictions in `results_directory`."""
    results = StoredResults(results_directory)
    built_tables = {name: build(results) for name, build in tables.TABLES.items()}
    for name, rows in built_tables.items():
        for suffix, format_table in markup.FORMATS.items():
            path = results_directory / "tables" / f"{name}.{suffix}"
            files.write_text(path, format_table(rows) + "\n")
    figures.draw_figures(results, results_directory / "figures")
    if results_directory == STORED_RESULTS:
        files.write_text(PAGE, markup.replace_tables(PAGE.read_text("utf-8"), built_tables))
    print(f"The tables and figures are in {results_directory}.")


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m experiments.paper", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables.TABLES, help="default: all")
    parser.add_argument("--datasets", nargs="+", choices=trials.DATASETS, default=trials.DATASETS)
    parser.add_argument("--seeds", nargs="+", type=int, choices=trials.SEEDS, default=trials.SEEDS)
    parser.add_argument("--systems", nargs="+", help="only these, as the result files name them")
    parser.add_argument(
        "--runs",
        type=Path,
        default=Path("checkpoints/paper"),
        help="the directory for runs and results (default: %(default)s)",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--estimate", action="store_true", help="only print the estimated time")
    mode.add_argument(
        "--render",
        action="store_true",
        help="train nothing; rebuild docs/results.md from the predictions in the repository",
    )
    mode.add_argument(
        "--update",
        action="store_true",
        help="for maintainers: train the repository's missing or outdated results, and render",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="check the set-up with short schedules on a tiny BERT, under RUNS/quick",
    )
    return parser


def _select_trials(all_trials: list[Trial], options: argparse.Namespace) -> list[Trial]:
    known_systems = {trial.system for trial in all_trials}
    systems = set(options.systems or known_systems)
    if unknown_systems := systems - known_systems:
        raise UserError(
            f"--systems: {min(unknown_systems)} is unknown. "
            f"Choose from {', '.join(sorted(known_systems))}."
        )
    return [
        trial
        for trial in all_trials
        if trial.dataset in options.datasets
        and trial.seed in options.seeds
        and trial.system in systems
        and trial.tables.intersection(options.tables or tables.TABLES)
    ]


def _print_tables(results_directory: Path, options: argparse.Namespace) -> None:
    """Prints the F1 comparisons, and any other table that --tables names."""
    results, our_results = StoredResults(results_directory), StoredResults(STORED_RESULTS)
    entries = comparison.list_entries()
    for name in options.tables or entries:
        if name in entries:
            selected = [entry for entry in entries[name] if entry.dataset in options.datasets]
            rows = comparison.build_comparison(selected, results, our_results)
        else:
            rows = tables.TABLES[name](results)
        if len(rows) > 1:
            print(f"\n{name}\n\n{markup.format_markdown(rows)}")


def _run_command(options: argparse.Namespace) -> None:
    runs_directory = options.runs / "quick" if options.quick else options.runs
    results_directory = runs_directory / "results"
    if (options.render or options.update) and not options.quick:
        results_directory = STORED_RESULTS
    if options.render:
        print("Rendering stored predictions only; nothing is trained. To retrain, omit --render.")
        render_results(results_directory)
        return

    process.configure_process()
    tensorflow_import.import_tensorflow()
    from experiments.paper.training import TrialRunner

    all_trials = trials.list_trials(options.quick)
    runner = TrialRunner(all_trials, runs_directory, results_directory)
    selected_trials = _select_trials(all_trials, options)
    pending_trials = runner.list_pending_trials(selected_trials)
    print(f"{len(pending_trials)} of {len(selected_trials)} trials to train in {runs_directory}.")
    if pending_trials:
        duration = time_estimate.format_duration(runner.estimate_seconds(pending_trials))
        print(f"Estimated total time: {duration}", flush=True)
    if options.estimate:
        return
    with process.log_to_stderr():
        for trial in pending_trials:
            runner.run_trial(trial)
    render_results(results_directory)
    if results_directory != STORED_RESULTS:
        _print_tables(results_directory, options)


def main(arguments: Sequence[str] | None = None) -> None:
    """Runs the command line."""
    options = _build_parser().parse_args(arguments)
    try:
        _run_command(options)
    except UserError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    main()
