"""Instruction and preference sets, whose prompt and answer are each a text or some turns."""

import re
from typing import Any

from spark_jobs.readers.fields import field, listed, text, text_of

_SPEAKER = re.compile(r"(?:^\s*|\n\n)(Human|Assistant):")
_NO_INPUT = re.compile(r"(?i)\s*<?no ?input>?\s*")


def conversation(parts: dict[str, Any]) -> list[Any]:
    """One record's turns, from its `history`, `prompt`, `input` and `answer`."""
    prompt, given, answer = (parts.get(name) for name in ("prompt", "input", "answer"))
    if isinstance(answer, list) and answer and field(answer[0], "output"):  # Self-Instruct's
        given, answer = text(answer[0], "input"), text(answer[0], "output")
    if isinstance(prompt, str) and (given := text_of(given)) and not _NO_INPUT.fullmatch(given):
        prompt = f"{prompt}\n\n{given}"
    earlier = [
        turn
        for exchange in listed(parts, "history")
        for role, said in (
            zip(("user", "assistant"), exchange, strict=False)
            if isinstance(exchange, list)
            else [("user", exchange)]
        )
        for turn in _turns(said, role)
    ]
    answers = _turns(answer, "assistant")
    is_whole = any(text(turn, "role", "from").lower() in ("user", "human") for turn in answers)
    return answers if is_whole else [*earlier, *_turns(prompt, "user"), *answers]


def _turns(value: Any, role: str) -> list[Any]:
    if isinstance(value, list):
        return [turn for each in value for turn in _turns(each, role)]
    if isinstance(value, dict):
        return listed(value, "messages") or [value]
    if _SPEAKER.match(said := text_of(value) or ""):  # a whole transcript, as in HH-RLHF
        pieces = _SPEAKER.split(said)
        return [
            {"role": speaker, "content": words.strip()}
            for speaker, words in zip(pieces[1::2], pieces[2::2], strict=True)
        ]
    return [{"role": role, "content": said}]
