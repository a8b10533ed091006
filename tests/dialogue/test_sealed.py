"""In a sealed game, nothing that a player wrote comes back to it outside its notes."""

import json

import pytest

import phantom_gym
from phantom_gym import Dialogue
from phantom_gym.core.registry import all_scenarios, game_class

SEALED = [s.id for s in all_scenarios() if game_class(s.game).is_ladder]
ONLY_THE_FIRST = "Only the first call in a reply is played."


@pytest.fixture(params=SEALED)
def episode(request):
    return phantom_gym.make(request.param, 1)


def best(episode):
    return phantom_gym.player("reference").act(episode.view(), None)


def native(*calls):
    listed = [
        {"id": f"id-{name}-{place}", "function": {"name": name, "arguments": json.dumps(given)}}
        for place, (name, given) in enumerate(calls)
    ]
    return {"role": "assistant", "tool_calls": listed}


def in_text(*calls):
    return json.dumps([{"tool": name, "arguments": given} for name, given in calls])


def after(episode, *replies, memory=None):
    dialogue = Dialogue(episode.restarted(), memory)
    for reply in replies:
        dialogue.reply(reply)
    return dialogue


@pytest.mark.parametrize("form", [native, in_text])
def test_refusals_of_one_kind_read_alike_whatever_was_written(episode, form):
    tool, arguments = best(episode)
    for calls in (
        [(name, {}) for name in (tool + "s", "secret", "x" * 500)],
        [(tool, arguments | {name: 1}) for name in ("secret", "other")],
        [(tool, dict.fromkeys(arguments, value)) for value in ("secret", "x" * 500, {"a": 1})],
    ):
        first, *others = [after(episode, form(call)) for call in calls]
        assert not first.episode.last_step.ok and first.episode.state.steps == 1
        assert all(other.messages() == first.messages() for other in others)
        assert "secret" not in first.news
        assert (
            len({episode.fork().act(name, **given).result["error"] for name, given in calls}) == 1
        )


@pytest.mark.parametrize("form", [native, in_text])
def test_later_calls_get_one_sentence_however_many_they_are(episode, form):
    move = best(episode)
    alone, two, many = (
        after(episode, form(move, *extra)) for extra in ([], [move], [("secret", {}), move] * 40)
    )
    assert two.messages() == many.messages() and many.news.count(ONLY_THE_FIRST) == 1
    assert many.news.replace(f"\n{ONLY_THE_FIRST}", "") == alone.news
    assert many.episode.steps == alone.episode.steps
    assert len(many.record()["turns"][0]["calls"]) == 1


@pytest.mark.parametrize("memory", ["full", "window:1", "notepad:200b", "perfect"])
def test_every_native_call_is_answered_and_a_record_gives_the_same_messages(episode, memory):
    move = best(episode)
    dialogue = after(episode, native(move, move, ("secret", 5), move), memory=memory)
    messages = dialogue.messages()
    asked = [call["id"] for message in messages for call in message.get("tool_calls", ())]
    assert [m["tool_call_id"] for m in messages if m["role"] == "tool"] == asked
    assert len(asked) == (4 if memory in ("full", "window:1") else 0)
    assert "Done." not in str(messages)
    assert Dialogue.from_record(dialogue.record(), 2).messages() == messages


@pytest.mark.parametrize("form", [native, in_text])
def test_the_played_calls_notes_count_or_else_the_first_that_follow(episode, form):
    tool, arguments = best(episode)
    plain, one, two = ((tool, arguments | {"notes": notes}) for notes in ("", "one", "two"))
    assert "<notes>one</notes>" in after(episode, form(one, two)).news
    assert "<notes>two</notes>" in after(episode, form(plain, two, one)).news


def test_unreadable_replies_read_alike_and_change_neither_view_nor_notes(episode):
    tool, arguments = best(episode)
    opening = native((tool, arguments | {"notes": "kept"}))
    state = after(episode, opening).news.partition("Your notes:")[2]
    replies = [
        "secret",
        '{"tool": "secret", "arguments": {"notes": "new"',
        native((tool, "   {secret")),
        native((tool, [1]), (tool, arguments | {"notes": "new"})),
    ]
    told = {after(episode, opening, reply).news for reply in replies}
    (news,) = {text.replace(f"\n{ONLY_THE_FIRST}", "") for text in told}
    assert news.partition("Your notes:")[2] == state and "<notes>kept</notes>" in state
    assert "secret" not in news
    assert after(episode, *[replies[-1]] * 4).episode.status == "forfeit"


def test_an_unreadable_reply_leaves_no_trace_after_the_next_move(episode):
    move = native(best(episode))
    assert after(episode, "secret", "more", move).messages() == after(episode, move).messages()


@pytest.mark.parametrize("tool_calls", ["native", "text"])
def test_the_prompt_asks_for_one_call_a_turn(episode, tool_calls):
    dialogue = Dialogue(episode, tool_calls=tool_calls)
    dialogue.reply("no move")
    told = json.dumps([dialogue.messages(), dialogue.tools]).lower()
    assert "call a turn" in told and "several" not in told and "any one of its calls" not in told
