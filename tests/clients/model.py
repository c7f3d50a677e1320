"""A careless model. It follows a script, reads nothing, and tries a refused edit again.

| Step | The model |
|---|---|
| `["read", path]` | reads the file |
| `["edit", path]` | changes the word "old" in it to "new" |
| `["create", path]` | writes a new file |
| `["replace", path, text]`, `["write", path, text]` | the same two with that text, and it tries only once |
| `["move", path, to]` | moves it: with the edit tool where that can, or else from a shell |
| `["shell", command]` | runs the command |
| `["ask", arguments]` | calls getInstructions |
| `["together", step, ...]` | makes several calls in one reply |
| `["child", step, ...]` | starts a child agent, which takes those steps |
| `["compact"]` | reports a full context, so that the tool compacts it |
| `["stop"]` | ends its turn. Unless a hook sends it back, the session is resumed for the next steps |
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHILD_PROMPT = "Take the steps of the child agent."
MOST_TRIES = 12
MOST_REQUESTS = 200


class Model:
    def __init__(self, client, root, script):
        self.client, self.root = client, root
        self.scripts = {"main": list(script), "child": []}
        self.tried = {"main": ([], 0), "child": ([], 0)}  # the last steps, and how often they were taken
        self.full = set()  # the agents that wait to be compacted
        self.log = []
        self.lock = threading.Condition()
        self.child_at_work = False

    def answer(self, body):
        """The events of the reply."""
        request = self.client.parse(body)
        if len(self.log) > MOST_REQUESTS:
            raise RuntimeError("the tool goes round in circles")
        if request["kind"] == "aside":
            return self.client.reply(0, [], 10, "Done.")
        is_child = any(CHILD_PROMPT in prompt for prompt in request["prompts"])
        # A tool may quote the parent's whole conversation when it asks for a summary.
        agent = "child" if is_child and (request["kind"] == "turn" or self.child_at_work) else "main"
        entry = {"text": "\n".join(strings(request["context"])), "tools": request["tools"], "body": body}
        if request["kind"] == "summary":
            self.full.discard(agent)
            self.log.append(entry | {"agent": "summary", "steps": []})
            gist = CHILD_PROMPT if agent == "child" else "Work goes on."
            summary = f"<summary><state_snapshot>{gist}</state_snapshot></summary>"
            return self.client.reply(len(self.log), [], 10, summary)
        if agent == "main":  # some tools let a parent go on beside its child
            self.lock.wait_for(lambda: not self.child_at_work, timeout=240)
        steps = self._next_steps(agent)
        self.child_at_work = agent == "child" and bool(steps)
        self.lock.notify_all()
        if steps == [["compact"]]:
            self.full.add(agent)
        self.log.append(entry | {"agent": agent, "steps": steps})
        tokens = self.client.FULL_CONTEXT if agent in self.full else 10
        return self.client.reply(len(self.log), [self._call(*step) for step in steps], tokens, "Done.")

    def _next_steps(self, agent):
        steps, tries = self.tried[agent]
        if (refused := [step for step in steps if not self._took_effect(*step)]) and tries < MOST_TRIES:
            self.tried[agent] = refused, tries + 1
            return refused
        step = self.scripts[agent].pop(0) if self.scripts[agent] else ["stop"]
        steps = step[1:] if step[0] in ("together", "stop") else [step]
        self.tried[agent] = steps, 1
        return steps

    def _took_effect(self, verb, *values):
        if verb == "edit":
            return "new" in (self.root / values[0]).read_text()
        return verb not in ("create", "move") or (self.root / values[-1]).exists()

    def _call(self, verb, *values):
        if verb == "child":
            self.scripts["child"], self.child_at_work = list(values), True
            return self.client.child(CHILD_PROMPT)
        if verb == "compact":
            return self.client.shell("true")
        if verb in ("replace", "write"):
            make = {"replace": self.client.edit, "write": self.client.create}[verb]
            return make(str(self.root / values[0]), values[1])
        if verb in ("shell", "ask"):
            return getattr(self.client, verb)(*values)
        return getattr(self.client, verb)(*(str(self.root / path) for path in values))


def strings(data):
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from strings(value)


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def serve(model):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if "count" in self.path.lower():
                return self._send("application/json", '{"input_tokens": 10, "totalTokens": 10}')
            with model.lock:
                events = model.answer(body)
            if self.path.endswith(":generateContent"):
                return self._send("application/json", json.dumps(events[0]))
            return self._send("text/event-stream", "".join(map(_event, events)))

        def _send(self, kind, text):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)
