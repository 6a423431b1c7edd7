"""A model provider on loopback that records what it receives and replies as scripted."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        provider = self.server
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(raw) if raw.startswith(b"{") else {}
        provider.received.append((self.path, self.headers, raw))
        reply = provider.reply(body) if callable(provider.reply) else provider.reply
        self.send_response(provider.status)
        if isinstance(reply, dict | bytes):
            data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            self.send_header("content-type", "application/json")
            if provider.compresses:
                data = gzip.compress(data)
                self.send_header("content-encoding", "gzip")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)
            return
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        try:
            for event in reply:
                data = (
                    event
                    if isinstance(event, bytes)
                    else b"data: %b\n\n" % json.dumps(event).encode()
                )
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")
        except OSError:
            provider.hung_up.set()
            self.close_connection = True

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """Set `reply` to a body, a list of stream events, or a function from the request to either."""

    request_queue_size = 128
    compresses = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received, self.reply, self.status = [], completion("Hello."), 200
        self.hung_up = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        pass

    @property
    def last(self):
        return json.loads(self.received[-1][2])

    @property
    def everything(self):
        return b"".join(raw for _, _, raw in self.received).decode()

    def client(self, kind=openai.OpenAI, **options):
        return kind(base_url=f"{self.url}/v1", api_key="dummy-key", **options)


def tool_call(name, arguments, call_id="call_1"):
    return {
        "id": call_id,
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }


def completion(content=None, calls=None, **choice):
    message = {"role": "assistant", "content": content, **({"tool_calls": calls} if calls else {})}
    choices = [
        {
            "index": 0,
            "message": message,
            "finish_reason": "tool_calls" if calls else "stop",
            **choice,
        }
    ]
    usage = {"prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200}
    return {
        "id": "c1",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": choices,
        "usage": usage,
    }


def chunk(delta, finish=None, index=0, **choice):
    choices = [{"index": index, "delta": delta, "finish_reason": finish, **choice}]
    return {
        "id": "c1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m",
        "choices": choices,
    }


def pieces(text, size=3):
    return [text[start : start + size] for start in range(0, len(text), size)]


def streamed(content="", calls=(), size=3):
    events = [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": p}) for p in pieces(content, size)),
    ]
    for index, call in enumerate(calls):
        opening = {
            **call,
            "index": index,
            "function": {"name": call["function"]["name"], "arguments": ""},
        }
        events.append(chunk({"tool_calls": [opening]}))
        for piece in pieces(call["function"]["arguments"], size):
            events.append(
                chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
            )
    return [*events, chunk({}, "tool_calls" if calls else "stop"), b"data: [DONE]\n\n"]
