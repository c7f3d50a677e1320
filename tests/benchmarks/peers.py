"""rulesync and Hugo, installed under .venv/bench, and the same rules laid out for each."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.projects import rule_bodies, write
from support.project import CHECKOUT

HOME = CHECKOUT / ".venv" / "bench"
RULESYNC = "rulesync@17"


class Unavailable(Exception):
    """Says what is missing."""


class Peer(NamedTuple):
    version: str
    command: list[str]
    output: str  # the folder that it writes
    pattern: str  # of the one file that it writes there for each rule


def install_rulesync():
    node = _node()
    package = HOME / "rulesync/node_modules/rulesync"
    if not package.is_dir():
        path = f"{Path(node).parent}{os.pathsep}{os.environ['PATH']}"
        npm = shutil.which("npm", path=path) or "npm"
        options = ["--ignore-scripts", "--prefix", HOME / "rulesync"]
        _run(npm, "install", *options, RULESYNC, env={**os.environ, "PATH": path})
    facts = json.loads((package / "package.json").read_bytes())
    command = [node, str(package / facts["bin"]["rulesync"]), "generate", "--silent"]
    version = f"rulesync {facts['version']} on Node {_run(node, '--version')}"
    return Peer(version, [*command, "--targets", "claudecode", "--features", "rules"], ".claude", "rule-*.md")


def install_hugo():
    own = HOME / "hugo"
    places = os.pathsep.join([str(own / "bin"), str(own / "Library/bin"), os.environ["PATH"]])
    if not shutil.which("hugo", path=places):
        _install_with_micromamba(own, "hugo", "Hugo 0.146 or newer")
    binary = shutil.which("hugo", path=places)
    return Peer(_run(binary, "version").partition("-")[0], [binary, "--quiet"], "public", "rule-*.json")


def lay_out_rulesync(folder, rules):
    for name, body in rule_bodies(rules):
        front_matter = f'---\nroot: false\ntargets: ["*"]\ndescription: About {name}.\n---\n\n'
        write(folder / f".rulesync/rules/{name}.md", front_matter + body)


def lay_out_hugo(folder, rules, fields='"text" .RawContent'):
    """Hugo only copies each file's Markdown into JSON, and parses none of it."""
    for name, body in rule_bodies(rules):
        write(folder / f"content/rules/{name}.md", f"---\ndescription: About {name}.\n---\n\n{body}")
    unwanted = ["home", "section", "taxonomy", "term", "rss", "sitemap", "robotsTXT", "404"]
    settings = f'uglyURLs = true\ndisableKinds = {unwanted}\n[outputs]\npage = ["json"]\n'
    write(folder / "hugo.toml", settings + "[markup.highlight]\ncodeFences = false\n")
    write(folder / "layouts/single.json", f'{{{{ dict "description" .Description {fields} | jsonify }}}}')


def lay_out_rendering_hugo(folder, rules):
    """Hugo parses the Markdown too, as playbind does. It highlights no code."""
    lay_out_hugo(folder, rules, '"html" .Content "text" .RawContent')


def _node():
    own = HOME / "node"
    places = os.pathsep.join([str(own / "bin"), str(own)])
    for node in filter(None, [shutil.which("node"), shutil.which("node", path=places)]):
        if int(_run(node, "--version").lstrip("v").partition(".")[0]) >= 22:
            return node
    _install_with_micromamba(own, "nodejs>=22", "Node 22 or newer")
    return shutil.which("node", path=places)


def _install_with_micromamba(folder, package, name):
    if not shutil.which("micromamba"):
        raise Unavailable(f"it needs {name} on the PATH, or micromamba to install that")
    _run("micromamba", "create", "--yes", "--prefix", folder, "--channel", "conda-forge", package)


def _run(*command, **options):
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout.strip()
    except subprocess.CalledProcessError as fault:
        raise Unavailable(f"{Path(command[0]).name} failed: {fault.stderr.strip()[-300:]}") from None
    except OSError as fault:
        raise Unavailable(str(fault)) from None
