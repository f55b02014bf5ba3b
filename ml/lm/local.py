"""A local language model: 8-bit by ONNX Runtime on a CPU, and by transformers on a GPU."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from jinja2 import TemplateError

from ml.lm.conversion import convert
from ml.lm.engine import Engine
from ml.lm.writer import Draft, Messages
from ml.pretrained.hub import cached, fetching
from ml.runtime import UserError, log
from ml.runtime.devices import has_bfloat16

_FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
_SETTING = "lm.model"


def fetched(name: str, revision: str = "") -> Path:
    """Its folder. One from the hub is named for its revision."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    with fetching(name, _SETTING, revision or None) as options:
        return Path(snapshot_download(name, allow_patterns=_FILES, **options))


def network_in(folder: Path, dtype: torch.dtype, adapter: Path | None = None) -> Any:
    with fetching(str(folder), _SETTING):
        from transformers import AutoModelForCausalLM

        network: Any = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
    if not adapter:
        return network
    from peft import PeftModel

    return PeftModel.from_pretrained(network, adapter, torch_device="cpu").merge_and_unload()


class Template:
    """From messages to a model's tokens, and back."""

    def __init__(self, folder: Path) -> None:
        with fetching(str(folder), _SETTING):
            from transformers import AutoTokenizer

            self.tokenizer: Any = AutoTokenizer.from_pretrained(folder)
        try:
            self.ids([{"role": role, "content": "Hi."} for role in ("system", "user")])
        except (TemplateError, ValueError) as error:
            raise UserError(f"{_SETTING} must be a chat model that has a system role.") from error
        self.end: int = self.tokenizer.eos_token_id

    def ids(self, messages: Messages) -> list[int]:
        return self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )

    def draft(self, ids: list[int]) -> Draft:
        said = ids[: ids.index(self.end)] if self.end in ids else ids
        return Draft(self.tokenizer.decode(said, skip_special_tokens=True), self.end in ids)


class OnCpu:
    def __init__(self, folder: Path, adapter: Path | None) -> None:
        def make(draft: Path) -> None:
            log.info("converting the language model to 8 bits, once")
            with TemporaryDirectory(dir=draft.parent) as merged:
                if adapter:
                    network_in(folder, torch.float32, adapter).save_pretrained(merged)
                    self.template.tokenizer.save_pretrained(merged)
                convert(Path(merged) if adapter else folder, draft)

        self.template = Template(folder)
        converted = cached(convert.__module__, [folder, adapter] if adapter else [folder], make)
        self.engine = Engine(converted, torch.get_num_threads())

    def __call__(self, messages: Messages, count: int, tokens: int) -> list[Draft]:
        found = self.engine(self.template.ids(messages), count, tokens, self.template.end)
        return [*map(self.template.draft, found)]


class OnGpu:
    def __init__(self, folder: Path, adapter: Path | None, device: str) -> None:
        self.template, self.device = Template(folder), torch.device(device)
        self._network = network_in(folder, precision_on(self.device), adapter).to(device).eval()

    @torch.inference_mode()
    def __call__(self, messages: Messages, count: int, tokens: int) -> list[Draft]:
        """Each of the likeliest first tokens, and then greedily."""
        prompt = torch.tensor([self.template.ids(messages)], device=self.device)
        firsts = self._network(prompt, logits_to_keep=1).logits[0, -1].topk(count).indices
        begun, end = torch.cat([prompt.expand(count, -1), firsts[:, None]], 1), self.template.end
        options = {"do_sample": False, "repetition_penalty": 1.0, "pad_token_id": end}
        whole = self._network.generate(
            begun, attention_mask=begun >= 0, max_new_tokens=tokens - 1, eos_token_id=end, **options
        )
        return [*map(self.template.draft, whole[:, prompt.shape[1] :].tolist())]


def precision_on(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32
