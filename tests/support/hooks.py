"""Send a project's hooks the events of Claude Code, or of another tool."""

import json
import time
from dataclasses import dataclass, field

from support.project import Project, activity, document


def with_rules(project, settings=""):
    """A prefix, and rules for SQL files and for web/, built and committed."""
    project.write(
        {"playbind.toml": f'scoped_rules = "on-demand"\n{settings}', "db/a.sql": "", "web/a.ts": ""}
    )
    project.content({"go.md": activity(body="GO\n"), "base.md": document(body="BASE\n", always=True)})
    rule(project, "sql", "SQL-RULE\n", "*.sql")
    rule(project, "web", "WEB-RULE\n", "web/**").build()
    return project.commit()


def rule(project, name, body, *globs, **keys):
    return project.content({f"{name}.md": document(body=body, always=True, applies_to=globs, **keys)})


def a_moment_later():
    """Longer than one tick of the clock that stamps files."""
    time.sleep(0.02)


@dataclass
class Hooks:
    project: Project
    tool: str = "claude"
    flag: str = "--enforce"
    fields: dict = field(default_factory=dict)  # of every event

    def send(self, name, **fields):
        """The answer, as data."""
        event = {"hook_event_name": name, "session_id": "one", "cwd": str(self.project.root)}
        result = self.project.run(
            "hook", self.tool, *self.flag.split(), input=json.dumps(event | self.fields | fields)
        )
        assert (result.exit_code, result.stderr) == (0, "")
        return json.loads(result.stdout or "{}")

    def text(self, name, **fields):
        """What the model is given. The hook must not have failed."""
        answer = self.send(name, **fields)
        assert "systemMessage" not in answer, answer
        answer |= answer.pop("hookSpecificOutput", {})
        assert answer.get("permissionDecision") in (None, "deny")
        keys = ("additionalContext", "permissionDecisionReason", "reason")
        return next((answer[key] for key in keys if key in answer), "")

    def start(self, source="startup", **fields):
        return self.text("SessionStart", source=source, **fields)

    def read(self, path, **fields):
        return self.text("PostToolUse", tool_name="Read", tool_input={"file_path": path}, **fields)

    def edit(self, path, new="", **fields):
        return self.text(
            "PreToolUse", tool_name="Edit", tool_input={"file_path": path, "new_string": new}, **fields
        )

    def create(self, path, content, **fields):
        arguments = {"file_path": path, "content": content}
        return self.text("PreToolUse", tool_name="Write", tool_input=arguments, **fields)

    def command(self, text, **fields):
        return self.text("PreToolUse", tool_name="Bash", tool_input={"command": text}, **fields)

    def fail(self, output):
        return self.text("PostToolUseFailure", tool_name="Bash", tool_input={"command": "test"}, error=output)

    def stop(self, **fields):
        return self.text("Stop", **fields)

    def write(self, files):
        """As from a shell."""
        a_moment_later()
        self.project.write(files)
        return self
