"""Projects with checked rules."""

import json

from playbind.checks.rules import checks_in
from support.project import document


def example(mark, code, language="python"):
    return f"\n```{language} {mark}\n{code}\n```\n"


def rule(enforce, body="The reason.\n", **keys):
    return document(body=body, enforce=enforce, **keys)


NO_PRINT = rule({"forbid_code": "print($$$)"}, "Use the logger.\n" + example("bad", "print(1)"))


def start(project, rules, files=None):
    """Commit these rules, by id, and these files, on the branch main."""
    project.write({"playbind.toml": "auto_build = true\n", ".gitignore": "dist/\n", **(files or {})})
    return project.content({f"{id}.md": text for id, text in rules.items()}).commit()


def checks_of(project):
    project.build()
    return checks_in(project.playbook().always().documents)


def verify(project, *arguments):
    """The JSON, with the exit code under "code"."""
    result = project.run("verify", "--json", *arguments)
    return json.loads(result.stdout) | {"code": result.exit_code}


def violations(project, *arguments):
    """Such as "rule path:line". It also insists that the exit code agrees."""
    report = verify(project, *arguments)
    diagnostics = report["diagnostics"]
    assert report["code"] == any(entry["severity"] == "error" for entry in diagnostics), report
    return ["{rule} {path}:{line}".format_map(entry) for entry in diagnostics if entry["code"] == "violation"]
