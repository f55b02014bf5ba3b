import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from ml.plus.network import Network
from ml.plus.selector import LAST, Selector, hashed
from ml.text.diff import pieces

TURNS = ["Where is order 12?", "Which order?", "", "zzz qqq", "The blue kettle, please."]


def test_it_answers_as_the_network_that_was_trained(tmp_path):
    torch.manual_seed(0)
    grams = torch.tensor(sorted({g for turn in TURNS[:2] + TURNS[4:] for g in hashed(turn)}))
    network = Network(16, torch.arange(7), torch.arange(3), grams).half().float().eval()
    network.words.weight.data *= 16  # so that the gates are far from even
    network.save(tmp_path)
    selector, last = Selector.load(tmp_path), torch.randn(LAST, 16)
    for count in range(1, len(TURNS) + 1):
        own = [*map(hashed, TURNS[:count])]
        bags = network.bags(torch.tensor(np.concatenate(own)), torch.tensor([*map(len, own)]))
        expected = network(bags[None], (torch.tensor([0]), torch.tensor([count - 1])), last[None])
        for ours, theirs in zip(
            selector.predict(TURNS[:count], last.numpy()), expected, strict=True
        ):
            np.testing.assert_allclose(ours, theirs[0].detach(), atol=1e-5)


@given(*[st.text("ab {}_'.\n你é\u0301🙂", max_size=20)] * 2)
def test_an_edit_holds_both_texts_as_they_were_written(prototype, reply):
    for text, other in (prototype, "inserted"), (reply, "deleted"):
        assert "".join(p.text for p in pieces(prototype, reply) if p.change != other) == text
