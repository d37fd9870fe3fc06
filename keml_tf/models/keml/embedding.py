"""KEML's `embed` stage: each example's concept vectors, and the relation prototypes."""

from pathlib import Path

import numpy as np
import pandas as pd

from keml_tf.common import cluster, files
from keml_tf.common.progress import create_progress_bar
from keml_tf.config import KemlSettings
from keml_tf.data import knowledge_base
from keml_tf.models.interfaces import StageOutput
from keml_tf.models.keml import classifier, relation_learner
from keml_tf.runs.job import Job
from keml_tf.runs.manifest import Run

PAIRS_PER_CHECKPOINT = 2048
_VECTORS = "embed/vectors.safetensors"


def embed_examples(job: Job[KemlSettings]) -> StageOutput:
    """Encodes all splits and the related triples, resuming after the last stored chunk."""
    dataset = job.dataset
    triples = knowledge_base.read_knowledge_base(job.run.directory)
    tables = dataset.splits | {"kb": triples[triples.label != dataset.none_label]}
    chunk_paths = _encode_chunks(job, pd.concat(tables.values()))

    def write_files() -> None:
        chunks = [files.read_arrays(path) for path in chunk_paths]
        boundaries = np.cumsum([len(table) for table in tables.values()])[:-1]

        def split_by_table(key: str) -> dict[str, np.ndarray]:
            values = np.concatenate([chunk[key] for chunk in chunks])
            return dict(zip(tables, np.split(values, boundaries), strict=True))

        concepts, head_logits = split_by_table("concepts"), split_by_table("relation_logits")
        offsets = [concepts[name][:, 0] - concepts[name][:, 1] for name in ("train", "kb")]
        label_ids = dataset.encode_labels(pd.concat([dataset.train, tables["kb"]]))
        prototypes = relation_learner.compute_prototypes(
            np.concatenate(offsets), label_ids, dataset.relation_ids
        )
        files.write_arrays(job.run.directory / classifier.PROTOTYPES, {"prototypes": prototypes})
        arrays = {split: concepts[split] for split in dataset.splits}
        arrays |= {f"{split}_head_logits": head_logits[split] for split in ("val", "test")}
        files.write_arrays(job.run.directory / _VECTORS, arrays)

    return StageOutput(write_files)


def read_vectors(run: Run[KemlSettings]) -> dict[str, np.ndarray]:
    """Reads each split's concept vectors, and `<split>_head_logits` for `val` and `test`."""
    return files.read_arrays(run.directory / _VECTORS)


def _encode_chunks(job: Job[KemlSettings], pairs: pd.DataFrame) -> list[Path]:
    encoder = classifier.TrainedEncoder(job.run)
    directory = job.run.get_checkpoint_directory("embed")
    paths = {
        start: directory / f"{start}.safetensors"
        for start in range(0, len(pairs), PAIRS_PER_CHECKPOINT)
    }
    missing_starts = [start for start, path in paths.items() if not path.exists()]
    finished_count = min(missing_starts, default=len(pairs))
    with create_progress_bar("embed", len(pairs), "pairs", finished_count) as bar:
        for start in missing_starts:
            output = encoder.encode_pairs(pairs.iloc[start : start + PAIRS_PER_CHECKPOINT])
            if cluster.is_chief():
                arrays = {
                    "concepts": output["concepts"],
                    "relation_logits": output["relation_logits"],
                }
                files.write_arrays(paths[start], arrays)
            bar.update(len(output["concepts"]))
    return list(paths.values())
