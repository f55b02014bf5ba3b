"""What a report opens with: the system to use, how often it is right, and the threshold to set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ml.evaluation.replay.search import SEARCH
from ml.evaluation.replay.summary import Summary
from ml.evaluation.report.replay import share_cell
from ml.evaluation.report.tables import Cell, Table
from ml.systems import LM, PLUS

_WANTED = (0.6, 0.7, 0.8, 0.9, 0.95)  # precisions
_FEWEST = 20  # replies, for a precision to mean anything
_NEVER = "out of reach"
_OPEN_CHAT = 0.05  # hits, under which replies are hardly ever repeated


@dataclass(frozen=True)
class Advice:
    headline: str
    reasons: list[str]
    thresholds: Sequence[Mapping[str, Any]] = ()  # none, if they would say nothing
    good: str = ""  # what their precision counts

    def table(self) -> Table:
        """The lowest threshold that gives each precision."""
        rows, sound = {}, [at for at in self.thresholds if at["replies"] >= _FEWEST]
        for wanted in _WANTED:
            cells = [Cell(_NEVER), Cell(), Cell()]
            if at := next((at for at in sound if at["precision"] >= wanted), None):
                shares = (share_cell(at, key) for key in ("coverage", "precision"))
                cells = [Cell(f"--min-confidence {at['threshold']:.1f}"), *shares]
            rows[f"{wanted:.0%}"] = cells
        note = (
            "Coverage is the share of messages that then get a reply, and precision the share of "
            f"those replies that are {self.good}. ± is half of a 95% interval."
        )
        if any(cells[0].text == _NEVER for cells in rows.values()):
            note += f" Out of reach: no threshold gave that on {_FEWEST} replies or more."
        headings = ["Wanted precision", "Set", "Coverage", "Precision"]
        return Table("The threshold to set", headings, [rows], [note])


def advise(replay: Summary | None, approved: Mapping[str, Any] | None) -> Advice | None:
    if replay:
        return _from_replay(replay)
    if not approved:
        return None
    reason = (
        f"Asked with its own row left out, as a new wording would be, {percent(approved['right'])} "
        f"of the {approved['questions']:,} approved questions get their answer, and "
        f"{percent(approved['wrong'])} get a wrong one."
    )
    return Advice(f"Use {PLUS}.", [reason], approved["thresholds"], "the right answer")


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def _from_replay(replay: Summary) -> Advice:
    shared = replay.get("shared", replay)
    rivals = shared["systems"]
    lead = rivals[LM]["intervals"]["hit_first"] if LM in rivals else None
    system, scored = (
        (LM, shared) if lead and lead[0] > rivals[PLUS]["hit_first"] else (PLUS, replay)
    )
    ours, theirs = (scored["systems"][name] for name in (system, SEARCH))
    reasons = [
        f"On {scored['turns']:,} held-out turns, the first suggestion of {system} has the words "
        f"that were really sent in {percent(ours['hit_first'])}, and one of three does in "
        f"{percent(ours['hit_top_three'])}. For semantic search those are "
        f"{percent(theirs['hit_first'])} and {percent(theirs['hit_top_three'])}.",
        f"A detail from another conversation is in {percent(ours['foreign'])} of its replies, and "
        f"in {percent(theirs['foreign'])} of semantic search's.",
    ]
    if rated := replay.get("rated", {}).get(system):
        reasons.append(
            f"Raters would send {percent(rated['sendable'])} of {rated['replies']:,} as they are."
        )
    if max(ours["hit_first"], theirs["hit_first"]) < _OPEN_CHAT:
        reasons.append(
            "Replies are hardly ever repeated here, so these counts cannot choose a system or a "
            f"threshold. In such open chat {LM} usually reads best. To measure that, have replies "
            "rated: see protoedit rate export."
        )
        return Advice(f"Try {LM}: past replies seldom fit this data.", reasons)
    if not rated:
        reasons.insert(1, "That is a floor, since a reply in other words may be just as good.")
    return Advice(f"Use {system}.", reasons, ours["thresholds"], "what was really sent")
