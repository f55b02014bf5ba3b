"""edit-plus as an `Answerer`."""

from collections.abc import Iterator, Sequence
from typing import cast

from ml.plus.system import EditPlus
from ml.retrieval.prototypes import Prototype
from ml.systems.answerer import Candidate, Conversation, Model
from ml.systems.drafts import distinct, tokens_of
from ml.text.spelling import learn_casing

MAX_HISTORY = 4  # of more earlier turns, the last are used


class PlusAnswerer:
    def __init__(self, model: Model) -> None:
        self.model, self.plus = model, EditPlus.load(model.folders, model.prototypes, model.device)

    def propose(
        self, conversations: Sequence[Conversation], top: int
    ) -> Iterator[Iterator[Candidate]]:
        return (self._candidates(*each, top) for each in conversations)

    def _candidates(self, message: str, history: Sequence[str], top: int) -> Iterator[Candidate]:
        *earlier, asked = (tokens_of(self.model, t) for t in (*history[-MAX_HISTORY:], message))
        for draft in distinct(self.plus.propose([*filter(None, earlier), asked], top)):
            prototype = cast(Prototype, draft.prototype)
            casing = learn_casing([message, prototype.response], [asked, prototype.response_tokens])
            confidence = self.model.parts["calibration"](draft.evidence)
            yield draft.finished(self.model, casing, confidence)
