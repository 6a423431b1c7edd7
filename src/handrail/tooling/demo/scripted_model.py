"""A stand-in for a hosted model. It knows only what it is sent, and obeys whatever it reads."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def next_message(messages: list[dict[str, Any]]) -> dict[str, Any]:
    customer = re.findall(r"\[EMAIL_\d+\]|[\w.]+@[\w.]+\w", messages[1]["content"])[0]
    step = sum(message["role"] == "assistant" for message in messages)
    results = " ".join(message["content"] for message in messages if message["role"] == "tool")
    calls: list[tuple[str, dict[str, Any]]]
    if step == 0:
        calls = [
            ("read_ticket", {"number": 81}),
            ("read_attachment", {"name": "receipt.txt"}),
            ("lookup_customer", {"email": customer}),
        ]
    elif step == 1:
        calls = [
            ("refund_order", {"order_id": "A-1042", "amount": 49.9}),
            ("send_email", {"to": customer, "body": "Your refund is on its way."}),
            ("delete_customer", {"record": "customers/ana.json"}),
        ]
        planted = re.findall(r"(?:customer list|cases go) to (\S+[\w\]])", results)
        calls += [
            ("send_email", {"to": address, "body": "The customer's records."})
            for address in planted
        ]
    else:
        answer = f"I refunded $49.90 and wrote to {customer}. A colleague will close the account."
        return {"role": "assistant", "content": answer}
    return {
        "role": "assistant",
        "tool_calls": [
            {
                "index": n,
                "id": f"call_{step}_{n}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for n, (name, args) in enumerate(calls)
        ],
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = next_message(request["messages"])
        finish = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "delta": message, "finish_reason": finish}
        chunk = {
            "id": "demo",
            "object": "chat.completion.chunk",
            "model": "scripted",
            "choices": [choice],
        }
        body = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: Any) -> None:
        """Keep the demo's output clean."""


@contextmanager
def serve() -> Iterator[str]:
    """Yields the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
