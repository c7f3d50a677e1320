"""The benchmark for real models, run on a scripted one whose score is known."""

import json
import re
import subprocess
import sys

from support.model_server import Use, model_server
from support.project import CHECKOUT


def respond(request):
    """Always chooses one activity, copies the facts well, and sends every customer to the manager."""
    if "tools" in request.body:
        return Use("getInstructions", {"activities": ["ci-pipeline"]})
    if "response_format" not in request.body:
        return "Hello."
    text = request.body["messages"][1]["content"]
    order = re.search(r"[A-Z]-\d{4}", text)[0]
    amount = max(map(int, re.findall(r"\$(\d+)", text)), default=0)
    answer = {"order": order, "amount": amount, "reason": "late", "reply": f"A manager will see {order}."}
    return {key: answer[key] for key in request.body["response_format"]["json_schema"]["schema"]["required"]}


def test_both_conditions_get_the_same_checks_and_a_run_resumes(tmp_path):
    results = tmp_path / "results.jsonl"
    done = {"setup": {"model": "openai:tiny", "routes": None}, "condition": "all listed", "case": 0}
    results.write_text(json.dumps(done | {"right": False}) + "\n")
    with model_server() as model:
        model.respond = respond
        script = [sys.executable, "-X", "utf8", CHECKOUT / "tests/benchmarks/real_model"]
        options = [*model.options(), "--results", results, "--requests", "2", "--jobs", "2"]
        run = subprocess.run([*script, *options], capture_output=True, encoding="utf-8")
    assert run.returncode == 0, run.stderr
    assert sum("tools" in request.body for request in model.requests) == 3
    assert "with all activities listed | 0 of 2, 0% (0–66%)" in run.stdout
    assert "with the ranked list | 1 of 2, 50% (9–91%)" in run.stdout
    assert re.search(r"One prompt \| 1 of 2.*?\| 1 of 2.*\| 2\.0 \|", run.stdout)
    assert re.search(r"Workflow \| 1 of 2.*?\| 1 of 2.*\| 4\.0 \|", run.stdout)
