"""The named data sets: what they are, and where their files come from."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

import platformdirs

from keml_tf.common import files
from keml_tf.common.progress import log
from keml_tf.data import wordnet
from keml_tf.errors import UserError

_LRC = (
    "https://raw.githubusercontent.com/sid-unizar/LRC/"
    "d22276ad467a853d6b3a5a4e7683e5c0c8028eb3/datasets"
)
_SEMEVAL = (
    "https://raw.githubusercontent.com/sahitya0000/Relation-Classification/"
    "8eebbf2727013aaaa5ecd18b1f4732bd848e1e1c/corpus"
)
_COGALEX6 = (
    "https://raw.githubusercontent.com/Text2TCS/CogALex-2.0/"
    "855ac9ca5917965b62e18f5ab238a924b4f7ca99/CogALex%201.0"
)
_COGALEX6_PREFIXES = {"train": "train", "val": "validgold", "test": "gold"}
# The directory of the bundled data set, by `DataSettings.reader_version`.
_BUNDLED_DIRECTORIES = {1: wordnet.DIRECTORY, 2: wordnet.DIRECTORY / "dataset_v2"}


@dataclasses.dataclass(frozen=True)
class Download:
    """A file's address and its expected checksum."""

    url: str
    sha256: str


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """A named data set.

    Attributes:
        downloads: The file of each split; empty for the bundled data set.
        relations: The WordNet relation of each label that has one.
        metric: The official metric.
        val_fraction: The fraction of the training file to hold out if there is no validation file.
        language: The ISO 639-1 code of the test set's language.
        directory: The subdirectory of the data directory, if it is not the benchmark's name.
        training_benchmarks: For a test set alone, the benchmarks to train and validate on.
    """

    downloads: Mapping[str, Download]
    relations: Mapping[str, str]
    metric: str = "weighted"
    val_fraction: float = 0.1
    language: str = "en"
    directory: str = ""
    training_benchmarks: tuple[str, ...] = ()


def _build_lrc_downloads(directory: str, **checksums: str) -> dict[str, Download]:
    return {
        split: Download(f"{_LRC}/{directory}/{split}.tsv", checksum)
        for split, checksum in checksums.items()
    }


def _build_cogalex6(
    language: str, language_name: str, training_benchmarks: tuple[str, ...] = (), **checksums: str
) -> Benchmark:
    downloads = {
        split: Download(f"{_COGALEX6}/{_COGALEX6_PREFIXES[split]}_{language_name}_data.txt", sha256)
        for split, sha256 in checksums.items()
    }
    return Benchmark(
        downloads,
        {"HYP": "hypernym", "SYN": "synonym", "ANT": "antonym"},
        metric="cogalex",
        language=language,
        directory="cogalex6",
        training_benchmarks=training_benchmarks,
    )


BENCHMARKS = {
    "wordnet": Benchmark(
        {},
        {relation: relation for relation in wordnet.RELATIONS},
    ),
    "khn": Benchmark(
        _build_lrc_downloads(
            "K_H+N",
            train="b46aa5907400541b023227c51e82c135113e466da6fe853b5a71c3844ed2f01b",
            val="9407a475ef312487493d88b0d2b53f60d7335cc5baa0f183e09c8909761f418b",
            test="81dde29d83cd46dc96881200786b89555ee87e57122dc5aef11435a9f6420eb7",
        ),
        {"hypo": "hypernym", "mero": "has_part", "sibl": "co_hyponym"},
    ),
    "bless": Benchmark(
        _build_lrc_downloads(
            "BLESS",
            train="b263f0e9e149d46e9041c58d05450888b310ae53c74d8b7c7ae6560d976c63b5",
            val="0dc10e33b07b68df6f6417c9b0cf6bc6e0cdb3a8dc2eb0f6c8e33063a8ca87e7",
            test="d0aa1bc1a5f011bd33d8602427365c77d8654fc3cf7c83ca7bf5d9f6b61a0c11",
        ),
        {"hyper": "hypernym", "mero": "has_part", "coord": "co_hyponym"},
    ),
    "root09": Benchmark(
        _build_lrc_downloads(
            "ROOT09",
            train="a6ef6425da3ae382c4e627effe90209af4dff73d51e959831d4e1d0f974ddf75",
            val="859c24559045d5519336410fccc90534fa78d8566126fecc970cc64569c8a485",
            test="ac90719e645eb180415ecca22ca0c772d076f738bfef47971345ea914c6238c5",
        ),
        {"HYPER": "hypernym", "COORD": "co_hyponym"},
    ),
    "evalution": Benchmark(
        _build_lrc_downloads(
            "EVALution",
            train="c0c0b543d4c04e6ff2b008281c0fd4d31a8b274d92edf1c9dcf67c54a9278680",
            val="b589816890ea53f3066c9298012aeb88441f53099335d5ee7e8607975a8fbb7e",
            test="e18e71b687a389ad7efcc1a0750e1fbf6c175a5a4f1497f6429ed7a33289e683",
        ),
        {
            "IsA": "hypernym",
            "HasA": "has_part",
            "PartOf": "part_of",
            "MadeOf": "made_of",
            "Synonym": "synonym",
            "Antonym": "antonym",
        },
    ),
    "cogalex": Benchmark(
        _build_lrc_downloads(
            "CogALexV",
            train="b7903c17c3c5821e097e0f550f7341a10374bfc1ee79ed6cb9ad32192a6079bb",
            test="89320006502b77f38e420dd8c81181aac3b58c23ca079e82045ffccab10cb2db",
        ),
        {"HYPER": "hypernym", "PART_OF": "part_of", "SYN": "synonym", "ANT": "antonym"},
        metric="cogalex",
        val_fraction=0.2,
    ),
    "cogalex6-en": _build_cogalex6(
        "en",
        "english",
        train="572a9734156863526cd0a129c7097aad5a3a526017de7551192d9809842c506b",
        val="931440441d0e599b21d996414961abcea2d6d665b50d177668dcb91585691371",
        test="2471417b66fbc34d14438e96182f00079878f4ab3f03fa3b657dd2f9cbcdff09",
    ),
    "cogalex6-de": _build_cogalex6(
        "de",
        "german",
        train="c512f05cb8e0faf4e84d5e5d31c9652429250d752480a85b9aaad02226232338",
        val="e79310970e02c1ad0422d0f344f532505f285649a216dbffaeca970973994848",
        test="07909af46a22fa68b74785b2d75ec0883b83e40b950c9f2ab336a3c1f662adbb",
    ),
    "cogalex6-zh": _build_cogalex6(
        "zh",
        "chinese",
        train="743cd2f26ede66f57224c73d33aceef5a63a43f6a4c359f8ff46c3110920a0e1",
        val="7e3ba472d2650b62be9e799bc97f26ae5ecdba33c1ce2a57a8c7d757c3f8b3cd",
        test="7af880cd4b780f0661bc977cb680515dd418cbee133f8019ce29644a7632a605",
    ),
    "cogalex6-it": _build_cogalex6(
        "it",
        "italian",
        training_benchmarks=("cogalex6-en", "cogalex6-de", "cogalex6-zh"),
        test="70ed80104af8d63d2122145b6a5b77d1183b6f8589dc289fdd8780b95794f57e",
    ),
    "semeval": Benchmark(
        {
            "train": Download(
                f"{_SEMEVAL}/SemEval2010_task8_training/TRAIN_FILE.TXT",
                "c22fee88957d245a4b1650c6743eb8c594dcdeffc6a2aa1fa6cced059eebf0e3",
            ),
            "test": Download(
                f"{_SEMEVAL}/SemEval2010_task8_testing_keys/TEST_FILE_FULL.TXT",
                "9ec7a35d5582b4da0fb72aa55a6121bc414ade573459e1dcf68bf189f8c18ae8",
            ),
        },
        {},
        metric="semeval",
    ),
}


def fetch_benchmark(
    name: str, data_dir: str | os.PathLike[str] | None, reader_version: int = 2
) -> dict[str, Path]:
    """Downloads a benchmark's missing files, and verifies all of them.

    Args:
        name: A key of `BENCHMARKS`.
        data_dir: The root of the benchmarks; defaults to KEML_DATA_DIR, then the user's cache.
        reader_version: Selects the version of the bundled data set.

    Returns:
        The path of each split that the benchmark has a file for.

    Raises:
        UserError: A download failed, or a file has the wrong checksum.
    """
    benchmark = BENCHMARKS[name]
    if not benchmark.downloads:
        directory = _BUNDLED_DIRECTORIES[reader_version]
        return {split: directory / f"{split}.tsv" for split in ("train", "val", "test")}
    root = data_dir or os.environ.get("KEML_DATA_DIR") or platformdirs.user_cache_dir("keml_tf")
    directory = Path(root).expanduser() / (benchmark.directory or name)
    return {
        split: _fetch_file(download, directory) for split, download in benchmark.downloads.items()
    }


def _fetch_file(download: Download, directory: Path) -> Path:
    path = directory / download.url.rpartition("/")[2]
    if not path.exists():
        import pooch  # slow to import, and seldom needed

        log.info("Downloading %s", download.url)
        pooch.get_logger().setLevel("WARNING")
        try:
            pooch.retrieve(download.url, f"sha256:{download.sha256}", path.name, directory)
        except (OSError, ValueError) as error:
            cause = "wrong checksum" if isinstance(error, ValueError) else type(error).__name__
            raise UserError(
                f"{path} is missing, and downloading {download.url} failed ({cause}). "
                "Try again, or put the file there, or name its location with --data_dir."
            ) from error
    # Checked here, because pooch would overwrite a file that someone has edited.
    elif files.compute_checksum(path) != download.sha256:
        raise UserError(
            f"{path} differs from the published benchmark. Delete it to download it again, "
            f"or train on it as your own data with --dataset={directory}."
        )
    return path
