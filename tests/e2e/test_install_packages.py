"""scripts/install-packages, with the real apt simulating on a package database made here."""
import os
import re
import shutil

import pytest
from harness import ROOT, run

pytestmark = [pytest.mark.unsanitized,
              pytest.mark.skipif(not shutil.which("apt-get"), reason="this machine has no apt")]


def stanza(name, *fields):
    return "\n".join([f"Package: {name}", "Version: 1", "Architecture: all", "Maintainer: none",
                      "Description: none", *fields]) + "\n\n"


def install_coverage_tool(directory, installed, *offered_fields, **options):
    """Runs the script where `installed` is the only package, and gcovr the only one on offer."""
    for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial",
                   "var/cache/apt/archives/partial", "var/lib/dpkg", "repository", "bin"):
        (directory / folder).mkdir(parents=True)
    status = directory / "var/lib/dpkg/status"
    status.write_text(stanza(installed, "Status: install ok installed"))
    (directory / "repository/Packages").write_text(
        stanza("gcovr", "Filename: gcovr.deb", "Size: 1", *offered_fields))
    (directory / "etc/apt/sources.list").write_text(
        f"deb [trusted=yes] file:{directory}/repository ./\n")
    (directory / "apt.conf").write_text(
        f'Dir "{directory}"; Dir::State::status "{status}"; APT::Get::Simulate "true";'
        'APT::Sandbox::User "root";\n')
    (directory / "bin/sudo").symlink_to(shutil.which("env"))
    return run(ROOT / "scripts/install-packages", "coverage", **options, env={
        "APT_CONFIG": directory / "apt.conf", "DPKG_ADMINDIR": status.parent, "LC_ALL": "C",
        "PATH": f"{directory}/bin:{os.environ['PATH']}"})


def actions(result):
    return re.findall(r"^(Inst|Remv) (\S+)", result.stdout, re.MULTILINE)


def test_a_missing_package_is_installed(tmp_path):
    assert actions(install_coverage_tool(tmp_path, "precious")) == [("Inst", "gcovr")]


def test_apt_is_not_run_when_nothing_is_missing(tmp_path):
    result = install_coverage_tool(tmp_path, "gcovr")
    assert (result.stdout, result.stderr) == ("", "")


def test_a_conflict_is_refused_rather_than_solved_by_a_removal(tmp_path):
    result = install_coverage_tool(tmp_path, "precious", "Conflicts: precious", status=1)
    assert actions(result) == []
    assert "Packages need to be removed but remove is disabled" in result.stderr
    assert "apt-get install --simulate --no-install-recommends gcovr" in result.stderr
