"""edit-plus as an `Answerer`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ml.plus.confidence import Calibration
from ml.plus.system import EditPlus
from ml.systems.answerer import Candidate, Conversation, Model, Prototype
from ml.text.diff import word_diff
from ml.text.tokens import clean


class PlusAnswerer:
    def __init__(self, model: Model) -> None:
        self.plus = EditPlus(model.folders, model.guard.withheld)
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
            pair_id, blanked = skeletons.pairs["pair_id"][edit.row].as_py(), edit.skeleton.filled()
            changes = {
                "inserted": Counter[str](),
                "deleted": Counter[str](),
                "kept": Counter[str](),
            }
            for change, tokens in word_diff(blanked, edit.text):
                changes[change].update(tokens)
            yield Candidate(
                edit.text,
                edit.score,
                Prototype(pair_id, skeletons.context(edit.row), blanked),
                _shares(changes["inserted"]),
                _shares(changes["deleted"]),
                self.confidence(edit),
                tuple(slot.name for slot in edit.blanks),
            )


def _shares(tokens: Counter[str]) -> dict[str, float]:
    return {token: count / tokens.total() for token, count in tokens.most_common()}
