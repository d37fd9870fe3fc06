"""The options of one training command that are not part of the run."""

import dataclasses

from keml_tf.config.fields import setting, validate_fields


@dataclasses.dataclass(frozen=True)
class RuntimeOptions:
    """Options that a run does not record, so they may change when it resumes."""

    accumulation: int = setting(
        1, "", "Micro-batches that a device splits its batch into, to save memory.", minimum=1
    )
    profile: bool = setting(False, "", "Write a TensorBoard profile of a few steps of each stage.")

    def __post_init__(self) -> None:
        validate_fields(self)
