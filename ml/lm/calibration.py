"""How the part `lm_calibration` is built: validation turns, with and without the model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ml.data.exchanges import Exchanges
from ml.details.wording import wording
from ml.lm import adapter, local
from ml.lm.answerer import RIVALS, LmAnswerer
from ml.lm.choice import Choice
from ml.lm.writer import require_installed
from ml.parts import Facts, PartBuild
from ml.plus.answerer import PlusAnswerer
from ml.plus.confidence import fitted
from ml.plus.system import SAME
from ml.pretrained.encoder import Encoder
from ml.runtime import Progress
from ml.systems.answerer import Conversation, Model
from ml.systems.guard import Guard
from ml.text.tokens import tokenize

_THRESHOLDS = (0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
_READ = 5  # times `lm.turns`, for those in which edit-plus is unsure


class _Trial(NamedTuple):
    gains: list[float]  # at each threshold, in likeness to what was sent
    evidence: list[list[float]]  # of each draft
    good: list[bool]


def build(part: PartBuild) -> Facts:
    if not part.settings.wants_lm:
        return {}
    require_installed()
    lm = part.settings.lm
    is_on_hub = not (lm.url or Path(lm.model).is_dir())
    choice = Choice(lm.model, local.fetched(lm.model).name if is_on_hub else "")
    answerer = _answerer(part, choice)
    choice = replace(choice, threshold=answerer.untried.threshold)
    progress, trials = Progress("validation turns written", lm.turns), list[_Trial]()
    for trial in islice(_trials(part, answerer), lm.turns):
        trials.append(trial)
        progress.advance(1)
    if not (good := [each for trial in trials for each in trial.good]):
        choice.save(part.folder)
        return {"contexts": 0, "threshold": choice.threshold}
    evidence = np.array([each for trial in trials for each in trial.evidence])
    gains = np.array([trial.gains for trial in trials])
    # It leaves the default only for a gain that is more than its standard error.
    lead = gains - gains[:, [_THRESHOLDS.index(choice.threshold)]]
    sure = lead.sum(0) - np.sqrt((lead**2).sum(0))
    if answerer.past.plus.skeletons.openness:
        sure[0] = 0  # in open chat a good reply is no nearer to what was sent than a poor one is
    threshold = _THRESHOLDS[sure.argmax()] if sure.max() > 0 else choice.threshold
    weights = fitted(choice.weights, evidence, np.array(good))
    replace(choice, threshold=threshold, weights=weights).save(part.folder)
    mean = dict(zip(map(str, _THRESHOLDS), gains.mean(0).round(4).tolist(), strict=True))
    return {"contexts": len(trials), "threshold": threshold, "gains": mean}


def _answerer(part: PartBuild, choice: Choice) -> LmAnswerer:
    settings, encoder, folders = part.settings, Encoder(part.inputs["encoder"]), part.inputs
    parts = {"encoder": encoder, "adapter": adapter.load(folders["adapter"]), part.name: choice}
    guard, device = Guard(part.withheld), settings.training.device
    model = Model(folders, parts, guard, settings.decoding, tokenize, device, None, settings.lm)
    return LmAnswerer(model, PlusAnswerer(model))


def _trials(part: PartBuild, lm: LmAnswerer) -> Iterator[_Trial]:
    every, encoder = Exchanges.read(part.inputs["exchanges"], "validation"), lm.encoder
    held_out = every.first(_READ * part.settings.lm.turns)
    turns = [*zip(held_out.contexts, held_out.histories(), held_out.responses, strict=True)]
    for at in np.random.default_rng(0).permutation(len(turns)):
        asked, sent = Conversation(*turns[at][:2]), turns[at][2]
        unedited = [*map(lm.past.candidate, edits := [*islice(lm.past.edits(asked), RIVALS)])]
        if not edits or (confidence := unedited[0].confidence or 0) >= _THRESHOLDS[-1]:
            continue

        def likeness(text: str, sent: str = sent) -> float:
            ours, theirs = encoder.remembered([text, sent])
            return 1 if wording(text) == wording(sent) else float(encoder.likeness(ours @ theirs))

        written, gains = lm.written(asked, edits), []
        drafts = [each.candidate for each in written]
        for threshold in _THRESHOLDS:
            lm.choice = replace(lm.choice, threshold=threshold)
            best = (lm.ranked(asked, unedited, drafts) if confidence < threshold else unedited)[0]
            gains.append(likeness(best.text) - likeness(unedited[0].text))
        good = [likeness(each.text) >= SAME for each in drafts]
        yield _Trial(gains, [each.evidence for each in written], good)
