import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.programs import need_program
from support.project import CHECKOUT


def test_the_manuals_set_up_works_in_a_real_neovim(project, tmp_path):
    nvim = need_program("nvim")
    version = re.search(r"v(\d+)\.(\d+)", subprocess.check_output([nvim, "--version"], text=True))
    current, older = re.findall(r"```lua\n(.*?)```", (CHECKOUT / "docs/writing.md").read_text("utf-8"), re.S)
    go = "---\r\nkind: activity\r\ndescription: Go.\r\nrequires: [🙂, {}]\r\n---\r\nGo.\r\n"
    project.write(
        {"playbind.toml": "", "init.lua": current if tuple(map(int, version.groups())) >= (0, 11) else older}
    )
    project.content({"go.md": go.format("tesst"), "🙂.md": "Smile.\n", "tests.md": "Test.\n"})
    homes = {f"XDG_{name}_HOME": str(tmp_path / name) for name in ("CONFIG", "DATA", "STATE", "CACHE")}
    env = os.environ | homes | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = Path(__file__).with_name("neovim.lua")
    command = [nvim, "--headless", "-n", "-i", "NONE", "-u", "init.lua", "-S", script]
    subprocess.run(command, cwd=project.root, env=env, stdin=subprocess.DEVNULL, timeout=600, check=True)
    assert json.loads(project.read("seen.json")) == {"underlined": "tesst", "jumped_to": "testing.md"}
    assert project.read("content/go.md") == go.format("testing")
    assert project.read("content/testing.md") == "Test.\n"
