"""Upgrades the content of an earlier format's run.json to the current format."""

from collections.abc import Callable
from typing import Any

type Manifest = dict[str, Any]

FORMAT_VERSION = 5

# For each format, the settings that it introduced, with the value that reproduces earlier runs.
# A new setting whose default changes results needs an entry. Models without it are not affected.
_VALUES_BEFORE_FORMAT: dict[int, dict[str, Any]] = {
    4: {"both_orders": False, "averaged_steps": 0.0},
    5: {"reader_version": 1},
}


def migrate_manifest(manifest: Manifest, version: int, setting_names: set[str]) -> None:
    """Upgrades `manifest` in place from format `version` to `FORMAT_VERSION`.

    Args:
        manifest: The parsed run.json.
        version: The format in which it was written.
        setting_names: The names of all settings that the run's model has today.
    """
    for next_version in range(version + 1, FORMAT_VERSION + 1):
        for name, value in _VALUES_BEFORE_FORMAT.get(next_version, {}).items():
            if name in setting_names:
                manifest["settings"].setdefault(name, value)
        if next_version in _MIGRATIONS:
            _MIGRATIONS[next_version](manifest)


def _pin_automatic_precision(manifest: Manifest) -> None:
    """In format 1, auto meant float32 on any hardware."""
    if manifest["settings"]["precision"] == "auto":
        manifest["settings"]["precision"] = "float32"


# Other changes, by the format that they lead to.
_MIGRATIONS: dict[int, Callable[[Manifest], None]] = {2: _pin_automatic_precision}
