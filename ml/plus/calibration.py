"""How the part `calibration` is built: edit-plus answers validation turns, with their history."""

import numpy as np

from ml.data.exchanges import Exchanges
from ml.details.wording import wording
from ml.parts import Facts, PartBuild
from ml.plus.confidence import Calibration, evidence_of
from ml.plus.system import SAME, EditPlus
from ml.pretrained.encoder import Encoder
from ml.runtime import Progress

_MOST = 800  # turns


def build(part: PartBuild) -> Facts:
    held_out = Exchanges.read(part.inputs["exchanges"], "validation").first(_MOST)
    encoder, evidence, good = Encoder(part.inputs["encoder"]), [], []
    plus = EditPlus(part.inputs, encoder)
    progress = Progress("validation turns answered", len(held_out))
    asked = zip(held_out.histories(), held_out.contexts, held_out.responses, strict=True)
    for history, message, sent in asked:
        if edit := next(plus.edits([*history, message]), None):
            likeness = encoder.likeness(encoder.remembered([sent])[0] @ edit.vector)
            evidence.append(evidence_of(edit))
            good.append(bool(likeness >= SAME) or wording(edit.text) == wording(sent))
        progress.advance(1)
    fitted = Calibration.fit(np.array(evidence), np.array(good)) if good else Calibration()
    fitted.save(part.folder)
    return {"contexts": len(good)} | ({"good": float(np.mean(good))} if good else {})
