"""edit-lm in a replay, beside the same model with no prototypes, and in a plain prompt."""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import pyarrow as pa

from ml.data.exchanges import Exchanges
from ml.evaluation.replay.foreign import ForeignDetails
from ml.evaluation.replay.turns import Answer, answer_by, answer_turns, ranked
from ml.lm.answerer import LmAnswerer, finished
from ml.lm.prompts import plain_prompt, room_for
from ml.responder import Responder
from ml.runtime import UserError
from ml.systems import LM
from ml.systems.answerer import Conversation

ALONE, PROMPTED = "lm-alone", "lm-prompted"


def replay_by_lm(responder: Responder, exchanges: Exchanges, turns: int) -> pa.Table:
    """Of the first conversations, so its rows can stand beside those of a longer replay."""
    lm = cast(LmAnswerer, responder.answerers[responder.choose(LM)])

    def edited(turns: Sequence[str]) -> dict[str, Any]:
        row = answer_by(responder, LM, turns)
        if lm.failure:  # or edit-plus would be scored under its name
            raise UserError(lm.failure)
        return row

    def prompted(shows: bool, turns: Sequence[str]) -> dict[str, Any]:
        found = lm.shown(lm.past.edits(Conversation(turns[-1], turns[:-1]))) if shows else []
        (draft,) = lm.writer(plain_prompt(turns, found), 1, room_for(found))
        return ranked([finished(draft) or draft.text.strip()])

    answers: dict[str, Answer] = {
        LM: edited,
        PROMPTED: partial(prompted, True),
        ALONE: partial(prompted, False),
    }
    foreign = ForeignDetails(lm.past.plus.skeletons.exchanges)
    return answer_turns(answers, exchanges.first(turns), foreign)
