import random
from dataclasses import replace

from hemastream.runtime.stages.stage import Outcome, Stage
from tests.runtime.toy import Seen, result


def remember(message, state):
    if state and message.id in state.ids:
        return Outcome()
    return Outcome(Seen(ids=(*(state.ids if state else ()), message.id)), [message])


def remember_many(work):
    assert len({message.key for message, _ in work}) == len(work)
    return [remember(*each) for each in work]


def test_a_batch_has_the_outcomes_of_its_messages_handled_one_by_one():
    draw = random.Random(5)
    messages = [result(draw.randrange(12), draw.choice("AAAABBCDE")) for _ in range(80)]
    before = {result(0, "B").key: Seen(ids=("B-1", "B-2"))}
    states, expected = dict(before), []
    for message in messages:
        expected.append(remember(message, states.get(message.key)))
        states[message.key] = expected[-1].state or states[message.key]
    stage = Stage(remember, Seen)
    assert stage.outcomes(messages, before) == expected
    assert replace(stage, handle_many=remember_many).outcomes(messages, before) == expected
