"""Writes calls and thoughts as each family's chat template does."""

import json


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def raw(value):
    return value if isinstance(value, str) else dumps(value)


def gemma(value):
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else dumps(value)


def each(call, before="", between="", after="", argument=None, comma=""):
    """In `call`, NAME is the tool and ARGS_ its arguments: as JSON, or each by `argument`."""

    def one(name, given):
        written = (
            comma.join(argument(*pair) for pair in given.items()) if argument else dumps(given)
        )
        return call.replace("NAME", name).replace("ARGS_", written)

    return lambda calls: before + between.join(one(*made) for made in calls) + after


def pythonic(before, after):
    return each("NAME(ARGS_)", before, ", ", after, lambda k, v: f"{k}={v!r}", ", ")


def wide(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


def qwen_argument(key, value):
    return f"<parameter={key}>\n{raw(value)}\n</parameter>\n"


def glm_argument(gap):
    return lambda k, v: f"<arg_key>{k}</arg_key>{gap}<arg_value>{raw(v)}</arg_value>{gap}"


def dsml(section, gap=""):
    tag = f"{BAR}DSML{BAR}{gap}"

    def argument(key, value):
        string = dumps(isinstance(value, str))
        return f'<{tag}parameter name="{key}" string="{string}">{raw(value)}</{tag}parameter>\n'

    call = f'<{tag}invoke name="NAME">\nARGS_</{tag}invoke>\n'
    return each(call, f"<{tag}{section}>\n", "", f"</{tag}{section}>", argument)


def deepseek(text):
    return text.replace("|", BAR).replace("~", "\u2581")


def kimi_3_argument(key, value):
    kind = {str: "string", int: "number", list: "array"}[type(value)]
    opening = f'<|open|>argument key="{key}" type="{kind}"<|sep|>'
    return f"{opening}{raw(value)}<|close|>argument<|sep|>"


def minicpm_argument(key, value):
    is_wrapped = isinstance(value, str) and any(sign in value for sign in "<&\n")
    return f'<param name="{key}">{f"<![CDATA[{value}]]>" if is_wrapped else value}</param>'


BAR = wide("|")
OBJECT = '{"name": "NAME", "arguments": ARGS_}'
LLAMA_OBJECT = '{"name": "NAME", "parameters": ARGS_}'
QWEN_XML = "<function=NAME>\nARGS_</function>\n"

CALLS = {
    "bare": each(OBJECT, "[", ", ", "]"),
    "hermes": each(f"<tool_call>\n{OBJECT}\n</tool_call>", between="\n", after="<|im_end|>"),
    "qwen-coder": each(f"<tool_call>\n{QWEN_XML}</tool_call>\n", argument=qwen_argument),
    "seed": each(QWEN_XML, "<seed:tool_call>\n", "", "</seed:tool_call>", qwen_argument),
    "llama-json": each(LLAMA_OBJECT, "<|python_tag|>", "; ", "<|eom_id|>"),
    "llama-json-stripped": each(LLAMA_OBJECT, between="; "),
    "llama-function": each("<function=NAME>ARGS_</function>", after="<|eot_id|>"),
    "llama-pythonic": pythonic("[", "]<|eot_id|>"),
    "llama-4": pythonic("<|python_start|>[", "]<|python_end|><|eot|>"),
    "mistral-v3": each(OBJECT[:-1] + ', "id": "a1B2c3D4e"}', "[TOOL_CALLS] [", ", ", "]</s>"),
    "mistral-v11": each("[TOOL_CALLS]NAME[CALL_ID]a1B2c3D4e[ARGS]ARGS_"),
    "mistral-v13": each("[TOOL_CALLS]NAME[ARGS]ARGS_", after="</s>"),
    "mistral-no-args-token": each("[TOOL_CALLS]NAMEARGS_"),
    "harmony": each(
        "<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>ARGS_<|call|>",
        between="<|start|>assistant",
    ),
    "harmony-recipient-first": each(
        "<|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>ARGS_<|call|>"
    ),
    "harmony-analysis-channel": each(
        "<|start|>assistant<|channel|>analysis to=functions.NAME code<|message|>ARGS_<|call|>"
    ),
    "harmony-stripped": each("assistantcommentary to=functions.NAME jsonARGS_"),
    "harmony-run-together": each("assistantcommentary to=functions.NAMEjsonARGS_"),
    "deepseek-v3": each(
        deepseek(
            "<|tool~call~begin|>function<|tool~sep|>NAME\n```json\nARGS_\n```<|tool~call~end|>"
        ),
        deepseek("<|tool~calls~begin|>"),
        "\n",
        deepseek("<|tool~calls~end|><|end~of~sentence|>"),
    ),
    "deepseek-v3.1": each(deepseek("<|tool~call~begin|>NAME<|tool~sep|>ARGS_<|tool~call~end|>")),
    "deepseek-v3.2": dsml("function_calls"),
    "deepseek-v4": dsml("tool_calls"),
    "deepseek-v4.1": dsml("calls", " "),
    "kimi-k2": each(
        "<|tool_call_begin|>functions.NAME:0<|tool_call_argument_begin|>ARGS_<|tool_call_end|>",
        "<|tool_calls_section_begin|>",
        after="<|tool_calls_section_end|><|im_end|>",
    ),
    "kimi-k3": each(
        '<|open|>call tool="NAME" index="1"<|sep|>ARGS_<|close|>call<|sep|>',
        "<|open|>tools<|sep|>",
        after="<|close|>tools<|sep|>",
        argument=kimi_3_argument,
    ),
    "kimi-k3-json": each(
        '<|open|>call tool="NAME" index="1"<|sep|><|open|>json type="object"<|sep|>ARGS_'
        "<|close|>json<|sep|><|close|>call<|sep|>"
    ),
    "glm-4.5": each("<tool_call>NAME\nARGS_</tool_call>\n", argument=glm_argument("\n")),
    "glm-4.7": each(
        "<tool_call>NAMEARGS_</tool_call>", after="<|observation|>", argument=glm_argument("")
    ),
    "gemma-4": each(
        "<|tool_call>call:NAME{ARGS_}<tool_call|>",
        after="<|tool_response>",
        argument=lambda key, value: f"{key}:{gemma(value)}",
        comma=",",
    ),
    "minimax-m1": each(OBJECT, "<tool_calls>\n", "\n", "\n</tool_calls>"),
    "minimax-m2": each(
        '<invoke name="NAME">\nARGS_</invoke>\n',
        "<minimax:tool_call>\n",
        after="</minimax:tool_call>",
        argument=lambda key, value: f'<parameter name="{key}">{raw(value)}</parameter>\n',
    ),
    "minicpm-5": each('<function name="NAME">ARGS_</function>', argument=minicpm_argument),
    "olmo-3": each(
        "NAME(ARGS_)",
        "<function_calls>",
        "\n",
        "</function_calls><|im_end|>",
        lambda key, value: f"{key}={dumps(value)}",
        ", ",
    ),
    "harmony-of-muse": each(
        '<|start|>assistant to=NAME<|message|><atem:function_calls>\n<atem:invoke name="NAME">\n'
        "ARGS_</atem:invoke>\n</atem:function_calls>",
        between="<|eom|>",
        after="<|eot|>",
        argument=lambda k, v: f'<atem:parameter name="{k}">{raw(v)}</atem:parameter>\n',
    ),
    "cohere": each(
        '{"tool_call_id": "0", "tool_name": "NAME", "parameters": ARGS_}',
        "<|START_ACTION|>[\n",
        ",\n",
        "\n]<|END_ACTION|>",
    ),
    "granite": each(OBJECT, "<|tool_call|>[", ", ", "]<|end_of_text|>"),
    "phi": each(OBJECT, "functools[", ", ", "]<|end|>"),
}

THOUGHTS = {
    "think": ("<think>", "</think>"),
    "full-width": (wide("<think>"), wide("</think>")),
    "mistral": ("[THINK]", "[/THINK]"),
    "harmony": (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    "harmony-no-header": ("<|start|>assistant<|channel|>analysis<|message|>", "<|end|>"),
    "harmony-stripped": ("analysis", "assistantfinal"),
    "muse": (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    "kimi": ("◁think▷", "◁/think▷"),
    "kimi-k3": ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    "gemma-4": ("<|channel>thought\n", "<channel|>"),
    "seed": ("<seed:think>", "</seed:think>"),
    "minimax": ("<mm:think>", "</mm:think>"),
    "cohere": ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    "reasoning": ("<reasoning>", "</reasoning>"),
}
