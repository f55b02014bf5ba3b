"""One reply of edit-lm, beside CTranslate2 with the same model and prototypes in a plain prompt.

usage: python -m benchmarks.writing HOME [TURNS]

Each engine also writes greedily from our prompt, and the model in float32 checks every token.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean, median

import ctranslate2
import torch

from assets.responders import open_responder
from benchmarks.clients import exchanges_of, questions_of
from ml.lm.local import Template, fetched, network_in
from ml.lm.prompts import plain_prompt, prompt, room_for
from ml.pretrained.hub import cached
from ml.systems import LM
from ml.systems.answerer import Conversation

Write = Callable[[list[int], int], list[int]]  # from a prompt and the room for a reply


def peer_of(folder: Path) -> Write:
    def convert(draft: Path) -> None:
        converter = ctranslate2.converters.TransformersConverter(str(folder))
        converter.convert(str(draft), quantization="int8", force=True)

    template, converted = Template(folder), str(cached("ctranslate2", [folder], convert))
    engine = ctranslate2.Generator(converted, intra_threads=torch.get_num_threads())
    options = {"end_token": [template.end], "include_prompt_in_result": False}

    def write(ids: list[int], room: int) -> list[int]:
        tokens = template.tokenizer.convert_ids_to_tokens(ids)
        return engine.generate_batch([tokens], max_length=room, **options)[0].sequences_ids[0]

    return write


@torch.inference_mode()
def agreement(network: torch.nn.Module, write: Write, prompts: list[tuple]) -> float:
    same = []
    for ids, room in prompts:
        said = write(ids, room)
        scores = network(torch.tensor([ids + said])).logits[0, len(ids) - 1 : -1]
        same += (scores.argmax(1) == torch.tensor(said)).tolist()
    return mean(same)


def main(home: str, turns: str = "40") -> None:
    responder, ours, theirs, prompts = open_responder(Path(home), None, [LM]), [], [], []
    lm, questions = (
        responder.answerers[responder.choose(LM)],
        questions_of(exchanges_of(home, "test")),
    )
    template, peer = lm.writer.template, peer_of(folder := fetched(responder.model.lm.model))
    for asked in questions[:: max(1, len(questions) // int(turns))][: int(turns)]:
        message, history, started = asked["context"], asked["history"], time.perf_counter()
        responder.reply(message, LM, history=history)
        ours.append(time.perf_counter() - started)
        found = lm.shown(lm.past.edits(Conversation(message, history)))
        prompts.append((template.ids(prompt([*history, message], found)), room_for(found)))
        ids, started = template.ids(plain_prompt([*history, message], found)), time.perf_counter()
        peer(ids, room_for(found))
        theirs.append(time.perf_counter() - started)
    for average in median, mean:
        own, other = 1000 * average(ours), 1000 * average(theirs)
        print(f"{average.__name__}: {own:,.0f} ms; the peer {other:,.0f}: {other / own:.1f} times")

    def write(ids: list[int], room: int) -> list[int]:
        return [each for each in lm.writer.engine(ids, 1, room, end)[0] if each != end]

    network, end = network_in(folder, torch.float32), template.end
    own, other = (agreement(network, each, prompts) for each in (write, peer))
    print(f"tokens that float32 would have chosen: {own:.1%}; the peer {other:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
