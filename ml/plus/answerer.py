"""edit-plus as an `Answerer`."""

from collections.abc import Iterator, Sequence

from ml.plus.confidence import Calibration
from ml.plus.system import EditPlus
from ml.systems.answerer import Candidate, Conversation, Model, Prototype
from ml.text.diff import changes
from ml.text.tokens import clean

_ON_TOPIC = 0.35  # the least likeness of a message to any past one


class PlusAnswerer:
    def __init__(self, model: Model) -> None:
        self.plus = EditPlus(model.folders, model.parts["encoder"], model.guard.withheld)
        self.confidence = Calibration.load(model.folders["calibration"])

    def propose(
        self, conversations: Sequence[Conversation], top: int
    ) -> Iterator[Iterator[Candidate]]:
        return map(self._candidates, conversations)

    def _candidates(self, asked: Conversation) -> Iterator[Candidate]:
        *history, message = (
            turn if turn.isprintable() else clean(turn) for turn in (*asked.history, asked.message)
        )
        skeletons, turns = self.plus.skeletons, [*filter(str.strip, history), message]
        for edit in self.plus.edits(turns, asked.facts) if message.strip() else ():
            if edit.evidence.familiarity < _ON_TOPIC:
                return
            pair_id, blanked = skeletons.pairs["pair_id"][edit.row].as_py(), edit.skeleton.filled()
            yield Candidate(
                edit.text,
                edit.score,
                Prototype(pair_id, skeletons.context(edit.row), blanked),
                *changes(blanked, edit.text),
                self.confidence(edit),
                tuple(slot.name for slot in edit.blanks),
                edit.evidence.familiarity,
            )
