"""The examples in docs/packages.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

from playbind.adopt.packages.remote import LIMITS
from support.programs import need_program
from support.project import CHECKOUT

PAGE = (CHECKOUT / "docs/packages.md").read_text(encoding="utf-8")


def test_the_scheduled_job_pushes_a_branch_only_when_there_is_an_update(project, company, tmp_path):
    steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.S)[1])["jobs"]["update"]["steps"]
    (script,) = (step["run"] for step in steps if step.get("id") == "update")
    project.build()
    project.commit().git("clone", "--bare", ".", "../origin")
    project.git("remote", "add", "origin", "../origin")
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
    }

    def pushes():
        subprocess.run([need_program("bash"), "-ec", script], cwd=project.root, env=env, check=True)
        return "update-packages" in project.git("ls-remote", "origin")

    assert not pushes()
    company.content({"rules/testing.md": "TEST-V2\n"}).commit()
    assert pushes()
    assert "changed `company:rules/testing`" in (tmp_path / "body.md").read_text()
    assert project.run("check").exit_code == 0


def test_the_limits_are_the_stated_ones():
    (_, download), (folder_files, folder_bytes), (copy_files, copy_bytes) = LIMITS.values()
    assert f"| The download | {download >> 20} MB |" in PAGE
    assert f"| {folder_files:,} files and {folder_bytes >> 20} MB |" in PAGE
    assert f"| {copy_files:,} files and {copy_bytes >> 20} MB," in PAGE
