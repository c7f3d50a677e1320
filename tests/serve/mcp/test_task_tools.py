import pytest

from playbind.base.store import open_store
from playbind.deliver.guard import Guard
from playbind.serve.mcp.offered import offered_tools
from playbind.serve.mcp.tool import McpCall, ServerOptions
from support.mcp_client import handle_in, in_process, more_in, over_stdio
from support.mcp_project import LONG_RULES, built
from support.project import document
from support.tasks import committed_task, events, python, start, task_json, write_task


def get_task(project, store_url=None, limit=38_000, **arguments):
    playbook = project.playbook()
    tool = next(tool for tool in offered_tools(playbook, ServerOptions()) if tool.name == "getTask")
    with open_store(project.root, store_url) as store:
        arguments = {"task": "fix", **arguments}
        return tool.run(
            McpCall(arguments=arguments, playbook=playbook, guard=Guard(store), reply_limit=limit)
        )


def test_get_task_follows_the_scope_and_gives_more_on_request(project):
    project.write({"playbind.toml": 'scoped_rules = "on-demand"\n'})
    project.content({"sql.md": document(body="Name each column.\n", applies_to=["db/**"])})
    first = get_task(committed_task(project, requires=["sql"]))
    assert ("Name each column." in first, "Left out: instructions for" in first) == (False, True)
    assert "The baseline is the work tree as it is now" in first
    more = get_task(project, paths=["db/a.sql"], conversation=handle_in(first))
    assert ("Name each column." in more, "Fix it." in more, "The baseline" in more) == (True, False, False)
    assert "Withdrawn" not in more + get_task(project, conversation=handle_in(first))


def test_a_project_without_tasks_has_no_task_tools(project):
    tools = offered_tools(built(project).playbook(), ServerOptions(allow_code=True))
    assert [tool.name for tool in tools] == ["getInstructions"]


def test_without_allow_code_no_check_can_be_run(project):
    with in_process(committed_task(project, checks=["echo x> ran"])) as agent:
        assert {tool.name for tool in agent.list_tools().tools} == {"askTask", "getInstructions", "getTask"}
        assert "run `playbind task verify fix`" in agent.call("getTask", {"task": "fix"})
        with pytest.raises(Exception, match="verifyTask"):
            agent.call("verifyTask", {"task": "fix"})
    assert not (project.root / "ran").exists()


def test_the_whole_cycle_beside_the_command_line(project):
    # The check reads its input, which must not be the client's messages.
    committed_task(project, checks=[python("import sys; print('noise', sys.stdin.read())")], retries=1)
    fix = {"task": "fix"}
    with over_stdio(project, "--allow-code") as agent:
        assert "has not been started" in agent.call("verifyTask", fix, error=True)
        handle = handle_in(agent.ask("go"))
        pack = agent.call("getTask", fix | {"conversation": handle})
        assert ("Fix it." in pack, "Go." in pack) == (True, False)

        project.write({"other.txt": "new"})
        failure = agent.call("verifyTask", fix)
        assert '"other.txt": modified, not writable' in failure
        assert "verify again. One more failure blocks the task." in failure
        assert "step: blocked\n" in agent.call("askTask", fix | {"question": "May I?", "block": True})
        project.run("task", "answer", "fix", "No.")
        repeat = agent.call("getTask", fix | {"conversation": handle})
        assert repeat.startswith("Nothing new")
        assert 'Answer: "No."\n\n=== status ===\ntask_id: fix\nstep: work\nretry_budget_left: 0\n' in repeat

        project.git("checkout", "other.txt")
        assert "step: done\n" in agent.call("verifyTask", fix | {"conversation": handle})
        assert "Fix it." in agent.call("getTask", fix | {"client_key": "one"})
        assert "Fix it." not in agent.call("getTask", fix | {"client_key": "one"})
    assert [event["event"] for event in events(project)] == [
        "started",
        "verified",
        "asked",
        "answered",
        "verified",
    ]


def test_a_new_contract_is_sent_once_it_is_in_force(project):
    handle = handle_in(get_task(committed_task(project)))
    write_task(project, writable=["docs/**"])
    assert "docs/**" not in get_task(project, conversation=handle)
    reply = get_task(start(project, "--again"), conversation=handle)
    assert "- `docs/**`" in reply
    assert "=== contract of fix (repo layer; replaces any earlier version" in reply


def test_the_status_ends_the_last_page_and_is_fresh(project):
    pages = [get_task(committed_task(project, body="".join(LONG_RULES)), limit=4000)]
    task_json(project, "ask", "Which?")
    while more := more_in(pages[-1]):
        pages.append(get_task(project, limit=4000, **more))
    assert len(pages) > 1
    assert all("".join(pages).count(rule) == 1 for rule in LONG_RULES)
    assert pages[-1].endswith('"question": "Which?"}]\nlast_check: none\n')


def test_outside_a_repository_the_pack_still_comes(project):
    reply = get_task(write_task(project))
    assert "Fix it." in reply
    assert "run `git init`" in reply.splitlines()[-1]


def test_state_stays_with_the_tree_beside_a_shared_store(project, postgres_url):
    get_task(committed_task(project.write({"playbind.toml": 'project = "shop"\n'})), postgres_url)
    assert task_json(project, "status")["step"] == "work"
