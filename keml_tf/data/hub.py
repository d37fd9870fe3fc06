"""Files from the Hugging Face hub, through its client's cache."""

from collections.abc import Sequence
from pathlib import Path

import huggingface_hub  # its attributes import lazily, so a local model never loads the client

from keml_tf.errors import UserError

_LOGIN_REMEDY = "log in with `hf auth login` or set HF_TOKEN"


def fetch_files(name: str, revision: str, file_names: Sequence[str]) -> Path:
    """Puts those of `file_names` that the model has into the cache.

    No request is sent if each file is cached or known not to exist.

    Args:
        name: The model's repository, such as "FacebookAI/roberta-base".
        revision: A commit hash, tag or branch. "" selects the main branch as it was last cached.
        file_names: Names of files in the repository.

    Returns:
        The snapshot directory, whose name is the commit hash.

    Raises:
        UserError: The model or revision does not exist or requires a login, or the download fails.
    """
    try:
        snapshot = _find_cached_snapshot(name, revision or None, file_names)
        return snapshot or Path(
            huggingface_hub.snapshot_download(
                name, revision=revision or None, allow_patterns=list(file_names)
            )
        )
    except Exception as error:  # the hub's errors share no base class with its HTTP client's
        raise _translate_error(error, name, revision) from error


def _find_cached_snapshot(
    name: str, revision: str | None, file_names: Sequence[str]
) -> Path | None:
    """Returns the cached snapshot, unless one of `file_names` may still have to be downloaded."""
    from huggingface_hub import errors  # imports the HTTP client

    config_path = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config_path, str):
        return None
    snapshot = Path(config_path).parent
    unknown_names = {
        file_name
        for file_name in file_names
        if huggingface_hub.try_to_load_from_cache(name, file_name, revision=snapshot.name) is None
    }
    if not unknown_names:
        return snapshot
    try:
        listing = huggingface_hub.get_cached_repo_tree(name, revision=snapshot.name)
    except errors.CachedRepoTreeNotFoundError:
        return None
    return snapshot if unknown_names.isdisjoint(entry.path for entry in listing) else None


def _translate_error(error: Exception, name: str, revision: str) -> UserError:
    """Returns an error that names the cause of the client's `error`, and the remedy."""
    from huggingface_hub import errors

    match error:
        case errors.GatedRepoError():
            return UserError(
                f"The model {name} is gated. Request access on its Hugging Face page, "
                f"then {_LOGIN_REMEDY}."
            )
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return UserError(
                f"The model {name} is neither a directory nor a public model on the Hugging Face "
                f"hub. Check the name; for a private model, {_LOGIN_REMEDY}."
            )
        case errors.RevisionNotFoundError():
            return UserError(
                f"The model {name} has no revision {revision or 'main'} on the Hugging Face hub. "
                "Use a directory with the model's files instead."
            )
    cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    return UserError(
        f"The model {name} is not a directory, and can't be downloaded from the Hugging Face hub "
        f"({cause}). Check the name and the connection, or use a directory instead."
    )
