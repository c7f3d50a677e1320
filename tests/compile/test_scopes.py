"""A team's rules in its own folder, and the keys that say who gets a document."""

import json

import pytest

import playbind
from support.project import activity, document


@pytest.fixture
def mono(project):
    project.write({"playbind.toml": 'scoped_rules = "on-demand"\nscopes = ["web", "packages/*"]\n'})
    project.write({"web/app.ts": "", "packages/api/app.py": "", "packages/[id]/app.py": ""})
    return project.content({"review.md": activity("first"), "first.md": "FIRST\n", "debug.md": activity()})


def text(project, *paths, activities=(), **options):
    return project.playbook().instructions(activities, paths, **options)


def held(project, id, name="review"):
    return next(one for one in project.bundle(name)["documents"] if one["id"] == id)


def codes(project):
    return [(found.severity, found.code) for found in playbind.build(project.root).diagnostics]


def test_a_scopes_document_applies_below_its_folder_alone(mono):
    mono.write(
        {"web/.instructions/a/b.md": "WEB\n", "packages/[id]/.instructions/c.md": "BRACKETS\n"}
    ).build()
    assert ["WEB" in text(mono, path) for path in ("web/x/y.ts", "website/a.ts", "a/web/b.ts")] == [1, 0, 0]
    assert ["BRACKETS" in text(mono, path) for path in ("packages/[id]/a.py", "packages/i/a.py")] == [1, 0]
    found = held(mono, "web:a/b")
    assert (found["scope"], found["source"]) == ("web", "web/.instructions/a/b.md")
    # A reader that knows nothing of scopes needs just these.
    assert found["front_matter"] == {"applies_to": ["web/**"], "always": True}


@pytest.mark.parametrize(
    ("globs", "inside", "outside"),
    [
        (["*.ts"], "web/deep/a.ts", "a.ts"),
        (["forms/**"], "web/forms/a.ts", "forms/a.ts"),
        (["/app.ts"], "web/app.ts", "web/deep/app.ts"),
        (["!*.md"], "web/a.ts", "packages/api/a.ts"),
    ],
)
def test_its_own_globs_count_from_the_scope(mono, globs, inside, outside):
    mono.write({"web/.instructions/a.md": document(body="RULE\n", applies_to=globs)}).build()
    assert ("RULE" in text(mono, inside), "RULE" in text(mono, outside)) == (True, False)


def test_a_bare_reference_is_looked_up_in_the_scope_and_then_in_content(mono):
    mono.content({"style.md": "", "testing.md": "", "shared/x.md": "# Part\n"})
    off = document(always=False, body="# Part\n")
    mono.write({f"web/.instructions/{name}.md": off for name in ("style", "own/y", "own/z")})
    mono.write({"packages/[id]/.instructions/db.md": off})
    typed = [
        "style",
        "testing",
        "shared/*",
        "own/y#part",
        "./own/z.md",
        "../../content/style.md",
        "packages/[id]:d*",
    ]
    mono.write({"web/.instructions/testing.md": document(*typed)}).build(strict=True)
    assert mono.bundle("review")["requires"]["web:testing"] == [
        *("web:style", "testing", "shared/x", "web:own/y#part", "web:own/z", "style", "packages/[id]:db")
    ]


def test_only_a_glob_that_names_scopes_reaches_into_them(mono):
    mono.write({"web/.instructions/a.md": document(always=False)})
    mono.content({"review.md": activity("**"), "debug.md": activity("*:a")}).build()
    assert (mono.order("review"), mono.order("debug")) == (["first", "review"], ["web:a", "debug"])


def test_an_unknown_reference_says_where_in_the_scope_to_put_it(mono):
    mono.write({"web/.instructions/a.md": ""}).content({"debug.md": activity("web:unheard-of")})
    assert "web/.instructions/unheard-of.md" in mono.errors()[0].help


def test_required_by_adds_after_the_activitys_own_requirements_by_id(mono):
    mono.content({"z.md": document(required_by="rev*"), "b.md": document(required_by=["Review", "debug"])})
    mono.write({"web/.instructions/a11y.md": document(body="A11Y\n", required_by=["review"])}).build(
        strict=True
    )
    assert mono.order("review") == ["first", "b", "web:a11y", "z", "review"]
    assert mono.order("debug") == ["b", "debug"]
    assert "A11Y" in text(mono, "web/app.ts", activities="review")
    assert "A11Y" not in text(mono, "web/app.ts") + text(mono, "a.py", activities="review")


def test_an_edit_touches_only_the_files_that_hold_the_document(mono):
    path = "web/.instructions/a11y.md"
    mono.write({path: document(required_by=["review"])}).build()
    edited = mono.write({path: document(body="New.\n", required_by=["review"])}).build()
    assert edited.written == ("dist/activities/review.json",)


def test_an_activity_in_a_scope_is_of_use_there(mono):
    mono.write({"web/.instructions/deploy.md": activity()}).build()
    (route,) = (one for one in mono.playbook().activities if one.name == "deploy")
    assert route.applies_to == ("web/**",)


def test_a_project_may_keep_everything_in_scopes(project):
    project.write({"playbind.toml": 'scopes = "web"', "web/.instructions/a.md": "RULE\n"}).build(strict=True)
    assert "RULE" in text(project, "web/a.ts")


@pytest.mark.parametrize("pattern", ["**", "a/**/c", "*/*/c"])
def test_a_scope_may_be_found_at_any_depth(project, pattern):
    project.write({"playbind.toml": f'scopes = ["{pattern}"]', "a/b/c/.instructions/x.md": ""})
    project.write({"a/node_modules/c/.instructions/x.md": ""}).build()
    assert [one["id"] for one in json.loads(project.read("dist/always.json"))["documents"]] == ["a/b/c:x"]


def test_a_scope_that_matches_no_folder_changes_nothing(mono):
    mono.build()
    before = mono.files()
    (found,) = mono.write({"playbind.toml": '\nscopes = ["web", "wbe"]'}).errors()
    assert (found.code, found.path, found.line, mono.files()) == ("unknown-scope", "playbind.toml", 2, before)


@pytest.mark.parametrize("scopes", ['["{web,api}"]', '"{web,api}"', '["{w*,a?i}/.instructions"]'])
def test_braces_in_scopes_are_choices(project, scopes):
    project.write({"playbind.toml": f"scopes = {scopes}"})
    project.write({f"{name}/.instructions/a.md": f"{name}-rule\n" for name in ("web", "api", "db")}).build()
    given = project.run("get", "--path", "web/a", "--path", "api/a", "--path", "db/a").stdout
    assert ("web-rule" in given, "api-rule" in given, "db-rule" in given) == (True, True, False)


def test_a_choice_in_scopes_that_matches_no_folder_is_an_error(project):
    project.write({"playbind.toml": 'scopes = ["{web,apl}"]', "web/.instructions/a.md": "Text.\n"})
    assert [diagnostic.message for diagnostic in project.errors()] == ['the scope "apl" matches no folder']


@pytest.mark.parametrize(
    "settings",
    [
        {"shop/playbind.toml": ""},
        {"shop/pyproject.toml": "[tool.playbind]"},
        {"shop/content/a.md": "", "shop/dist/playbook.json": "{}"},
    ],
)
def test_a_project_inside_another_is_pointed_out(project, settings):
    project.content({"a.md": document(always=True)}).write(settings | {"lib/pyproject.toml": ""}).build()
    said = "shop/ is a playbind project of its own"
    assert 'not given here: "shop"' in project.run("get", "--path", "shop/src/a.py").stdout
    assert 'not given here: "shop"' in project.playbook().instructions(paths=["shop"], conversation="c")
    assert "of its own" not in project.run("get", "--path", "lib/a.py").output
    output = project.run("lint").output
    assert said in output
    assert output.count("[inner-project]") == 1


@pytest.mark.parametrize("scope", ["..", "../x", "/etc", "."])
def test_a_scope_outside_the_root_is_refused(mono, scope):
    with pytest.raises(playbind.PlaybindError, match="scopes"):
        mono.write({"playbind.toml": f'scopes = ["{scope}"]'}).build()


@pytest.mark.parametrize(
    "keys",
    [
        {"required_by": "2027-03-01"},
        {"required_by": {"who": "legal"}},
        {"agent_tools": ["claude", "ruff"]},
        {"Agent-Tools": {"lint": "ruff"}},
        {"replaces": "the old wiki page"},
        {"replaces": "absent:rules/a"},
        {"on_request": True},
    ],
)
def test_a_key_that_would_have_no_effect_fails_the_build(mono, keys):
    mono.content({"first.md": document(body="FIRST\n", **keys)})
    assert [severity for severity, _ in codes(mono)] == ["error"]


@pytest.mark.parametrize("keys", [{"on_request": "yes"}, {"disable-model-invocation": True}])
def test_either_spelling_makes_an_activity_manual(mono, keys):
    mono.content({"debug.md": activity(**keys)}).build(strict=True)
    assert [one.name for one in mono.playbook().manifest.activities if one.on_request] == ["debug"]


@pytest.mark.parametrize("by_way_of", [False, True])
def test_a_link_stays_where_its_target_reaches_only_some_tools(mono, by_way_of):
    mine = document(*["target"] * by_way_of, always=True, agent_tools="claude")
    mono.content({"target.md": "Text.\n", "mine.md": mine})
    name = "target" if by_way_of else "mine"
    mono.content({"first.md": f"See [this]({name}.md).\n"}).build()
    assert f"content/{name}.md" in text(mono, activities="review", tool="codex")


def test_on_demand_a_budget_counts_what_a_call_gets(mono):
    mono.write({"web/.instructions/big.md": "Many words here. " * 300})
    task = {"kind": "task", "budget": 100}
    mono.content(
        {"debug.md": activity(budget=100), "t.md": document(**task, writable=["packages/**"])}
    ).build()
    mono.content({"t.md": document(**task, writable=["web/*.ts"])})
    assert [(found.code, found.path) for found in mono.errors()] == [("over-budget", "content/t.md")]
    mono.write({"playbind.toml": 'scopes = ["web"]'})
    assert [found.path for found in mono.errors()] == ["content/debug.md", "content/t.md"]


def test_a_workflows_budget_counts_only_what_its_steps_get(project):
    flow = {
        "kind": "workflow",
        "description": "Go.",
        "steps": {"a": {}},
        "budget": 100,
        "body": "## a\n\nGo.\n",
    }
    project.content({"big.md": document(body="Many words here. " * 300, always=True)})
    project.content({"flow.md": document(**flow)}).build()
    assert project.content({"flow.md": document("big", **flow)}).errors()[0].code == "over-budget"


def test_a_scope_may_be_named_by_its_instructions_folder(project):
    project.write(
        {"playbind.toml": 'scopes = ["*/.instructions/"]\n', "web/.instructions/a.md": "WEB\n"}
    ).build()
    assert "WEB" in project.run("get", "--path", "web/a.py").stdout


def test_a_scope_that_is_not_checked_out_is_pointed_out(project):
    project.content({"go.md": activity()})
    project.write({"playbind.toml": 'scopes = ["web"]\n', ".gitmodules": '[submodule "web"]\n\tpath = web\n'})
    (project.root / "web").mkdir()
    assert [found.code for found in project.build().diagnostics] == ["empty-submodule"]
    assert not project.write({"web/a.py": ""}).build().diagnostics
