"""Infers the roles of a headerless table's columns from flags, a run's record and the values."""

import itertools
from collections.abc import Mapping, Sequence

from keml_tf.data import columns, labels, sentences
from keml_tf.data.read_options import ReadOptions
from keml_tf.data.tables import Table
from keml_tf.errors import UserError


def infer_roles(table: Table, options: ReadOptions) -> dict[str, int]:
    """Returns the column index of each role.

    Raises:
        UserError: No layout fits the table, or more than one does.
    """
    margin = table.get_margin()
    values = [table.get_column(index) for index in range(margin, len(table.sample[0][1]))]
    if options.columns:
        return _apply_positions(table, options, margin)
    stored_roles = _get_stored_roles(table, options)
    if stored_roles and not (0 in stored_roles.values() and _starts_with_index(values)):
        return stored_roles
    layout = _select_layout(values, options)
    if layout is None:
        raise UserError(_describe_mismatch(table, values, options))
    if layout == ("x", "y", "label") and options.stored_labels:
        _check_label_column(table, values, options)
    return {role: margin + index for index, role in enumerate(layout)}


def parse_positions(names: Mapping[str, str]) -> dict[str, int] | None:
    """Returns 0-based indices if all of `names` are 1-based positions, else None."""
    if not all(name.isdecimal() and int(name) > 0 for name in names.values()):
        return None
    return {role: int(name) - 1 for role, name in names.items()}


def _apply_positions(table: Table, options: ReadOptions, margin: int) -> dict[str, int]:
    location = table.format_first_location()
    flags = options.format_column_flags()
    roles = parse_positions(options.columns)
    if roles is None:
        raise UserError(
            f"{location}: no header has {flags}. Check the names, or give positions from 1."
        )
    column_count = max(len(cells) for _, cells in table.sample)
    if max(roles.values()) >= column_count or len(set(roles.values())) < len(roles):
        raise UserError(f"{location}: {flags} must be different columns from 1 to {column_count}.")

    unassigned = [index for index in range(margin, column_count) if index not in roles.values()]
    has_tags = any(_has_tags(table.get_column(index)) for index in unassigned)
    kind = options.kind or ("sentences" if "text" in roles or has_tags else "pairs")
    missing = [role for role in columns.ROLES[kind] if role not in roles]
    if options.labeled and "label" not in (*roles, *missing) and unassigned:
        missing.append("label")
    if missing and len(missing) != len(unassigned):
        raise UserError(f"{location} has {column_count} columns. Give --{missing[0]}_column too.")
    return roles | dict(zip(missing, unassigned, strict=False))


def _get_stored_roles(table: Table, options: ReadOptions) -> dict[str, int] | None:
    """Returns the training file's positions, if this table has all of them."""
    roles = parse_positions(options.stored_columns)
    if not roles or options.kind is None:
        return None
    column_count = len(table.sample[0][1])
    roles = {role: index for role, index in roles.items() if index < column_count}
    input_roles = columns.ROLES[options.kind]
    if not all(role in roles for role in input_roles) or (options.labeled and "label" not in roles):
        return None
    input_columns = [table.get_column(roles[role]) for role in input_roles]
    if column_count > 2 and any(_has_labels(column, options) for column in input_columns):
        return None
    return roles


def _select_layout(values: list[list[str]], options: ReadOptions) -> tuple[str, ...] | None:
    layouts = _list_layouts(values, options)
    for layout in layouts:
        is_link_list = options.accept_links and layout[-2:] == ("x", "y")
        if len(layout) == len(values) and (
            "label" in layout or is_link_list or not options.labeled
        ):
            return layout
    return None


def _list_layouts(values: list[list[str]], options: ReadOptions) -> list[tuple[str, ...]]:
    """Returns the layouts that agree with the values, at most one for each width."""
    tagged_indices = [index for index, column in enumerate(values) if _has_tags(column)]
    if options.kind == "sentences" or (tagged_indices and options.kind != "pairs"):
        if tagged_indices == [1]:
            return [("label" if options.labeled else "id", "text"), ("id", "text", "label")]
        return [("text",), ("text", "label")]
    if options.kind in columns.SCORING_KINDS:
        return [("label",), ("id", "label"), ("x", "y", "label")]
    if options.accept_terms and len(values) == 1:
        return [("term",)]
    label_indices = [index for index, column in enumerate(values) if _has_labels(column, options)]
    if _starts_with_index(values) and not options.legacy:
        # Beside two more columns, integers could be terms or labels.
        if len(values) == 3 and (options.labeled or label_indices):
            return [("x", "y", "label")] if label_indices == [2] else []
        return [("id", "x", "y"), ("id", "x", "y", "label")]
    if label_indices == [0] and len(values) == 3:
        return [("label", "x", "y")]
    if label_indices == [1] and len(values) == 3:
        return [("x", "label", "y")]
    return [("x", "y"), ("x", "y", "label")]


def _has_tags(column: Sequence[str]) -> bool:
    return any(sentences.TAG.search(cell) for cell in column)


def _has_labels(column: Sequence[str], options: ReadOptions) -> bool:
    """Returns whether most cells are labels of the run."""
    known_keys = {labels.get_label_key(label) for label in options.stored_labels}
    label_count = sum(labels.get_label_key(cell) in known_keys for cell in column)
    return 2 * label_count > len(column)


def _starts_with_index(values: list[list[str]]) -> bool:
    if len(values) < 2 or len(values[0]) < 2 or all(map(str.isdecimal, values[1])):
        return False
    if not all(cell.isdecimal() and len(cell) < 20 for cell in values[0]):
        return False
    return all(int(first) < int(second) for first, second in itertools.pairwise(values[0]))


def _check_label_column(table: Table, values: list[list[str]], options: ReadOptions) -> None:
    """Refuses a third column that shows an unknown header, or that may hold terms."""
    first_label, *other_labels = values[2]
    is_only_unknown = len(other_labels) > 1 and first_label not in other_labels
    if (
        is_only_unknown
        and _has_labels(other_labels, options)
        and not _has_labels([first_label], options)
    ):
        raise UserError(
            f"{table.format_first_location()} may be a header, since {first_label!r} is not one of "
            "the model's labels. If so, name its columns with --x_column, --y_column and "
            "--label_column; if not, add the header x, y, label."
        )
    x_count, y_count, label_count = (len(set(column)) for column in values)
    if label_count > min(x_count, y_count) and not _has_labels(values[2], options):
        raise UserError(
            f"{table.source_name} has no header, and its third column does not hold the model's "
            "labels. Add a header, or give positions such as --x_column=1 --y_column=2."
        )


def _describe_mismatch(table: Table, values: list[list[str]], options: ReadOptions) -> str:
    kind = options.kind or ("sentences" if any(map(_has_tags, values)) else "pairs")
    roles = list(columns.ROLES[kind])
    if options.labeled and "label" not in roles:
        roles.append("label")
    first_row = " | ".join(column[0] for column in values)[:80]
    flags = ", ".join(f"--{role}_column" for role in roles)
    return (
        f"{table.format_first_location()}: expected the columns {', '.join(roles)}, separated by "
        f"tabs or commas, but found {first_row!r}. If the file has a title or other columns, add "
        f"a header with those names, or give names or positions with {flags}."
    )
