"""edit-plus as an `Answerer`."""

from collections.abc import Iterator, Sequence

from ml.plus.confidence import Calibration
from ml.plus.system import Edit, EditPlus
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
        return (map(self.candidate, self.edits(asked)) for asked in conversations)

    def edits(self, asked: Conversation) -> Iterator[Edit]:
        """None for what is off topic."""
        turns = turns_of(asked)
        for edit in self.plus.edits(turns, asked.facts) if turns[-1].strip() else ():
            if edit.evidence.familiarity < _ON_TOPIC:
                return
            yield edit

    def prototype(self, edit: Edit) -> Prototype:
        skeletons = self.plus.skeletons
        pair_id = skeletons.pairs["pair_id"][edit.row].as_py()
        return Prototype(pair_id, skeletons.context(edit.row), edit.skeleton.filled())

    def candidate(self, edit: Edit) -> Candidate:
        shown = self.prototype(edit)
        return Candidate(
            edit.text,
            edit.score,
            shown,
            *changes(shown.response, edit.text),
            self.confidence(edit),
            tuple(slot.name for slot in edit.blanks),
            edit.evidence.familiarity,
        )


def turns_of(asked: Conversation) -> list[str]:
    *history, message = (
        turn if turn.isprintable() else clean(turn) for turn in (*asked.history, asked.message)
    )
    return [*filter(str.strip, history), message]
