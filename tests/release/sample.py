"""The project that was given to the release, as its user wrote it."""

SETTINGS = 'project = "shop"\nexports = ["agents", "claude", "codex", "copilot", "cursor", "gemini"]\n'

SAFETY = """---
always: true
layer: system
---
# Safety

Never print a customer's address.
"""

MIGRATIONS = """---
always: true
applies_to: ["*.sql"]
---
# Migrations

Give every migration a way back.
"""

TESTING = """# Testing

<!-- For writers only. -->

## Unit tests

Test one thing at a time. Перевіряйте межі.

```sh
pytest -q
```

## Slow tests

| Kind | When |
|---|---|
| browser | before a merge |
"""

REVIEW = """---
kind: activity
description: Review a change.
requires: [rules/testing#unit-tests]
---
# Review

1. Read the whole diff first.
2. Name each risk.
"""

IMPLEMENT = """---
kind: activity
description: Build a feature.
requires: [rules/testing]
---
# Implement

Write the smallest change that works.
"""

DEPLOY = """---
kind: activity
description: Ship to production.
---
# Deploy

Ship on a weekday.
"""

TASK = """---
kind: task
activities: [implement]
writable: [src/**]
read_only:
  - {path: specs/prices.txt, why: the source of truth}
checks: [git diff --check]
retries: 2
---
Add a total to the receipt.

## Escalation

- A change of price needs a person.
"""

WORKFLOW = """---
kind: workflow
description: Answer a request for a refund.
input: {type: object, required: [text], properties: {text: {type: string}}}
steps:
  read:
    output: {type: object, required: [amount], properties: {amount: {type: number}}}
    validate: refund_steps:amount_is_in_text
    retry: {attempts: 2, backoff: 0}
    on_failure: approve
    next:
      - {when: read.amount > 100, to: approve}
      - {to: pay}
  approve: {human: true, uses: [input, read], next: pay}
  pay: {call: "refund_steps:pay", next: reply}
  reply: {uses: [input, pay], requires: [rules/testing#slow-tests]}
---

## Read

Give the amount that the customer wants back.

## Approve

Decide whether to refund this.

## Reply

Tell the customer the outcome.
"""

STEPS = """def amount_is_in_text(answer, state):
    return str(answer["amount"]) in state["input"]["text"]


def pay(state):
    return {"paid": state["read"]["amount"]}
"""

FILES = {
    "playbind.toml": SETTINGS,
    "content/rules/safety.md": SAFETY,
    "content/rules/migrations.md": MIGRATIONS,
    "content/rules/testing.md": TESTING,
    "content/activities/review.md": REVIEW,
    "content/activities/implement.md": IMPLEMENT,
    "content/activities/deploy.md": DEPLOY,
    "content/tasks/add-total.md": TASK,
    "content/workflows/refund.md": WORKFLOW,
    "content/workflows/refund_steps.py": STEPS,
    "answers.json": '{"read": {"amount": 250}, "reply": "It is on its way."}\n',
    "request.json": '{"text": "Please refund the 250 that I paid."}\n',
    "specs/prices.txt": "tea 3\n",
    "src/receipt.txt": "tea\n",
    # The user's own text and settings, in files that playbind shares.
    "AGENTS.md": "# Shop\n\nAsk before you add a dependency.\n",
    ".mcp.json": '{"mcpServers": {"other": {"command": "other-server"}}}\n',
}
CONNECTED_TOOLS = ("claude", "codex", "copilot", "cursor", "gemini")

# Only the task's stored baseline tells these two apart: neither is committed.
BEFORE_THE_TASK = {"notes.txt": "Out of scope, but here before the task began.\n"}
DURING_THE_TASK = {"src/receipt.txt": "tea\ntotal\n", "specs/prices.txt": "tea 4\n"}

# What follows was added for the second release.

PACKAGE = {
    "content/rules/money.md": "---\nalways: true\n---\n# Money\n\nKeep money in whole cents.\n",
    "content/activities/audit.md": "---\nkind: activity\ndescription: Audit the books.\n---\nCount twice.\n",
}

TWO_QUESTIONS = """---
kind: workflow
description: Place an order.
steps:
  stock: {human: true, next: budget}
  budget: {human: true, uses: [stock]}
---

## Stock

Is it out of stock?

## Budget

Can we afford it?
"""

SECOND_FILES = {
    "content/workflows/order.md": TWO_QUESTIONS,
    "content/rules/web.md": '---\nalways: true\napplies_to: ["web/**"]\n---\n# Web\n\nLabel every field.\n',
    "web/index.html": "<p>Tea</p>\n",
    ".claude/settings.json": '{"permissions": {"allow": ["Bash(make test)"]}}\n',
}

EDIT_EVENT = {
    "hook_event_name": "PreToolUse",
    "session_id": "wednesday",
    "tool_name": "Edit",
    "tool_input": {"file_path": "src/orders.sql"},
}
