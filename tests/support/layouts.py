"""Make up a team's instruction files, migrate them, and judge the result without playbind's own check.

Each text holds a unique mark. The judge reads a fresh clone, so it sees only what git commits, and leaves
links to the operating system. It knows the tools from their manuals, and shares no code with the importer.
"""

import os
import random
import re
import shutil
import tomllib
from fnmatch import fnmatch

import yaml

from support.importing import skill
from support.project import Project

TOOLS = ("claude", "codex", "gemini", "cursor")
FOLDERS = ("", "web/", "web/[id]/", "api/")
PROBES = [f"{folder}{name}" for folder in FOLDERS for name in ("a.py", "a.ts")]
MARK = re.compile(r"MARK\d+")
SKILLS = {
    "claude": [".claude"],
    "codex": [".agents"],
    "gemini": [".agents", ".gemini"],
    "cursor": [".cursor"],
}
IGNORED = (
    ".claude/skills/",
    ".claude/rules/",
    ".agents/",
    "GEMINI.md",
    ".mcp.json",
    "api/*.md",
    ".instructions",
)


def lay_out(project, chance):
    marks = (f"MARK{number}" for number in range(1000))
    files, links = dict.fromkeys(PROBES, ""), {}

    def text(imports_from=None):
        if imports_from is None or chance.random() < 0.6:
            return f"Follow {next(marks)}.\n"
        files[f"{imports_from}notes/{(name := next(marks).lower())}.md"] = text()
        return f"{text()}\n@notes/{name}.md\n"

    for folder in FOLDERS:
        for name, odds in {"AGENTS": 0.6, "CLAUDE": 0.3, "GEMINI": 0.2, "AGENTS.override": 0.1}.items():
            if name in ("CLAUDE", "GEMINI") and f"{folder}AGENTS.md" in files and chance.random() < 0.3:
                links[f"{folder}{name}.md"] = "AGENTS.md"
            elif chance.random() < odds:
                files[f"{folder}{name}.md"] = text(folder)
    maybe = {
        ".claude/rules/py.md": f"---\npaths: ['**/*.py']\n---\n{text()}",
        ".cursor/rules/ts.mdc": f"---\nglobs: web/**/*.ts\n---\n{text()}",
        ".claude/commands/db/apply.md": f"---\nargument-hint: TABLE\n---\n{text()}",
        ".cursor/commands/tidy.md": text(),
        ".gemini/commands/plan.toml": f'prompt = "{text().strip()}"\n',
    }
    files |= {path: data for path, data in maybe.items() if chance.random() < 0.3}
    for name in chance.sample(["ship", "wipe", "lint"], chance.randint(0, 3)):
        top = chance.choice([".claude", ".agents", ".agents", ".gemini", "web/.claude", "api/.agents"])
        keys = {"disable_model_invocation": "true", "argument_hint": "VERSION"}
        folder = f"{top}/skills/{name}"
        files[f"{folder}/SKILL.md"] = skill(
            name, text(), **{k: v for k, v in keys.items() if chance.random() < 0.3}
        )
        if chance.random() < 0.5:
            files[f"{folder}/scripts/run.sh"] = f"echo {name}\n"
        if top == ".agents" and chance.random() < 0.3:
            files[f"{folder}/agents/openai.yaml"] = "policy:\n  allow_implicit_invocation: false\n"
        if top == ".agents" and chance.random() < 0.5:
            links[f".claude/skills/{name}"] = f"../../{folder}"
    if not any(path.startswith(".claude/skills") for path in (*files, *links)) and chance.random() < 0.5:
        links |= (
            {".claude/skills": "../.agents/skills"} if any(".agents/" in one[:8] for one in files) else {}
        )
    project.write(files)
    for path in project.root.rglob("run.sh"):
        path.chmod(0o755)
    for path, target in links.items():
        (project.root / path).parent.mkdir(parents=True, exist_ok=True)
        (project.root / path).symlink_to(target)
    # Added later, so that what is committed already stays so.
    project.commit().write({".gitignore": "".join(f"{one}\n" for one in IGNORED if chance.random() < 0.15)})


def migrate(project, seed, *arguments):
    """What the tools lost, the marks whose originals went, and those whose originals stayed."""
    chance = random.Random(seed)
    lay_out(project, chance)
    first, marks = facts(project), _marks_by_hand(project)
    project.run("import")
    for tool in TOOLS:
        if chance.choice([True, True, True, False]):
            project.run("export", tool)
    before = facts(project)
    done = project.run("import", "--move", *arguments)
    assert done.exit_code in (0, 1), done.output
    after, moved = facts(project), marks - _marks_by_hand(project)
    # What an export gave a tool beyond its originals is no promise of the move's.
    had = {fact for fact in first if fact in before or fact[-1] in moved}
    return sorted(had - after), moved, marks - moved


def facts(project):
    """Each is a tool, an occasion and a mark that the tool gets on it."""
    clone = project.root.with_name("clone")
    shutil.rmtree(clone, ignore_errors=True)
    project.commit().git("clone", "--quiet", ".", str(clone))
    found = set()
    for tool in TOOLS:
        rules = {probe: _rules(clone, tool, probe) for probe in PROBES}
        commands = list(_commands(clone, tool))
        found |= {(tool, probe, mark) for probe, text in rules.items() for mark in MARK.findall(text)}
        found |= {(tool, one, mark) for ways, text in commands for one in ways for mark in MARK.findall(text)}
    return found


def _rules(root, tool, probe):
    folders = [root / folder for folder in FOLDERS if probe.startswith(folder)]

    def first_of(*names):
        return [
            next((one / name for name in names if (one / name).exists()), one / "none") for one in folders
        ]

    if tool == "codex":
        return "".join(map(_read, first_of("AGENTS.override.md", "AGENTS.md")))
    if tool == "gemini":
        return "".join(map(_with_imports, first_of("GEMINI.md")))
    if tool == "claude":
        files = first_of("CLAUDE.md", *["AGENTS.md"] * (not (root / "CLAUDE.md").exists()))
        rules = ((_keys(one).get("paths"), one) for one in root.glob(".claude/rules/*.md"))
        return "".join(map(_with_imports, files + [one for globs, one in rules if _matches(globs, probe)]))
    texts = map(_read, root.glob(".cursor/rules/*.mdc"))
    globs = ((re.findall(r"(?m)^globs: (.*)", text), text) for text in texts)
    return "".join(text for found, text in globs if _matches(found and found[0].split(","), probe))


def _commands(root, tool):
    """For each, all that can be said of how it starts and what it brings, and its text."""
    for folder in FOLDERS:
        for file in (one for top in SKILLS[tool] for one in _skills_in(root / folder / top / "skills")):
            keys, policy = _keys(file), _read(file.with_name("agents") / "openai.yaml")
            manual = {"codex": "invocation: false" in policy, "gemini": False}
            manual = manual.get(tool, bool(keys.get("disable-model-invocation")))
            yield _ways(tool, folder + keys["name"], manual, keys, file.parent), _read(file)
    top = root / f".{tool}/commands"
    for file in top.rglob("*.*"):
        name = "-".join(file.relative_to(top).with_suffix("").parts)
        text = tomllib.loads(_read(file))["prompt"] if tool == "gemini" else _read(file)
        yield _ways(tool, name, tool != "claude", _keys(file), file), text


def _ways(tool, name, manual, keys, folder):
    start, script = f"{name}, {'manual' if manual else 'automatic'}", folder / "scripts/run.sh"
    hint = [f"{start}, hint {keys['argument-hint']}"] if tool == "claude" and "argument-hint" in keys else []
    return [start, *hint, *[f"{start}, runs {_read(script)}"] * os.access(script, os.X_OK)]


def _marks_by_hand(project):
    """The marks that still stand in a file of the team's own."""
    files = (one for one in project.root.rglob("*") if one.suffix in (".md", ".mdc", ".toml"))
    texts = (
        _read(one)
        for one in files
        if not {"content", ".instructions"} & set(one.relative_to(project.root).parts)
    )
    own = (re.sub(r"(?s)<!-- playbind:begin.*playbind:end -->", "", text) for text in texts)
    return {mark for text in own if "playbind:generated" not in text for mark in MARK.findall(text)}


def _skills_in(folder):
    return (
        [one / "SKILL.md" for one in folder.iterdir() if (one / "SKILL.md").is_file()]
        if folder.is_dir()
        else []
    )


def _matches(globs, path):
    plain = (re.sub(r"\\(.)", r"[\1]", glob) for glob in globs or ["*"])
    return any(fnmatch(path, glob.replace("**/", "*")) for glob in plain)


def _with_imports(file):
    text = _read(file)
    return text + "".join(_with_imports(file.parent / path) for path in re.findall(r"(?m)^@(\S+)", text))


def _keys(file):
    found = re.match(r"(?s)---\n(.*?)\n---", _read(file))
    return yaml.safe_load(found[1]) if found else {}


def _read(file):
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def new_project(folder):
    (folder / "project").mkdir(parents=True)
    return Project((folder / "project").resolve())
