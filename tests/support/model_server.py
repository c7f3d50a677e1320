"""A model on a loopback port that speaks both makers' APIs, and misbehaves as it is told."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DROP, TRICKLE = "<hang>", "<drop>", "<trickle>"


@dataclass
class Raw:
    """A whole HTTP reply, in place of an answer."""

    status: int
    body: object = "no"
    headers: dict = field(default_factory=dict)


@dataclass
class Use:
    """An answer that calls a tool."""

    name: str
    arguments: dict


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """All that the model sees."""
        return "\n".join([self.body.get("system", ""), *(one["content"] for one in self.body["messages"])])

    def status(self, key):
        return re.findall(rf"^{key}: (.*)$", self.text.rpartition("=== status ===")[2], re.MULTILINE)[0]


@dataclass
class ModelServer:
    url: str = ""
    requests: list = field(default_factory=list)
    respond: object = None  # a function of the request
    hanging: threading.Event = field(default_factory=threading.Event)

    def script(self, *answers):
        """One for each request. The last repeats."""
        left = list(answers)
        self.respond = lambda _: left.pop(0) if len(left) > 1 else left[0]

    def options(self, maker="openai"):
        return ["--model", f"{maker}:tiny", "--base-url", self.url]

    @property
    def steps(self):
        return [request.status("step") for request in self.requests]


def envelope(path, answer):
    if path.endswith("/responses"):
        return {"status": "completed", "error": None, "output": [{"type": "reasoning"}, _output_item(answer)]}
    if isinstance(answer, Use):
        return _tool_envelope(path, answer)
    text = answer if isinstance(answer, str) else json.dumps(answer)
    if path.endswith("/messages"):
        return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    return {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}]}


def _output_item(answer):
    if isinstance(answer, Use):
        return {"type": "function_call", "name": answer.name, "arguments": json.dumps(answer.arguments)}
    return {"type": "message", "content": [{"type": "output_text", "text": answer}]}


def _tool_envelope(path, use):
    if path.endswith("/messages"):
        block = {"type": "tool_use", "id": "a", "name": use.name, "input": use.arguments}
        return {"type": "message", "content": [block], "stop_reason": "tool_use"}
    function = {"name": use.name, "arguments": json.dumps(use.arguments)}
    message = {"content": None, "tool_calls": [{"id": "a", "type": "function", "function": function}]}
    return {"choices": [{"message": message, "finish_reason": "tool_calls"}]}


@contextmanager
def model_server():
    model = ModelServer()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            data = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {key.lower(): value for key, value in self.headers.items()}
            request = Request(self.path, headers, {})
            model.requests.append(request)
            request.body = json.loads(data)
            with suppress(OSError):
                self.reply(model.respond(request))

        do_GET = do_POST

        def reply(self, answer):
            if answer == HANG:
                model.hanging.set()
                self.rfile.read(1)  # until the client gives up
            elif answer == TRICKLE:
                self.send_response(200)
                self.end_headers()
                while True:
                    self.wfile.write(b" ")
                    time.sleep(0.01)
            elif answer != DROP:
                raw = answer if isinstance(answer, Raw) else Raw(200, envelope(self.path, answer))
                data = (raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode()
                self.send_response(raw.status)
                for key, value in {"content-length": len(data), **raw.headers}.items():
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()
