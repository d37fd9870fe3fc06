"""Names options as Python keywords instead of flags, for errors from the Python API."""

import contextlib
import difflib
import re
from collections.abc import Collection, Iterable, Iterator

from keml_tf.config.registry import OPTION_FIELDS
from keml_tf.errors import UserError

# The API's own parameters, which are flags of the same name.
TRAINING_PARAMETERS = ("dataset", "run_dir", "model", "data_dir", "start_from", "seeds", "taxonomy")
_KEYWORDS = {*OPTION_FIELDS, *TRAINING_PARAMETERS, "all_scores", "top_k", "threshold", "shard"}
_KEYWORDS |= {"format"}
_FLAG = re.compile(r"(?<![\w-])--(?P<name>\w+)(?:=(?P<value>\S*[^\s.,;:)]))?")
_TRAINING_COMMAND = re.compile(r"--stage=all(?: --run_dir=(?P<directory>.+)$)?")
_LITERAL = re.compile(r"True|False|-?\d[\d.e-]*|'.*|\".*")


@contextlib.contextmanager
def name_keywords_in_errors() -> Iterator[None]:
    """Rewrites the flags in a `UserError`'s message, as in `--split=word` to `split='word'`."""
    try:
        yield
    except UserError as error:
        message = _TRAINING_COMMAND.sub(_format_training_call, error.command_line_message)
        error.args = (_FLAG.sub(_format_keyword, message),)
        raise


def require_known_keywords(names: Iterable[str], known_names: Collection[str]) -> None:
    """Raises `UserError` for the first of `names` that is not in `known_names`."""
    for name in names:
        if name in known_names:
            continue
        close_names = difflib.get_close_matches(name, known_names, n=1)
        remedy = f"Did you mean {close_names[0]!r}?" if close_names else "Remove it."
        raise UserError(f"There is no keyword {name!r}. {remedy}")


def _format_training_call(match: re.Match[str]) -> str:
    if match["directory"]:
        return f"keml_tf.train(run_dir={match['directory']!r})"
    return "keml_tf.train"


def _format_keyword(match: re.Match[str]) -> str:
    name, value = match["name"], match["value"]
    if name not in _KEYWORDS:
        negated_name = name.removeprefix("no")
        return f"{negated_name}=False" if negated_name in _KEYWORDS else match[0]
    if value is None:
        return f"`{name}`"
    if _LITERAL.fullmatch(value):
        return f"{name}={value}"
    return f"{name}={value!r}"
