"""What a caller knows about a source before reading it."""

import dataclasses
from collections.abc import Mapping, Sequence

from keml_tf.data.columns import Kind


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """How to read a source of examples.

    Attributes:
        kind: The expected kind of example. None accepts word pairs and sentences.
        labeled: Whether each example needs a label.
        columns: For each role, the header name or 1-based position that the user gave. These
            columns must exist. Empty values are ignored.
        stored_columns: For each role, the column of a run's training file, used if it exists.
        stored_labels: A run's labels, which identify the label column of a headerless file.
        encoding: The encoding of a text file; empty for UTF-8.
        skip_invalid_rows: Whether to log invalid rows and continue, instead of raising an error.
        accept_terms: Whether a source with one column is read as single terms.
        accept_links: Whether a `labeled` source may consist of the columns x and y alone.
        legacy: Whether to read as reader version 1 did; see `legacy_reading`.
    """

    kind: Kind | None = None
    labeled: bool = False
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    stored_columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    stored_labels: Sequence[str] = ()
    encoding: str = ""
    skip_invalid_rows: bool = False
    accept_terms: bool = False
    accept_links: bool = False
    legacy: bool = False

    def __post_init__(self) -> None:
        for field_name in ("columns", "stored_columns"):
            names = {role: name for role, name in getattr(self, field_name).items() if name}
            object.__setattr__(self, field_name, names)

    def format_column_flags(self) -> str:
        """Returns `columns` as command-line flags."""
        return " and ".join(f"--{role}_column={name}" for role, name in self.columns.items())
