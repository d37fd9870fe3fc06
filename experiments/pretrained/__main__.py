"""Rebuilds the bundled weights: python -m experiments.pretrained [--names base small lkb-bert]"""

import argparse
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from keml_tf import config
from keml_tf.common import process, tensorflow_import
from keml_tf.runs import pretrained


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", nargs="+", choices=config.PRETRAINED, default=config.PRETRAINED)
    parser.add_argument("--examples", type=int, help="to train on, instead of the recipe's count")
    parser.add_argument("--runs", type=Path, default=Path("checkpoints/pretrained"))
    parser.add_argument("--output", type=Path, default=pretrained.DIRECTORY)
    options = parser.parse_args(arguments)
    process.configure_process()
    tensorflow_import.import_tensorflow()
    from experiments.pretrained import building

    with process.log_to_stderr():
        for name in options.names:
            recipe = building.RECIPES[name]
            if options.examples:
                recipe = dataclasses.replace(recipe, example_count=options.examples)
            building.build_weights(name, recipe, options.runs, options.output)


if __name__ == "__main__":
    main()
