"""What raters are asked: the paper's two questions, and whether a reply could be sent."""

import re
import unicodedata
from dataclasses import dataclass

from ml.runtime import unknown


@dataclass(frozen=True)
class Scale:
    question: str
    meanings: dict[str, str]  # by label; a rating is stored as its label's place
    numbered: bool  # whether raters give that place
    beside: str  # the column that is shown beside the reply
    contexts: int  # how many are rated by default

    @property
    def answers(self) -> list[str]:
        return [str(place) if self.numbered else label for place, label in enumerate(self.meanings)]

    def parse(self, cell: str) -> int | None:
        """A rating from its label, or from its number as a spreadsheet may write that."""
        typed = unicodedata.normalize("NFKC", cell).casefold().strip()
        if self.numbered and (number := re.fullmatch(r"'?(\d)([.,]0*)?", typed)):
            return int(number[1]) if int(number[1]) < len(self.meanings) else None
        label, labels = " ".join(re.split(r"[\s_-]+", typed)), list(self.meanings)
        return labels.index(label) if label in labels else None


SEND = "send"  # of a replay's turns, and not of the corpus's pairs
SCALES = {
    "fluency": Scale(
        "How fluent is the reply? Judge its language, and not whether it suits the context.",
        {
            "broken": "It cannot be understood as a sentence.",
            "some errors": "It can be understood, but has errors.",
            "fluent": "A person could have written it.",
        },
        numbered=True,
        beside="context",
        contexts=1000,
    ),
    "edit-type": Scale(
        "How does the reply relate to its prototype?",
        {
            "identical": "They have the same words.",
            "paraphrase": "They say the same in other words.",
            "same topic": "They say different things on one topic.",
            "unrelated": "They have no topic in common.",
        },
        numbered=False,
        beside="prototype",
        contexts=500,
    ),
    SEND: Scale(
        "Would you send this as the agent's next turn? A {blank} is for the agent to fill in.",
        {
            "wrong": "It is wrong, or there is no reply.",
            "small fix": "Send it after a small fix.",
            "send": "Send it as it is. A blank is right for a value that the conversation "
            "cannot give.",
        },
        numbered=True,
        beside="conversation",
        contexts=300,
    ),
}


def scale_named(name: str) -> Scale:
    if name not in SCALES:
        raise unknown("kind of rating", name, SCALES)
    return SCALES[name]
