"""A pretrained model, from the hub or a folder, as 8-bit ONNX. It is fetched and converted once.

So converted it is a quarter of the size, and answering loads neither transformers nor the hub.
"""

import json
import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from ml.runtime import UserError, atomic, digest, digest_of, log

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NETWORK, TOKENIZER, ABOUT = "model.onnx", "tokenizer.json", "about.json"
_CONVERSION = 1  # raise it when the converted files change


class Loaded(NamedTuple):
    network: Any  # a torch module
    call: Callable[[Any, Any], Any]  # of token ids and their mask
    tokenizer: Any
    about: dict[str, Any]


def is_here(name: str, revision: str | None = None) -> bool:
    """If so, the hub is never asked."""
    from huggingface_hub import try_to_load_from_cache

    cache = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    return Path(name).is_dir() or any(
        isinstance(try_to_load_from_cache(repository, weights, cache, revision), str)
        for repository in ([name] if "/" in name else [name, f"sentence-transformers/{name}"])
        for weights in ("model.safetensors", "pytorch_model.bin")
    )


@contextmanager
def fetching(name: str, setting: str, revision: str | None = None) -> Iterator[dict[str, Any]]:
    """Around the loading of a model, to which it gives options."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from transformers.utils import logging as theirs

    theirs.disable_progress_bar()
    theirs.set_verbosity_error()
    try:
        if not (here := is_here(name, revision)):
            log.info(f"downloading {name}, once")
        yield {"local_files_only": here, "revision": revision}
    except (OSError, ValueError) as error:
        raise UserError(
            f"The model {name} cannot be loaded: {str(error).splitlines()[0]} Check its name and "
            f"the network. Or download it elsewhere with `hf download {name} --local-dir FOLDER`, "
            f"copy that here, and set {setting} to the folder."
        ) from error


def converted(name: str, load: Callable[[str], Loaded]) -> Path:
    """The folder that `Network` opens."""
    return cached(load.__module__, [name], lambda draft: _convert(load(name), draft))


def cached(maker: str, models: Sequence[str | Path], make: Callable[[Path], None]) -> Path:
    """A folder in Hugging Face's cache, which is filled once for those names or folders."""
    from huggingface_hub import cached_assets_path

    label = digest_of([_CONVERSION, maker, *map(_identity, map(Path, models))])
    folder = cached_assets_path("protoedit") / label
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with atomic(folder) as draft:
                draft.mkdir()
                make(draft)
    return folder


def _identity(model: Path) -> str | list[str]:
    """The hub's cache names each file for its content, which then need not be read."""
    files = sorted(filter(Path.is_file, model.rglob("*"))) if model.is_dir() else []
    named = [f.resolve().name if f.resolve().parent.name == "blobs" else digest(f) for f in files]
    return named or model.as_posix()


def _convert(loaded: Loaded, folder: Path) -> None:
    import torch
    from onnxruntime.quantization import quantize_dynamic

    class Traced(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = loaded.network

        def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            return loaded.call(ids, mask)

    ids, whole = torch.full((2, 9), 5), folder / "whole.onnx"
    example = ids, (torch.arange(9) < torch.tensor([[9], [5]])).long()
    axes = {name: {0: "texts", 1: "tokens"} for name in ("ids", "mask")}
    logging.disable(logging.WARNING)  # the quantiser's advice goes to the root logger
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            options: dict[str, Any] = {"input_names": [*axes], "dynamic_axes": axes}
            torch.onnx.export(Traced().eval(), example, whole, dynamo=False, **options)
        # Seven bits a weight, or sums overflow on a processor without VNNI.
        quantize_dynamic(whole, folder / NETWORK, per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
        with suppress(FileNotFoundError):
            whole.unlink()
    loaded.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    about = loaded.about | {"padding": loaded.tokenizer.pad_token_id or 0}
    (folder / ABOUT).write_text(json.dumps(about))
