"""Under Inspect and verifiers, a reply that the provider marks as failed is never played."""

import json
from collections import Counter

import pytest

from phantom_gym.adapters.frameworks import failed_ending
from phantom_gym.datasets.rows import Positions
from tests.support.inspect_eval import inspect_eval, records_in
from tests.support.scripted_server import Reply, scripted_server
from tests.support.vf_eval import flags, rollouts, saved_file, vf_eval


def flip(notes):
    return json.dumps({"row": 0, "col": 1, "notes": notes})


NATIVE_FLIP = {"id": "1", "type": "function", "function": {"name": "flip", "arguments": flip("x")}}
FAULTS = {
    "filtered": Reply(flip("partial"), "content_filter"),
    "filtered-whole": Reply("", "content_filter"),
    "error": Reply(flip("partial"), "error"),
    "abort": Reply(flip("partial"), "ABORT"),
    "refusal": Reply({"content": None, "refusal": "I cannot."}),
    "never-ran": Reply("", prompt_tokens=0, completion_tokens=0),
}
ENDINGS = FAULTS | {
    "full": Reply(flip("partial"), "model_context_window_exceeded"),
    "cut": Reply(f"One option is {flip('partial')}. But wait, let me check the", "length"),
    "cut-call": Reply({"content": None, "tool_calls": [NATIVE_FLIP]}, "length"),
    "silent": Reply("", completion_tokens=0),
}
EXPECTED = dict.fromkeys(FAULTS, ("error", 1)) | {
    "full": ("context_overflow", 1),
    "cut": ("forfeit", 5),
    "cut-call": ("forfeit", 5),
    "silent": ("forfeit", 5),
}
GAME = {"max_steps": 3, "num_eval_examples": len(ENDINGS)}


def script(endings=ENDINGS, times=None):
    """Each game's first reply notes a name. Its next replies, or `times` of them, end that way."""
    openings, asked = [flip(name) for name in endings], Counter()

    def answer(request):
        name = request.last_text.split("<notes>")[1].split("</notes>")[0]
        if not name:
            return openings.pop()
        asked[name] += 1
        return endings[name] if times is None or asked[name] <= times else flip(name)

    return answer


def results(records):
    return {r["turns"][0]["notes"]: (r["status"], len(r["turns"])) for r in records}


def under_inspect(url, folder, monkeypatch, settings, retries):
    # Inspect keeps the provider's answers for only the first few requests, or here for none.
    limits = {"max_retries": retries, "log_model_api": False}
    return records_in(inspect_eval("concentration", url, folder, settings, **limits))


def evaluate_classic(name, url, monkeypatch, settings, retries=0):
    import verifiers as vf

    monkeypatch.setenv("SCRIPTED_KEY", "unused")
    client = vf.ClientConfig(api_base_url=url, api_key_var="SCRIPTED_KEY", max_retries=retries)
    return vf.load_environment(name, **settings).evaluate_sync(client, "MODEL")["outputs"]


def under_classic(url, folder, monkeypatch, settings, retries):
    saved = evaluate_classic("concentration", url, monkeypatch, settings, retries)
    return checked_records([each | {"failed": bool(each["error"])} for each in saved])


def under_the_new_api(url, folder, monkeypatch, settings, retries):
    words = ["concentration", "-m", "MODEL", "-n", str(len(ENDINGS)), "-r", "1", "--no-rich"]
    process = vf_eval("0.4", words + flags("0.4", settings), url, folder)
    return checked_records(rollouts(saved_file(process, folder)))


def checked_records(saved):
    for rollout in saved:
        is_fault = rollout["info"]["record"]["status"] == "error"
        assert rollout["failed"] == is_fault == ("score" not in rollout["metrics"])
    return [rollout["info"]["record"] for rollout in saved]


@pytest.mark.parametrize(
    "play",
    [under_inspect, under_classic, pytest.param(under_the_new_api, marks=pytest.mark.integration)],
)
def test_each_ending_counts_as_it_does_in_eval(play, tmp_path, monkeypatch):
    with scripted_server(script()) as server:
        assert results(play(server.url, tmp_path, monkeypatch, GAME, 0)) == EXPECTED


def test_inspect_plays_a_reply_whose_reason_it_does_not_know(tmp_path, monkeypatch):
    with scripted_server(script({"odd": Reply(flip("odd"), "eos_token")})) as server:
        records = under_inspect(
            server.url, tmp_path, monkeypatch, GAME | {"num_eval_examples": 1}, 0
        )
    assert results(records) == {"odd": ("truncated", 3)}


@pytest.mark.parametrize("play", [under_inspect, under_classic])
def test_an_outage_is_asked_again_and_a_filter_is_not(play, tmp_path, monkeypatch):
    endings = {name: FAULTS[name] for name in ("abort", "never-ran", "filtered")}
    with scripted_server(script(endings, times=1)) as server:
        records = play(server.url, tmp_path, monkeypatch, GAME | {"num_eval_examples": 3}, 1)
    unbroken = ("truncated", 3)
    assert results(records) == {"abort": unbroken, "never-ran": unbroken, "filtered": ("error", 1)}


@pytest.mark.parametrize("api", ["classic", pytest.param("0.4", marks=pytest.mark.integration)])
def test_a_position_gets_no_grade_for_a_failed_reply_and_0_for_a_cut_one(
    api, tmp_path, monkeypatch
):
    settings = {"scenario": "dark-lake", "eval_boards": 1, "per_board": 6}
    rows = list(Positions(**settings).rows("eval"))
    right = [row["completion"][0]["content"] for row in rows]
    replies = [
        *map(Reply, right, ["stop", "content_filter", "abort", "length"]),
        FAULTS["never-ran"],
        ENDINGS["silent"],
    ]
    by_board = {row["prompt"][-1]["content"]: r for row, r in zip(rows, replies, strict=True)}
    with scripted_server(lambda request: by_board[request.last_text]) as server:
        if api == "classic":
            saved = evaluate_classic("phantom-positions", server.url, monkeypatch, settings)
            grades = [each["metrics"].get("position_grade") for each in saved]
        else:
            words = ["phantom-positions", "-m", "MODEL", "-n", "6", "-r", "1", "--no-rich"]
            process = vf_eval(api, words + flags(api, settings), server.url, tmp_path)
            saved = rollouts(saved_file(process, tmp_path))
            grades = [each["reward"] if each["rewards"] else None for each in saved]
    failed = [bool(each["error"]) for each in saved]
    assert Counter(zip(failed, grades, strict=True)) == {
        (False, 1): 1,
        (False, 0): 2,
        (True, None): 3,
    }


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        ({"stop_reason": "refusal"}, "refusal"),
        ({"stop_reason": "end_turn"}, None),
        ({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}, "malformed_function_call"),
        ({"stopReason": "guardrail_intervened"}, "guardrail_intervened"),
        ({"incomplete_details": {"reason": "content_filter"}}, "content_filter"),
        ({"choices": [{"finish_reason": "stop", "stop_reason": "error"}]}, None),  # A stop string.
        ({"output": [{"type": "reasoning"}, {"content": [{"type": "refusal"}]}]}, "refusal"),
        ({"message": "Too long.", "code": "context_length_exceeded"}, None),
        (None, None),
    ],
)
def test_other_providers_forms_are_read(answer, ending):
    assert failed_ending(answer) == ending
