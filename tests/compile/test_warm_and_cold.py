"""Settings, scopes, packages and exports change at random. Every way to build must agree with a cold one."""

import random

from playbind.adopt.export.run import plan_exports
from playbind.compile.build import build, plan_build
from playbind.compile.workspace import Workspace
from support.packages import package, publisher
from support.project import activity, document

SETTINGS = {
    "scopes": ['["web"]', '["*"]', "[]", '["**"]'],
    "scoped_rules": ['"all"', '"on-demand"'],
    "exports": ["[]", '["codex"]', '["claude", "codex"]'],
    "precedence": ['["system", "repo", "task", "user"]', '["user", "task", "repo", "system"]'],
    "packages.company.skip": ["[]", '["rules/java"]', '["activities/review"]'],
}
FILES = {
    "web/.instructions/style.md": [
        None,
        "WEB\n",
        document(required_by=["review"]),
        document(applies_to=["*.ts"]),
    ],
    "web/.instructions/main.md": [None, document("style", body="See [style](style.md).\n")],
    "api/.instructions/style.md": [None, "API\n", document(agent_tools=["codex"])],
    "content/style.md": ["SHARED\n", document(always=True, layer="user")],
    "content/ours.md": [None, document(replaces="company:rules/testing"), "OURS\n"],
    "content/go.md": [
        activity(),
        activity("company:rules/**", budget=500),
        activity("style", on_request=True),
    ],
    "content/go/run.sh": [None, "one\n", "two\n"],
    "web/AGENTS.md": [None, "By hand.\n"],
}


def test_a_kept_workspace_and_a_cached_one_agree_with_a_cold_one(project):
    rng = random.Random(0)
    project.write({"web/a.ts": "", "api/a.py": "", "content/go.md": activity(), "content/style.md": "S\n"})
    package(project, "add", "company", publisher(project).root)
    settings = {"packages.company.git": f"'{project.root.parent / 'company'}'"}
    kept = Workspace.open(project.root)
    for _ in range(30):
        if (name := rng.choice([*SETTINGS, *FILES])) in SETTINGS:
            settings[name] = rng.choice(SETTINGS[name])
            project.write({"playbind.toml": "".join(f"{key} = {one}\n" for key, one in settings.items())})
        else:
            project.write({name: ""}).write({name: rng.choice(FILES[name])})
        warm = build(rng.choice([kept, Workspace.open(project.root)]), plan_exports)
        cold = Workspace.open(project.root, use_cache=False)
        edits, report = plan_build(cold, plan_exports if cold.settings.exports else None)
        assert (warm.diagnostics, warm.documents) == (report.diagnostics, report.documents)
        if report.ok:
            assert {path: (project.root / path).read_bytes() for path in edits.files} == edits.files
            assert not edits.removed
