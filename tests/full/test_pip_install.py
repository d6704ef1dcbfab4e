"""The package as pip builds it from the source. The wheel of tests/e2e wraps an existing build, to save time."""

from wheels import check_installation, install_alone


def test_pip_installs_from_a_git_url(repository, tmp_path):
    check_installation(install_alone(tmp_path / "venv", f"git+file://{repository}"), tmp_path)
