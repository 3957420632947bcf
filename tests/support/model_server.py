"""A loopback server with OpenAI's and Anthropic's protocols, which returns the replies that a test scripts."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS = 120


class ModelServer(ThreadingHTTPServer):
    """`script` takes a request's body as text, and returns an HTTP status, a reply's text, or a JSON value."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = lambda body: 500
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        self.server.requests.append(body)
        scripted_reply = self.server.script(body)
        text = scripted_reply if isinstance(scripted_reply, str) else json.dumps(scripted_reply)
        reply = {"id": "1", "model": json.loads(body)["model"]}
        if "/messages" in self.path:
            reply |= {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
            reply |= {"stop_reason": "end_turn", "usage": {"input_tokens": 100, "output_tokens": 20}}
        else:
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
            reply |= {"object": "chat.completion", "created": 1, "choices": [choice]}
            reply |= {"usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": TOKENS}}
        with suppress(ConnectionError):
            self.send_response(scripted_reply if isinstance(scripted_reply, int) else 200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"error": {"message": "No."}} if isinstance(scripted_reply, int) else reply).encode()
            )

    def log_message(self, *arguments):
        pass
