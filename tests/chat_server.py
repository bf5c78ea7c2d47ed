"""A stand-in for an OpenAI-compatible server, on a free port of this machine."""

import base64
import io
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from PIL import Image

KEY = "sk-made-up-0123456789"


def completion(text, finish="stop", model="served", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return 200, {"model": model, "choices": [choice], "usage": usage}, {}


def failure(status, message="it broke", code=None, **headers):
    return status, {"error": {"message": message, "code": code}}, headers


def _request(handler):
    body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
    content = body["messages"][0]["content"]
    parts = [{"text": content}] if isinstance(content, str) else content
    encoded = [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part]
    images = [Image.open(io.BytesIO(base64.b64decode(each))) for each in encoded]
    text = "".join(part.get("text", "") for part in parts)
    return SimpleNamespace(body=body, headers=handler.headers, text=text, images=images)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(request := _request(self))
        if (reply := self.server.reply(request)) is None:  # the connection is dropped
            return
        status, body, headers = completion(reply) if isinstance(reply, str) else reply
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):  # the client has stopped waiting
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(reply):
    """`reply` takes a request, and gives a text, or a status, body and headers, or None."""
    pytest.importorskip("openai", reason="the chat extra is not installed")
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.reply, server.requests = reply, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
