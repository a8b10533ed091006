"""Replies in each provider's wire form, plain or streamed, for the scripted server."""

import json

from phantom_gym.evaluation.background import run_blocking
from phantom_gym.models.client import Model
from tests.support.scripted_server import Raw, scripted_server

MOVE = ">>> MOVE: UP"
OPENING = [{"role": "system", "content": "Rules."}, {"role": "user", "content": "Board."}]
MID_GAME = [*OPENING, {"role": "assistant", "content": MOVE}, {"role": "user", "content": "Next."}]
CLAUDE, GEMINI, OLLAMA = "anthropic/claude-sonnet-5-5", "gemini/gemini-3.5-flash", "ollama/gpt-oss"
PROTOCOLS = ["local", CLAUDE, GEMINI, OLLAMA]


def sse(event):
    data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)
    return f"data: {data}\r\n\r\n".encode()


def pieces(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def chunk(delta, finish=None, **more):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return sse({"id": "c", "created": 1, "model": "returned", "choices": [choice], **more})


def openai(text, thought, call, signature, field="reasoning_content"):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    usage["prompt_tokens_details"] = {"cached_tokens": 40}
    message, finish = {"role": "assistant", "content": text}, "tool_calls" if call else "stop"
    events = [chunk({"role": "assistant", "content": ""})]
    if thought is not None:
        message[field] = thought
        events += [chunk({field: piece, "content": None}) for piece in pieces(thought) or [""]]
    if field == "reasoning" and signature:
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        message["reasoning_details"] = [detail | {"text": thought, "signature": signature}]
        parts = [*({"text": piece} for piece in pieces(thought)), {"signature": signature}]
        events += [chunk({"reasoning_details": [detail | part]}) for part in parts]
    events += [chunk({"content": piece}) for piece in pieces(text)]
    if call:
        head, arguments = {"id": "abcdef123", "type": "function"}, json.dumps(call[1])
        message["tool_calls"] = [head | {"function": {"name": call[0], "arguments": arguments}}]
        parts = [head | {"function": {"name": call[0], "arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in pieces(arguments)]
        events += [chunk({"tool_calls": [part | {"index": 0}]}) for part in parts]
    events += [chunk({}, finish), sse({"choices": [], "usage": usage}), sse("[DONE]")]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": "returned"}
    return head | {"choices": [choice], "usage": usage}, events


def anthropic(text, thought, call, signature):
    blocks = []  # Each is its whole form, its first form, and its deltas.
    if thought:
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(thought)]
        deltas.append({"type": "signature_delta", "signature": signature})
        whole = {"type": "thinking", "thinking": thought, "signature": signature}
        blocks.append((whole, {"thinking": "", "signature": ""}, deltas))
    if text:
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
        blocks.append(({"type": "text", "text": text}, {"text": ""}, deltas))
    if call:
        parts = pieces(json.dumps(call[1]))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
        whole = {"type": "tool_use", "id": "toolu_1", "name": call[0], "input": call[1]}
        blocks.append((whole, {"input": {}}, deltas))
    usage = {"input_tokens": 50, "cache_read_input_tokens": 40, "cache_creation_input_tokens": 10}
    head = {"id": "msg", "type": "message", "role": "assistant", "model": "returned"}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    start = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, {"type": "ping"}]
    for index, (whole, first, deltas) in enumerate(blocks):
        at = {"index": index}
        events.append(at | {"type": "content_block_start", "content_block": whole | first})
        events += [at | {"type": "content_block_delta", "delta": delta} for delta in deltas]
        events.append(at | {"type": "content_block_stop"})
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}})
    events.append({"type": "message_stop"})
    body = head | stop | {"content": [b[0] for b in blocks], "usage": usage | {"output_tokens": 10}}
    return body, [f"event: {event['type']}\n".encode() + sse(event) for event in events]


def gemini(text, thought, call, signature):
    def body(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, **ending}
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 40}
        usage |= {"candidatesTokenCount": 10, "totalTokenCount": 110} if ending else {}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "returned"}

    signed = {"thoughtSignature": signature} if signature else {}
    whole = [{"text": thought, "thought": True}] if thought else []
    parts = [{"text": piece, "thought": True} for piece in pieces(thought or "")]
    if call:
        last = {"functionCall": {"name": call[0], "args": call[1]}} | signed
        whole.append(last)
    else:
        parts += [{"text": piece} for piece in pieces(text)]
        last = {"text": ""} | signed
        whole.append({"text": text} | signed)
    events = [*(body([part]) for part in parts), body([last], finishReason="STOP")]
    return body(whole, finishReason="STOP"), [sse(event) for event in events]


def ollama(text, thought, call, signature):
    def body(done, **fields):
        return {
            "model": "returned",
            "message": {"role": "assistant", "content": ""} | fields,
        } | done

    done = {"done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 10}
    parts = [{"thinking": piece} for piece in pieces(thought or "")]
    parts += [{"content": piece} for piece in pieces(text)]
    whole = {"content": text} | ({"thinking": thought} if thought else {})
    if call:
        parts.append({"tool_calls": [{"function": {"name": call[0], "arguments": call[1]}}]})
        whole |= parts[-1]
    events = [*(body({"done": False}, **part) for part in parts), body(done)]
    return body(done, **whole), [json.dumps(event).encode() + b"\n" for event in events]


def forms(request, text=MOVE, thought=None, call=None, signature=None, **options):
    """A reply in the protocol of the request: its plain body, and the events of its stream."""
    known = {"/messages": anthropic, "enerateContent": gemini, "/api/chat": ollama}
    form = next((form for path, form in known.items() if path in request.path), openai)
    return form("" if call else text, thought, call, signature, **options)


def streams(request):
    return bool(request.body.get("stream")) or "streamGenerateContent?alt=sse" in request.path


def reply(request, plain=False, **parts):
    """Streams if the request asks for that, unless `plain`."""
    body, events = forms(request, **parts)
    return Raw(iter(events)) if streams(request) and not plain else Raw(body)


def address(server, model):
    return server.root if model.startswith(("anthropic", "ollama")) else server.url


class Asked:
    """Asks a model once, and keeps the outcome, the requests, the waits and the charges."""

    def __init__(self, script, name="local", messages=OPENING, *, answered=False, **model_args):
        self.waits, self.charges = [], []
        needs_usage = model_args.pop("needs_usage", False)
        keywords = {"pause": self._pause, "charge": self.charges.append}
        keywords["keeps_history"] = model_args.pop("keeps_history", True)
        with scripted_server(script) as server:
            self.model = model_at(server, name, needs_usage, **model_args)
            if answered:
                self.model.note_reply({})
            try:
                self.outcome = run_blocking(self.model(messages, [], **keywords))
            except Exception as error:
                self.outcome = error
        self.requests = server.requests

    async def _pause(self, seconds):
        self.waits.append(seconds)


def model_at(server, name, needs_usage=False, **model_args):
    unset = {"temperature": None, "max_tokens": None}
    url = address(server, name)
    return Model(name, base_url=url, model_args=model_args, needs_usage=needs_usage, **unset)
