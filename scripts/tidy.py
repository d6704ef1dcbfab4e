"""Runs clang-tidy on the C++ files that have changed. A header is checked through one file that includes it.

Changes are counted from $QWICK_LINT_BASE, else from where HEAD left its upstream branch. A fresh clone has not left it,
so there they are counted from the commit in .ci/lint-base. Without such a commit, every file is checked.

Most of clang-tidy's time goes into the standard headers. So the files that the build compiles together are also checked
together, joined end to end and not by #include, since some checks look only at the main file.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE_FOLDERS = [ROOT / "src", ROOT / "include", ROOT / "tests"]
GCC_ONLY_OPTIONS = r" -f(no-schedule-insns|ira-algorithm=\w+|rename-registers)| -Wa,\S+"  # Clang refuses them


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=ROOT, check=True, capture_output=True, text=True).stdout.strip()


def git_or_nothing(*arguments: str) -> str:
    try:
        return git(*arguments)
    except subprocess.CalledProcessError:
        return ""


def find_base() -> str:
    if base := os.environ.get("QWICK_LINT_BASE"):
        return base
    head = git_or_nothing("rev-parse", "--verify", "HEAD")
    if not head:
        return ""
    fork = git_or_nothing("merge-base", "HEAD", "@{upstream}")
    if fork not in ("", head):
        return fork
    recorded = (ROOT / ".ci/lint-base").read_text(encoding="utf-8").strip()
    return git_or_nothing("rev-parse", "--verify", "--quiet", recorded + "^{commit}")


def changed_since(base: str) -> set[Path]:
    edited = git("diff", "--name-only", base, "--").splitlines()
    new = git("ls-files", "--others", "--exclude-standard").splitlines()
    return {ROOT / name for name in edited + new}


def with_includes(source: Path) -> set[Path]:
    found, pending = {source}, [source]
    while pending:
        file = pending.pop()
        for name in re.findall(r'^\s*#\s*include\s+"(.+?)"', file.read_text(encoding="utf-8"), re.MULTILINE):
            headers = {folder / name for folder in [file.parent, *INCLUDE_FOLDERS] if (folder / name).is_file()}
            pending += headers - found
            found |= headers
    return found


@dataclass
class Unit:
    """One run of the compiler."""

    entry: dict[str, str]  # from compile_commands.json
    sources: list[Path]


def units_of(build: Path) -> list[Unit]:
    units = []
    seen: set[Path] = set()
    for entry in json.loads((build / "compile_commands.json").read_bytes()):
        file = Path(entry["file"])
        names = (
            re.findall(r'^#include "(.+)"', file.read_text("utf-8"), re.MULTILINE) if "Unity" in file.parts else [file]
        )
        # Neither generated code nor nanobind's is ours to mend, and Windows' resources are not C++.
        paths = [Path(name).resolve() for name in names if Path(name).suffix != ".rc"]
        ours = [path for path in paths if not path.is_relative_to(build) and "site-packages" not in path.parts]
        units.append(Unit(entry, [path for path in ours if path not in seen]))
        seen.update(ours)
    return units


def sources_of(units: list[Unit]) -> set[Path]:
    return {source for unit in units for source in unit.sources}


def choose_sources(sources: list[Path], everything: bool) -> list[Path]:
    base = "" if everything else find_base()
    if not base:
        return sources
    changed = changed_since(base)
    if any(path.name == ".clang-tidy" for path in changed):
        return sources
    reach = {source: with_includes(source) for source in sources}
    chosen = [source for source in sources if source in changed]
    for header in sorted(changed):
        users = [source for source in sources if header in reach[source]]
        if users and not set(users) & set(chosen):
            chosen.append(next((source for source in users if source.stem == header.stem), users[0]))
    return chosen


def place_in(sources: list[Path], line: int) -> str:
    """Where a line of the joined sources has come from."""
    for source in sources[:-1]:
        count = source.read_bytes().count(b"\n")
        if line <= count:
            return f"{source}:{line}"
        line -= count
    return f"{sources[-1]}:{line}"


def cross_includes(compiler: str) -> str:
    """Clang does not find the headers of a MinGW that lies in a folder of its own. It brings its own intrinsics."""
    if "mingw32" not in compiler:
        return ""
    search = subprocess.run([compiler, "-xc++", "-E", "-v", os.devnull], check=True, capture_output=True, text=True)
    folders = re.findall(r"^ (/\S+)$", search.stderr, re.MULTILINE)
    plain = [folder for folder in folders if not Path(folder, "immintrin.h").exists()]
    return "".join(f" {'-isystem' if '/c++' in folder else '-idirafter'} {folder}" for folder in plain)


def is_tidy(unit: Unit) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        checked = unit.sources[0]
        if len(unit.sources) > 1:
            checked = Path(folder, "joined.cpp")
            checked.write_bytes(b"".join(source.read_bytes() for source in unit.sources))
        # The command may be GCC's, with options that Clang does not know.
        compile_it = re.sub(GCC_ONLY_OPTIONS, "", unit.entry["command"]).replace(unit.entry["file"], str(checked))
        compile_it += cross_includes(compile_it.split()[0])
        entry = unit.entry | {"command": compile_it + " -Wno-unknown-warning-option", "file": str(checked)}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]), encoding="utf-8")
        command = ["clang-tidy-19", "--quiet", f"-p={folder}", f"--config-file={ROOT / '.clang-tidy'}", str(checked)]
        result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        place = re.escape(str(checked)) + r":(\d+)"
        print(re.sub(place, lambda at: place_in(unit.sources, int(at[1])), result.stdout + result.stderr), flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("--all", action="store_true", help="check every file, changed or not")
    parser.add_argument("--beyond", type=Path, help="leave out the files that this other build compiles too")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    units = units_of(arguments.build.resolve())
    covered = sources_of(units_of(arguments.beyond.resolve())) if arguments.beyond else set()
    chosen = set(choose_sources(sorted(sources_of(units) - covered), arguments.all))
    print(f"clang-tidy: checking {len(chosen)} files", flush=True)
    for unit in units:
        unit.sources = [source for source in unit.sources if source in chosen]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(is_tidy, [unit for unit in units if unit.sources]))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
