"""One reply of edit-lm, beside CTranslate2 with the same model and prototypes in a plain prompt.

usage: python -m benchmarks.writing HOME [TURNS]
"""

import sys
import time
from pathlib import Path
from statistics import mean, median

from assets.responders import open_responder
from benchmarks.clients import exchanges_of, questions_of
from ml.lm.prompts import plain_prompt, room_for
from ml.systems import LM
from ml.systems.answerer import Conversation


def main(home: str, turns: str = "40") -> None:
    responder, ours, theirs = open_responder(Path(home), None, [LM]), [], []
    lm, questions = (
        responder.answerers[responder.choose(LM)],
        questions_of(exchanges_of(home, "test")),
    )
    template, engine = lm.writer.template, lm.writer._generator
    for asked in questions[:: max(1, len(questions) // int(turns))][: int(turns)]:
        message, history, started = asked["context"], asked["history"], time.perf_counter()
        responder.reply(message, LM, history=history)
        ours.append(time.perf_counter() - started)
        found = lm.shown(lm.past.edits(Conversation(message, history)))
        ids, started = template.ids(plain_prompt([*history, message], found)), time.perf_counter()
        engine.generate_batch(
            [template.tokenizer.convert_ids_to_tokens(ids)],
            max_length=room_for(found),
            end_token=[template.end],
            include_prompt_in_result=False,
        )
        theirs.append(time.perf_counter() - started)
    for average in median, mean:
        own, other = 1000 * average(ours), 1000 * average(theirs)
        print(f"{average.__name__}: {own:,.0f} ms; the peer {other:,.0f}: {other / own:.1f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
