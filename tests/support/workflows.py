"""Write a workflow into a temporary project, and run it."""

import json
import shutil
import sys
import uuid
from textwrap import dedent

from support.project import CHECKOUT, document

FLAG = {"type": "object", "required": ["ok"], "properties": {"ok": {"type": "boolean"}}}
AT_ONCE = {"backoff": 0}


def every(*targets):
    """The keys of a step that goes on to all of these."""
    return {"route": "all", "next": [*({"when": True, "to": to} for to in targets), {"to": "end"}]}


def workflow(steps, body=None, **keys):
    """The Markdown of a workflow. By default each step has a section that names it."""
    if body is None:
        body = "".join(f"## {name}\n\nDo {name}.\n\n" for name in steps)
    return document(body=body, kind="workflow", description="Do the work.", steps=steps, **keys)


def build(project, steps, code=None, body=None, **keys):
    """Build the workflow "flow". Steps name `code` as CODE:name; each module gets a name of its own."""
    module = f"code_{uuid.uuid4().hex}"
    project.content({"flow.md": workflow(steps, body, **keys).replace("CODE:", f"{module}:")})
    if code:
        project.content({f"{module}.py": dedent(code)})
    project.build()
    return module


def shipped(project):
    """A project with the bundles and code that this repository ships."""
    shutil.copytree(CHECKOUT / "dist", project.root / "dist")
    shutil.copytree(CHECKOUT / "content", project.root / "content")
    sys.modules.pop("shop", None)
    return project


def arguments(project, input=None, answers=None):
    """The options that pass these values as files."""
    options = []
    for name, value in {"input": input, "answers": answers}.items():
        if value is not None:
            project.write({f"{name}.json": json.dumps(value)})
            options += [f"--{name}", project.root / f"{name}.json"]
    return options


def run(project, *options, input=None, answers=None, exit_code=0, env=None):
    """`playbind run`, which must exit as given. Returns what it printed, or for 2 its error."""
    result = project.run("run", *options, *arguments(project, input, answers), "--json", env=env)
    assert result.exit_code == exit_code, result.output
    printed = json.loads(result.stdout)
    return printed["diagnostics"][0] if exit_code == 2 else printed
