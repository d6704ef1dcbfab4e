"""Outside base/os/, a path becomes text only by utf8_of(), and text becomes a path only by to_path()."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

OF_PATH = 'ofClass(hasName("::std::filesystem::path"))'
TEXT = 'hasType(hasCanonicalType(hasDeclaration(namedDecl(hasAnyName("basic_string", "basic_string_view")))))'
# A container's constructor may convert too, so the only exempt parts of the C++ library are those of std::filesystem.
# ONNX Runtime takes a path in the system's own characters.
OURS = 'unless(isExpansionInFileMatching("/base/os/|/bits/fs_|/fstream|/nlohmann/|/onnxruntime/session.cpp"))'
NARROW = 'anyOf(hasAnyName("string", "native", "c_str", "generic_string"), cxxConversionDecl())'
QUERIES = [
    f"match cxxMemberCallExpr({OURS}, callee(cxxMethodDecl({OF_PATH}, {NARROW})))",
    f"match cxxConstructExpr({OURS}, hasDeclaration(cxxConstructorDecl({OF_PATH})), hasArgument(0, {TEXT}))",
    f"match cxxOperatorCallExpr({OURS}, callee(cxxMethodDecl({OF_PATH})), hasArgument(1, {TEXT}))",
]


def narrow_uses(source, options):
    commands = [word for query in ["set output diag", *QUERIES] for word in ("-c", query)]
    result = subprocess.run(["clang-query-19", *commands, source, "--", *options], capture_output=True, text=True)
    assert result.returncode == 0 and "error:" not in result.stderr, result.stderr
    return re.findall(r'^(\S+): note: "root" binds here', result.stdout, re.MULTILINE)


def may_handle_paths(unit):
    sources = re.findall(r'^#include "(/.+)"', unit.read_text(), re.MULTILINE) or [unit]
    sources = [source for source in sources if "/base/os/" not in str(source)]
    return any(re.search("filesystem|path|folder", Path(source).read_text()) for source in sources)


def test_no_path_is_a_narrow_string(build_dir):
    entries = json.loads((build_dir / "compile_commands.json").read_text())
    ours = [each for each in entries if re.search(r"/src/.*\.(cpp|cxx)$", each["file"])]
    units = [each for each in ours if may_handle_paths(Path(each["file"]))]
    assert units

    def check(unit):
        options = re.findall(r" (-I\S+|-isystem \S+|-D\S+)", unit["command"].replace('\\"', '"'))
        return narrow_uses(unit["file"], ["-std=c++20", "-w", *(option.replace(" ", "") for option in options)])

    with ThreadPoolExecutor(2) as pool:
        assert sorted({place for places in pool.map(check, units) for place in places}) == []


def test_the_check_notices_each_kind(tmp_path):
    source = tmp_path / "src/narrow.cpp"
    source.parent.mkdir()
    source.write_text("""#include <filesystem>
        void f(std::filesystem::path path, std::string text) {
          text = path.string();
          text = path;
          path = path / text;
          path /= text;
          path = path / "config.json";
        }""")
    assert {int(place.split(":")[1]) for place in narrow_uses(source, ["-std=c++20"])} == {3, 4, 5, 6}
