"""What `cmake --install` and the Debian package give."""

import re
import shutil
import subprocess

import pytest
from mock_hub import read_folder
from program import REPOSITORY
from server_process import HYBRID


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def examples(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    source = shutil.copytree(REPOSITORY / "examples", folder / "source")
    output_of("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", folder)
    return folder


def test_the_examples_run_against_the_installed_library(examples, qwick):
    def run(name, *arguments):
        return output_of(examples / name, HYBRID, *arguments, env=qwick.env)

    assert run("hello") == "The largest is 8.\n"
    assert run("many_threads", "Copy: owl cat yak.", "Ann has figs.") == "Here: owl cat yak.\nNoted.\n"
    assert re.fullmatch(
        r"Here: owl cat\nCancelled after \d+ tokens.\n", run("stream_and_cancel", "Copy: owl cat yak bee.", "cat")
    )


def test_a_program_catches_the_librarys_errors(examples, qwick):
    failed = subprocess.run([examples / "hello", "./absent"], env=qwick.env, capture_output=True, text=True)
    assert failed.returncode == 1 and "absent" in failed.stderr


def test_the_manual_shows_the_first_example():
    assert (REPOSITORY / "examples/hello.cpp").read_text() in (REPOSITORY / "docs/library.md").read_text()


def test_the_headers_include_only_each_other_and_the_standard_library(prefix):
    text = "".join(header.read_text() for header in (prefix / "include/qwick").iterdir())
    includes = re.findall(r"#include (\S+)", text)
    assert includes and [name for name in includes if not re.fullmatch(r'<[a-z_]+>|"qwick/\w+\.h"', name)] == []


def test_the_library_exports_every_function_of_the_headers_and_nothing_foreign(prefix):
    [library] = prefix.glob("lib*/**/libqwick.so")
    symbols = [line.split(maxsplit=2)[2] for line in output_of("nm", "-DC", "--defined-only", library).splitlines()]
    assert [symbol for symbol in symbols if "qwick::" not in symbol.split("(")[0]] == []
    text = "".join(header.read_text() for header in (prefix / "include/qwick").iterdir())
    functions = re.findall(r"^(?!using|inline|//|#)\S.* (\w+)\(", text, re.MULTILINE)
    assert "verify" in functions
    assert [name for name in functions if not any(re.match(rf"qwick::{name}\b", symbol) for symbol in symbols)] == []


def test_the_installed_command_finds_its_grpc_module_and_a_lone_copy_says_what_it_lacks(prefix, qwick, serve):
    qwick.binary = prefix / "bin/qwick"
    assert "listening for gRPC" in serve(HYBRID, "--grpc-port", 0).log
    qwick.binary = shutil.copy(qwick.binary, qwick.folder)
    assert "apt-get install libgrpc++-dev" in qwick.error("serve", HYBRID, "--port", 0, "--grpc-port", 0, status=5)


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("qwick ch", ["chat"]),
        ("qwick serve --grpc", ["--grpc-port"]),
        ("qwick run model --quant ", ["bf16", "q4", "q6", "q8"]),
        ("qwick chat --speculate ", ["auto", "off"]),
        ("qwick pull --hub model", ["modelers", "modelscope"]),
        ("qwick run model -f ", []),
    ],
)
def test_bash_completes_commands_options_and_values(prefix, qwick, typed, expected):
    script = 'source "$0"; COMP_LINE=$1 COMP_POINT=${#1}; _qwick qwick "${1##* }"; echo "${COMPREPLY[@]}"'
    env = qwick.env | {"PATH": f"{prefix}/bin:{qwick.env['PATH']}"}
    assert (
        output_of("bash", "-c", script, prefix / "share/bash-completion/completions/qwick", typed, env=env).split()
        == expected
    )


def test_the_models_of_the_store_are_offered(qwick, hub):
    hub.publish("team/tiny", read_folder(HYBRID))
    qwick("pull", "team/tiny")
    assert qwick("--complete", "chat", "--think", "te").stdout == "team/tiny\n"
    assert qwick("--complete", "run", "team/tiny", "").stdout == ""


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is no Debian system")
def test_the_debian_package_runs_and_names_its_dependencies(build_dir, qwick):
    output_of(
        "cpack",
        "--config",
        build_dir / "CPackConfig.cmake",
        "-B",
        qwick.folder,
        "-D",
        "CPACK_DEBIAN_COMPRESSION_TYPE=zstd",
    )
    [package] = qwick.folder.glob("qwick_*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libcurl", "libhwloc", "libgrpc++"))
    output_of("dpkg-deb", "--extract", package, qwick.folder / "root")
    assert (qwick.folder / "root/usr/share/zsh/vendor-completions/_qwick").exists()
    qwick.binary = qwick.folder / "root/usr/bin/qwick"
    assert qwick.answers(HYBRID, "Ann has figs.")[0]["text"] == "Noted."
