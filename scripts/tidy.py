"""Runs clang-tidy on the C++ files that have changed. A header is checked through one file that includes it.

Changes are counted from $QWICK_LINT_BASE, else from where HEAD left its upstream branch. A fresh clone has not left it,
so there they are counted from some hours before HEAD's commit. Without such a commit, every file is checked.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE_FOLDERS = [ROOT / "src", ROOT / "include", ROOT / "tests"]
RECENT_SECONDS = 4 * 3600
GCC_ONLY_OPTIONS = r" -f(no-schedule-insns|ira-algorithm=\w+|rename-registers)"  # Clang refuses them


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
    cutoff = int(git("show", "--no-patch", "--format=%ct", "HEAD")) - RECENT_SECONDS
    return git("rev-list", "--max-count=1", "--first-parent", f"--min-age={cutoff}", "HEAD")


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


def sources_of(build: Path) -> set[Path]:
    compiled = {Path(entry["file"]).resolve() for entry in json.loads((build / "compile_commands.json").read_bytes())}
    # Neither generated code nor nanobind's is ours to mend.
    return {path for path in compiled if not path.is_relative_to(build) and "site-packages" not in path.parts}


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


def is_tidy(commands: Path, source: Path) -> bool:
    # The compile commands may be GCC's, with warning options that Clang does not know.
    command = ["clang-tidy-19", "--quiet", f"-p={commands}", "--extra-arg=-Wno-unknown-warning-option", str(source)]
    result = subprocess.run(command, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with compile_commands.json")
    parser.add_argument("--all", action="store_true", help="check every file, changed or not")
    parser.add_argument("--beyond", type=Path, help="leave out the files that this other build compiles too")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    build = arguments.build.resolve()
    covered = sources_of(arguments.beyond.resolve()) if arguments.beyond else set()
    sources = choose_sources(sorted(sources_of(build) - covered), arguments.all)
    print(f"clang-tidy: checking {len(sources)} files", flush=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        commands = (build / "compile_commands.json").read_text(encoding="utf-8")
        Path(folder, "compile_commands.json").write_text(re.sub(GCC_ONLY_OPTIONS, "", commands), encoding="utf-8")
        results = list(pool.map(lambda source: is_tidy(Path(folder), source), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
