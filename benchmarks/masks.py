"""Samples to label for false masks and for misses, from each file's distinct responses.

usage: python -m benchmarks.masks FILE…
"""

import random
import re
from collections import Counter

from benchmarks.bench import named_files
from ml.text.tokens import ANY_MASK
from spark_jobs.cleaning.masks import mask
from spark_jobs.cleaning.rules import Rules
from spark_jobs.readers import PairFile
from spark_jobs.settings import CleaningSettings, ReadOptions

SAMPLE, AROUND = 100, 18
# Far wider than any mask: seven digits close together, a dotted @, or a long word with a digit.
SUSPECT = re.compile(
    r"\d(?:[ ().:+-]{0,3}\d){6,}|\d+(?:\.\d+){3}|\S@\w+\.\w+|(?:[\da-f]{0,4}:){3,}[\da-f]+"
    r"|\b(?=[A-Za-z]*\d)[A-Za-z\d]{16,}"
)


def show(title: str, found: list[str]) -> None:
    print(f"{title}: {len(found):,}")
    print(*random.Random(0).sample(found, min(SAMPLE, len(found))), sep="\n")


if __name__ == "__main__":
    unmasked = Rules(cleaning=CleaningSettings(mask=False))
    for file in named_files():
        batches = PairFile(file, ReadOptions()).batches()
        texts = {
            unmasked.cleaned(text) for batch in batches for text in batch["response"].to_pylist()
        }
        changed, suspects, kinds = [], [], Counter[str]()
        for text in sorted(texts):
            if (masked := mask(text)) != text:
                kinds.update(re.findall(ANY_MASK, masked))
                start = next(at for at, each in enumerate(masked) if text[at] != each)
                changed.append(
                    f"{masked[start:][:4]} {text[max(start - AROUND, 0) : start + 2 * AROUND]}"
                )
            if found := SUSPECT.search(masked):
                suspects.append(masked[max(found.start() - AROUND, 0) : found.end() + AROUND // 2])
        print(f"{file.name}: {len(texts):,} messages; {dict(kinds)}")
        show("with a mask, at the first", changed)
        show("with something suspect left", suspects)
