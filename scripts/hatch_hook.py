"""Has `scripts/compile.py` compile a wheel's modules, or those of an editable install in place."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileHook(BuildHookInterface):
    def dependencies(self) -> list[str]:
        """The mypy that the checks use, unless nothing will be compiled."""
        if os.environ.get("SPANTALLY_INTERPRETED", "") not in ("", "0"):
            return []
        return [line for line in self.metadata.config["dependency-groups"]["dev"] if line.startswith("mypy=")]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        command = [sys.executable, str(Path(self.root) / "scripts" / "compile.py")]
        if version == "editable":
            subprocess.run(command, check=True)
            return
        self._scratch = tempfile.TemporaryDirectory()
        folder = Path(self._scratch.name) / "_compiled"
        subprocess.run([*command, str(folder)], check=True)
        if folder.exists():
            build_data["force_include"][str(folder)] = "spantally/_compiled"
            build_data.update(pure_python=False, infer_tag=True)
