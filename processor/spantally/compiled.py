"""Loads the modules that mypyc has compiled, in place of their sources.

A build is one folder, `_compiled`, with a manifest that names its modules and has a digest of every source that went into them.
It is used whole or not at all, since its modules call each other directly. So after an edit, or without a build, the same
sources simply run interpreted. `scripts/compile.py` makes the folder.
"""

import json
import os
import sys
from hashlib import blake2b
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).with_name("_compiled")
MANIFEST = "manifest.json"
SWITCH = "SPANTALLY_INTERPRETED"


def is_switched_off() -> bool:
    return os.environ.get(SWITCH, "") not in ("", "0")


def source_of(module: str) -> Path | None:
    """Finds it without importing it."""
    package, *rest = module.split(".")
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        return None
    path = Path(spec.origin).parent.joinpath(*rest)
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def digest_of(module: str) -> str | None:
    source = source_of(module)
    return blake2b(source.read_bytes(), digest_size=16).hexdigest() if source else None


def extension_of(module: str, folder: Path = FOLDER) -> Path:
    return folder / (module.replace(".", os.sep) + EXTENSION_SUFFIXES[0])


def read_manifest(folder: Path = FOLDER) -> dict[str, Any] | None:
    try:
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return manifest


class _Finder:
    def __init__(self, modules: list[str]) -> None:
        self._modules = frozenset(modules)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, extension_of(name)) if name in self._modules else None


def _activate() -> str | None:
    if is_switched_off():
        return f"{SWITCH} is set"
    manifest = read_manifest()
    if manifest is None:
        return "it was installed without a C compiler or Python's headers"
    if manifest["suffix"] != EXTENSION_SUFFIXES[0]:
        return "it was compiled for another Python"
    for module, digest in manifest["sources"].items():
        if digest_of(module) != digest:
            return f"{module} has changed since it was compiled"
    sys.meta_path.insert(0, _Finder(manifest["modules"]))
    return None


# None when the compiled modules are in use.
WHY_INTERPRETED = _activate()
