"""Turns `--taxonomy` into the data set of a training request."""

import dataclasses

from keml_tf.common import tensorflow_import
from keml_tf.errors import UserError
from keml_tf.pipeline.request import TrainingRequest


def resolve_taxonomy(request: TrainingRequest) -> TrainingRequest:
    """Returns `request`, with labelled pairs of its taxonomy as the source if it names one."""
    if request.taxonomy is None:
        return request
    from keml_tf.taxonomy import reading, training_pairs  # slow to import

    if request.source is not None:
        raise UserError("--taxonomy and --dataset each name the data. Remove one of them.")
    options = dict(request.options)
    taxonomy = reading.read_taxonomy(
        request.taxonomy, options.get("language") or None, options.get("encoding", "")
    )
    options["language"] = taxonomy.language or "en"
    tensorflow_import.import_tensorflow()
    from keml_tf.models.bert import sentence_encoder
    from keml_tf.runtime import devices

    devices.get_strategy()  # must precede the encoder's first operation
    encoder = sentence_encoder.load_sentence_encoder(options["language"])
    pairs = training_pairs.build_training_pairs(encoder, taxonomy, options.get("split_seed", 0))
    return dataclasses.replace(request, source=pairs, options=options, taxonomy=None)
