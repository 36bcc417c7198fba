"""OpenAI's Chat Completions and Responses APIs, and OpenRouter's variant of the first."""

import json

from strict.base import Format, halves, only, require


class Chat(Format):
    parameters = (
        "model messages tools max_tokens max_completion_tokens stream stream_options prompt_cache_key service_tier"
    )
    message_fields = "role content tool_calls tool_call_id name refusal"

    def vet(self, body):
        only(self.parameters, body)
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        if body["model"].startswith("gpt-5"):
            require("max_tokens" not in body, "Use 'max_completion_tokens' instead")
        if body["model"].startswith("gpt-5.6"):
            require(not body.get("tools"), "Function tools with reasoning are not supported here. Use /v1/responses")
        waiting = []
        for message in body["messages"]:
            only(self.message_fields, message)
            if message["role"] == "tool":
                require("image_url" not in json.dumps(message), "Image URLs are only allowed for role 'user'")
                require(message["tool_call_id"] in waiting, "A tool message must respond to a preceding call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "tool_calls must be followed by tool messages")
            waiting = [call["id"] for call in message.get("tool_calls") or []]
            require(all(len(name) <= 40 for name in waiting), "tool_calls id: string too long")
        require(not waiting, "tool_calls must be followed by tool messages")

    def reply(self, body, answer, number):
        message = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.calls:
            message["tool_calls"] = [
                {
                    "id": f"chat_{number}_{n}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(given)},
                }
                for n, (name, given) in enumerate(answer.calls)
            ]
        endings = {"length": "length", "refusal": "content_filter", None: "tool_calls" if answer.calls else "stop"}
        usage = {"prompt_tokens": 1000, "completion_tokens": 50, "total_tokens": 1050}
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": endings[answer.ending]}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": 400}},
        }

    def events(self, body, reply):
        head = {key: reply[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
        (choice,) = reply["choices"]
        head |= {key: reply[key] for key in reply.keys() & {"service_tier"}}
        for delta in self.deltas(choice["message"]):
            yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
        yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if body.get("stream_options", {}).get("include_usage") and "usage" in reply:
            yield head | {"choices": [], "usage": reply["usage"]}

    def deltas(self, message):
        """The arguments of parallel calls arrive interleaved."""
        yield {"role": "assistant", "content": None}
        if message["content"]:
            yield from ({"content": half} for half in halves(message["content"]))
        calls = list(enumerate(message.get("tool_calls", [])))
        for index, call in calls:
            yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for half in (0, 1):
            for index, call in calls:
                piece = {"arguments": halves(call["function"]["arguments"])[half]}
                yield {"tool_calls": [{"index": index, "function": piece}]}

    def frames(self, events):
        return [*super().frames(events), b"data: [DONE]\n\n"]


class OpenRouter(Chat):
    """A Gemini model behind it, which needs every `reasoning_details` back, unchanged."""

    parameters = f"{Chat.parameters} usage"
    message_fields = f"{Chat.message_fields} reasoning reasoning_content reasoning_details provider_specific_fields"

    def error(self, message):
        return {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": message}}}

    def vet(self, body):
        super().vet(body)
        for message in body["messages"]:
            for call in (message.get("tool_calls") or [])[:1]:
                details = self.issued.get(call["id"])
                require(message.get("reasoning_details") == details, "reasoning_details must be preserved")

    def reply(self, body, answer, number):
        reply = super().reply(body, answer, number)
        message, kind = reply["choices"][0]["message"], {"format": "google-gemini-v1", "index": 0}
        message["reasoning_details"] = [
            {"type": "reasoning.text", "text": "Let me look.", **kind},
            {"type": "reasoning.encrypted", "data": f"router{number}", "id": f"router_{number}_0", **kind},
        ]
        for call in message.get("tool_calls", []):
            call["id"] = call["id"].replace("chat", "router")
        self.issued[f"router_{number}_0"] = message["reasoning_details"]
        reply["usage"]["cost"] = 0.0125
        return reply

    def deltas(self, message):
        text, encrypted = message["reasoning_details"]
        for half in halves(text["text"]):
            yield {"role": "assistant", "reasoning": half, "reasoning_details": [text | {"text": half}]}
        yield from super().deltas(message)
        yield {"reasoning_details": [encrypted]}

    def frames(self, events):
        return [b": OPENROUTER PROCESSING\n\n", *super().frames(events)]


class Responses(Format):
    """It stores nothing, as for an account with zero data retention."""

    def vet(self, body):
        known = "model input instructions tools max_output_tokens stream store include prompt_cache_key reasoning"
        only(f"{known} service_tier", body)
        require(all("name" in tool for tool in body.get("tools", [])), "Missing required parameter: 'tools[0].name'")
        calls, outputs, reasoning = [], [], None
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "reasoning":
                reasoning = item.get("id")
                require(item.get("encrypted_content") == f"sealed-{reasoning}", f"Item '{reasoning}' not found")
            elif kind == "function_call":
                only("type id call_id name arguments status", item)
                require(len(item["call_id"]) <= 64, "call_id: string too long")
                if needed := self.issued.get(item["call_id"]):
                    require(reasoning == needed, "'function_call' was provided without its required 'reasoning' item")
                calls.append(item["call_id"])
            elif kind == "function_call_output":
                require(item["call_id"] in calls, "No tool call found for function call output")
                outputs.append(item["call_id"])
            else:
                only("type id role content status phase", item)
        require(calls == outputs, "No tool output found for function call")

    def reply(self, body, answer, number):
        output = [{"type": "reasoning", "id": f"rs_{number}", "summary": []}]
        if "reasoning.encrypted_content" in body.get("include", []):
            output[0]["encrypted_content"] = f"sealed-rs_{number}"
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        if answer.ending == "refusal":
            part = {"type": "refusal", "refusal": "I cannot help with that."}
        if answer.text or answer.ending == "refusal":
            head = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
            output.append(head | {"content": [part]})
        for position, (name, arguments) in enumerate(answer.calls):
            ids = {"id": f"fc_{number}_{position}", "call_id": f"resp_{number}_{position}", "status": "completed"}
            output.append({"type": "function_call", "name": name, "arguments": json.dumps(arguments), **ids})
            self.issued[ids["call_id"]] = f"rs_{number}"
        usage = {"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050}
        usage |= {"input_tokens_details": {"cached_tokens": 400}, "output_tokens_details": {"reasoning_tokens": 30}}
        reply = {"id": f"resp_{number}", "object": "response", "created_at": 1, "model": body["model"], "error": None}
        reply |= {"status": "completed", "output": output, "usage": usage}
        if answer.ending == "length":
            reply |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return reply

    def events(self, body, reply):
        yield {"type": "response.created", "response": reply | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(reply["output"]):
            yield {"type": "response.output_item.added", "output_index": index, "item": item}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{reply['status']}", "response": reply}
