"""Compiles the modules that pyproject.toml lists: `python scripts/compile.py [FOLDER]`.

It does nothing if the folder is up to date, if SPANTALLY_INTERPRETED is set, or if there is no C compiler. Any other failure
is an error. `spantally/compiled.py` loads the result.

All modules go into one C file, so that the C compiler can inline across them. Other packages' types are left out, so that an
isolated build needs only mypy, and gives the same C as a checkout.
"""

import ast
import fcntl
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("spantally", "spantally_collector")
sys.path[:0] = [str(ROOT / "processor"), str(ROOT / "collector")]

from spantally import compiled  # noqa: E402

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
GROUP = "spantally._compiled.all"
# mypyc's integers need -fwrapv. -O3 runs a sixth faster than -O2, for an eighth more time to compile.
FLAGS = ["-shared", "-fPIC", "-fwrapv", "-fno-strict-aliasing", "-fvisibility=hidden", "-DNDEBUG", "-O3", "-w"]
# This spreads the one file over all cores, where the compiler can.
PARALLEL = "-flto=auto"
DEALLOCATOR = re.compile(r"^\w+_dealloc\(\w+ \*self\)\n\{\n.*?^\}$", re.MULTILINE | re.DOTALL)
# Uncompiled modules are read for their types alone. Their errors come from the other packages being left out.
MYPY_CONFIG = """
[mypy]
no_site_packages = True
ignore_missing_imports = True
ignore_errors = True
[mypy-spantally]
follow_imports = skip
[mypy-{modules}]
ignore_errors = False
"""


def listed_modules() -> list[str]:
    modules: list[str] = PROJECT["tool"]["spantally"]["compile"]
    for module in modules:
        source = compiled.source_of(module)
        if source is None or source.name == "__init__.py":
            sys.exit(f"pyproject.toml lists {module} to compile, but it is {'a package' if source else 'missing'}.")
    return sorted(modules)


def with_imports(modules: list[str]) -> list[str]:
    """Compiled code holds the types and `Final` values of what it imports, so it is stale when any of that changes."""
    found: set[str] = set()
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module in found or module in PACKAGES or module.partition(".")[0] not in PACKAGES:
            continue
        if source := compiled.source_of(module):
            found.add(module)
            for node in ast.walk(ast.parse(source.read_bytes(), source)):
                if isinstance(node, ast.Import):
                    waiting += [alias.name for alias in node.names]
                elif isinstance(node, ast.ImportFrom) and node.module:
                    waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return sorted(found)


def user_flags() -> list[str]:
    return shlex.split(os.environ.get("CFLAGS", "")) + shlex.split(os.environ.get("LDFLAGS", ""))


def find_compiler(scratch: Path) -> list[str] | None:
    """The command that makes an extension here. The user's flags are not tried, since a bad one is an error."""
    probe = scratch / "probe.c"
    probe.write_text("#include <Python.h>\nPyObject *probe(void) { return PyLong_FromLong(1); }\n")
    flags = [*FLAGS, *(f"-I{sysconfig.get_path(name)}" for name in ("include", "platinclude"))]
    if sys.platform == "darwin":
        flags += ["-undefined", "dynamic_lookup"]
    for name in [os.environ["CC"]] if os.environ.get("CC") else ["cc", "gcc", "clang"]:
        program = shlex.split(name)
        for command in ([*program, *flags, PARALLEL], [*program, *flags]) if shutil.which(program[0]) else ():
            if subprocess.run([*command, probe, "-o", scratch / "probe.so"], capture_output=True).returncode == 0:
                return command
    return None


def mend_deallocators(c_file: Path) -> None:
    """mypyc 2.5 lets Python's trashcan put off freeing an `acyclic` object, which writes to a header that such an object lacks.

    The trashcan only bounds recursion, so a class whose objects can form a long chain must not be `acyclic`.
    """

    def mended(deallocator: re.Match[str]) -> str:
        has_header = "PyObject_GC_UnTrack" in deallocator[0]
        return deallocator[0] if has_header else re.sub(r" *CPy_TRASHCAN_(BEGIN|END)\(.*\n", "", deallocator[0])

    c_file.write_text(DEALLOCATOR.sub(mended, c_file.read_text(encoding="utf-8")), encoding="utf-8")


def build(modules: list[str], compiler: list[str], scratch: Path, output: Path) -> None:
    from mypyc.build import generate_c_extension_shim, include_dir, mypyc_build
    from mypyc.common import shared_lib_name
    from mypyc.options import CompilerOptions

    config = scratch / "mypy.ini"
    config.write_text(MYPY_CONFIG.format(modules=",".join(modules)))
    # Tracebacks show the paths as they are given here.
    os.chdir(ROOT)
    os.environ["MYPYPATH"] = os.pathsep.join(["processor", "collector"])
    paths = [os.path.relpath(compiled.source_of(module) or "") for module in modules]
    options = CompilerOptions(target_dir=str(scratch), group_name=GROUP)
    _, [(c_files, _)], _ = mypyc_build([f"--config-file={config}", f"--cache-dir={os.devnull}", *paths], options)

    for c_file in c_files:
        mend_deallocators(Path(c_file))

    # One library holds all the code. Each module is a stub that starts its part of it.
    jobs = {compiled.extension_of(shared_lib_name(GROUP).rpartition(".")[2], output): c_files}
    for module in modules:
        stub = generate_c_extension_shim(module, module.rpartition(".")[2], str(scratch), GROUP)
        jobs[compiled.extension_of(module, output)] = [stub, "-fno-lto"]

    def compile_one(target: Path) -> int:
        target.parent.mkdir(parents=True, exist_ok=True)
        command = [*compiler, f"-I{include_dir()}", f"-I{scratch}", *user_flags(), *jobs[target], "-o", str(target), "-lm"]
        return subprocess.run(command).returncode

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        if any(list(pool.map(compile_one, jobs))):
            sys.exit(f"The C compiler failed. Set {compiled.SWITCH}=1 to go without it.")


def update(folder: Path) -> None:
    modules = listed_modules()
    mypy = [line for line in PROJECT["dependency-groups"]["dev"] if line.startswith("mypy=")]
    settings = {
        "modules": modules,
        "suffix": EXTENSION_SUFFIXES[0],
        "flags": user_flags(),
        "recipe": [MYPY_CONFIG, DEALLOCATOR.pattern, *FLAGS, *mypy],
    }
    known = compiled.read_manifest(folder) or {}
    sources = known.pop("sources", {})
    if known == settings and all(compiled.digest_of(module) == digest for module, digest in sources.items()):
        return
    # The digests come first, so that an edit during the build makes it stale.
    manifest = settings | {"sources": {module: compiled.digest_of(module) for module in with_imports(modules)}}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if (compiler := find_compiler(scratch)) is None:
            return
        print(f"Compiling {len(modules)} modules...", file=sys.stderr)
        build(modules, compiler, scratch, scratch / "output")
        (folder / compiled.MANIFEST).unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.move(scratch / "output", folder)
        (folder / compiled.MANIFEST).write_text(json.dumps(manifest, indent=1))


if __name__ == "__main__" and not compiled.is_switched_off():
    sys.stdout = sys.stderr  # mypy's messages must not mix with a command's output
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        update(Path(sys.argv[1]).resolve() if sys.argv[1:] else compiled.FOLDER)
