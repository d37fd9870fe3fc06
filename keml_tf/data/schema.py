"""Resolves the role of each column of a source, once, before any example is read."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from keml_tf.data import columns, positional_roles, sentences
from keml_tf.data.columns import ROLES, SCORING_KINDS, Kind
from keml_tf.data.read_options import ReadOptions
from keml_tf.data.tables import Table
from keml_tf.errors import UserError

_ENTITY_ROLES = ("x", "y", "x_offset", "y_offset")


@dataclasses.dataclass(frozen=True)
class Schema:
    """The resolved layout of a source.

    Attributes:
        format: The file format, such as `csv` or `jsonl`, or `memory`.
        kind: What the rows are.
        column_names: Each column's name in the source. A headerless table's columns have generated
            names, and its empty columns have none.
        roles: The index of the column that has each role.
        has_header: Whether the source names its columns.
        entity_roles: For untagged sentences, the indices of the entities' names and offsets.
    """

    format: str
    kind: Kind
    column_names: tuple[str, ...]
    roles: Mapping[str, int]
    has_header: bool = True
    entity_roles: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def __deepcopy__(self, memo: dict[int, Any]) -> Schema:
        return self  # pandas copies a table's attrs in every operation

    def get_output_names(self) -> list[str]:
        """Returns the name of each non-empty column in a table of examples.

        A column with a role is named after it. Any other keeps its name, with the prefix `input_`
        if that name is reserved.
        """
        role_by_index = {index: role for role, index in self.roles.items()}
        reserved = {*self.roles, "label", "gold"}
        if self.kind == "sentences":
            reserved |= {"x", "y"}  # these two identify a table of word pairs
        output_names = []
        for index, name in enumerate(self.column_names):
            if index in role_by_index:
                output_names.append(role_by_index[index])
            elif name:
                output_name = name
                while output_name in reserved or (
                    output_name != name and output_name in self.column_names
                ):
                    output_name = f"input_{output_name}"
                output_names.append(output_name)
        return output_names

    def get_role_columns(self) -> dict[str, str]:
        """Returns each role's header name, else its 1-based position, for a run's record."""
        roles = {role: index for role, index in self.roles.items() if role != "id"}
        if self.has_header:
            return {role: self.column_names[index] for role, index in roles.items()}
        return {role: str(index + 1) for role, index in roles.items()}


def match_header(cells: Sequence[str], options: ReadOptions) -> dict[str, int] | None:
    """Returns the index of each role if `cells` are a header that fits `options`, else None."""
    # In a training file, "child, parent" is a header, since a header loses one example at most.
    is_link_header = options.accept_links and len(cells) == 2
    roles = _match_roles(cells, options, is_header=is_link_header)
    if not roles.keys() >= options.columns.keys():
        roles = {}
    if _is_example(cells, roles, options):
        return None
    if any(roles.keys() >= set(ROLES[kind]) for kind in _list_kinds(options)):
        return roles
    if options.kind == "predictions":  # a header without predictions is refused, not read as a row
        gold_roles = columns.match_column_names(cells, columns.GOLD_NAMES, {}, {}, False)
        if "label" in gold_roles and len(gold_roles) > 1:
            return gold_roles
    return None


def resolve_table_schema(table: Table, source_format: str, options: ReadOptions) -> Schema:
    """Resolves the schema of a non-empty table, with or without a header.

    Raises:
        UserError: A role has no column, or the roles are ambiguous.
    """
    if table.header is not None:
        names = table.get_column_names()
        sample = [table.get_column(index) for index in range(len(names))]
        return resolve_named_schema(names, sample, source_format, table.source_name, options)

    first_cells = [str(cell) for cell in table.sample[0][1]]
    may_be_header = source_format != "memory" and len(table.sample) > 1 and not options.legacy
    if may_be_header and columns.resembles_header(first_cells):
        raise UserError(
            f"{table.format_first_location()} ({', '.join(first_cells)}) could be a header or an "
            "example. If it is a header, name its columns with --x_column, --y_column and "
            "--label_column; if not, add the header x, y above it."
        )
    roles = positional_roles.infer_roles(table, options)
    column_count = max(len(first_cells), max(roles.values()) + 1)
    if options.columns:
        column_count = max(len(cells) for _, cells in table.sample)
    margin = min(table.get_margin(), *roles.values())
    names = [f"column {index + 1}" if index >= margin else "" for index in range(column_count)]
    kind: Kind = "sentences" if "text" in roles else "terms" if "term" in roles else "pairs"
    if options.kind in SCORING_KINDS:
        kind = options.kind
    return Schema(source_format, kind, tuple(names), roles, has_header=False)


def resolve_named_schema(
    names: Sequence[str],
    sample: Sequence[Sequence[str]],
    source_format: str,
    location: str,
    options: ReadOptions,
) -> Schema:
    """Resolves the schema of columns that have names.

    Args:
        names: The header's cells, or a record's keys.
        sample: The first values of each column.
        source_format: The name of the format.
        location: The prefix of error messages.
        options: What the caller expects.

    Raises:
        UserError: A role has no column, or the roles are ambiguous.
    """
    found = _match_roles(names, options, is_header=True)
    kinds = [kind for kind in _list_kinds(options) if found.keys() >= set(ROLES[kind])]
    if not kinds or not found.keys() >= options.columns.keys():
        required = dict.fromkeys([*ROLES[options.kind or "pairs"], *options.columns])
        raise UserError(_describe_missing(list(required), names, location, options))

    texts = sample[found["text"]] if "text" in found else []
    has_tags = any(sentences.TAG.search(text) for text in texts)
    kind = kinds[0]
    if kinds == ["pairs", "sentences"] and not options.legacy:
        kind = _choose_example_kind(names, found, has_tags, location, options)
    optional_roles = ("id", "x", "y", "text") if kind in SCORING_KINDS else ("label",)
    roles = {role: found[role] for role in (*ROLES[kind], *optional_roles) if role in found}

    is_link_list = options.accept_links and kind == "pairs" and len(names) == 2
    if options.labeled and "label" not in roles and not is_link_list:
        raise UserError(_describe_missing(["label"], names, location, options))
    entity_roles = {}
    if kind == "sentences" and not has_tags and "x" in found and "y" in found:
        entity_roles = {role: found[role] for role in _ENTITY_ROLES if role in found}
    return Schema(source_format, kind, tuple(names), roles, entity_roles=entity_roles)


def _is_example(cells: Sequence[str], roles: Mapping[str, int], options: ReadOptions) -> bool:
    """Returns whether a row is an example in which a term, such as `gold`, spells a role's name."""
    if any(sentences.TAG.search(cell) for cell in cells):
        return True
    if options.columns or len(roles) != 1 or columns.resembles_header(cells):
        return False
    if "term" in roles:
        return len(cells) > 1
    return options.kind in SCORING_KINDS and len(cells) == 3 and roles.get("label") in (0, 1)


def _list_kinds(options: ReadOptions) -> tuple[Kind, ...]:
    if options.kind is None:
        return ("pairs", "sentences")
    if options.accept_terms and options.kind == "pairs":
        return ("pairs", "terms")
    return (options.kind,)


def _match_roles(names: Sequence[str], options: ReadOptions, is_header: bool) -> dict[str, int]:
    stored_columns = options.stored_columns
    if positional_roles.parse_positions(stored_columns) is not None:
        stored_columns = {}
    label_names: tuple[str, ...]
    if options.kind == "predictions":
        label_names = (*columns.PREDICTION_NAMES, *columns.LABEL_NAMES)
    elif options.legacy:
        label_names = ("gold", *columns.LABEL_NAMES)
    else:
        # In a file of predictions, `label` is the prediction, whatever the training file called it.
        label_names = (*columns.GOLD_NAMES, stored_columns.get("label", ""), *columns.LABEL_NAMES)
        stored_columns = {role: name for role, name in stored_columns.items() if role != "label"}
    label_keys = [columns.get_name_key(name) for name in label_names]
    return columns.match_column_names(names, label_keys, options.columns, stored_columns, is_header)


def _choose_example_kind(
    names: Sequence[str],
    found: Mapping[str, int],
    has_tags: bool,
    location: str,
    options: ReadOptions,
) -> Kind:
    """Chooses for a table that has both a sentence and two terms."""
    if "text" in options.columns:
        return "sentences"
    if "x" in options.columns or "y" in options.columns:
        return "pairs"
    if has_tags or "x_offset" in found:
        return "sentences"
    x_name, y_name, text_name = (names[found[role]] for role in ("x", "y", "text"))
    if columns.is_ambiguous_name(x_name):
        raise UserError(
            f"{location} could hold word pairs or sentences. Give --text_column={text_name} for "
            f"sentences, or --x_column={x_name} --y_column={y_name} for word pairs."
        )
    return "pairs"


def _describe_missing(
    roles: Sequence[str], names: Sequence[str], location: str, options: ReadOptions
) -> str:
    found_names = ", ".join(filter(None, names))
    if options.kind == "predictions":
        return f"{location}: expected a column named predicted or label, but found {found_names}."
    expected_names = ", ".join(options.columns.get(role, role) for role in roles)
    return (
        f"{location}: expected columns named {expected_names}, but found {found_names}. "
        f"Rename them, or name them with flags such as --{roles[0]}_column."
    )
