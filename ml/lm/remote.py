"""The user's own language model, on a server that speaks OpenAI's chat protocol."""

import os
import re

import openai

from ml.lm.writer import Draft, Messages
from ml.runtime import UserError
from ml.settings import LmSettings

_THOUGHT = re.compile(r"(?s)\A.*</think>")
_SPARE = 1024  # tokens, since a model may think first


class OnServer:
    def __init__(self, settings: LmSettings) -> None:
        self.model = settings.model
        # Each is given, so that no OPENAI_ variable that was meant for OpenAI goes to this server.
        self.client = openai.OpenAI(
            base_url=settings.url,
            api_key=os.getenv("PROTOEDIT_LM_KEY") or "none",
            organization="",
            project="",
            timeout=settings.seconds,
            max_retries=0,  # somebody is waiting, and edit-plus has a reply
        )

    def __call__(self, messages: Messages, count: int, tokens: int) -> list[Draft]:
        """One draft, since several servers refuse `n`."""
        try:
            (choice, *_) = self.client.chat.completions.create(
                model=self.model,
                messages=messages,  # type: ignore[arg-type]
                max_tokens=tokens + _SPARE,
                temperature=0,
            ).choices
            text = _THOUGHT.sub("", choice.message.content or "").strip()
        except openai.APIStatusError as error:  # its text may quote the key, or the prompt
            raise _failure(f"answered with the status {error.status_code}") from None
        except openai.APITimeoutError:
            raise _failure("took longer than lm.seconds") from None
        except openai.APIConnectionError:
            raise _failure("cannot be reached") from None
        except openai.APIError, AttributeError, TypeError, ValueError:
            raise _failure("did not answer in OpenAI's protocol") from None
        if choice.finish_reason in ("length", "content_filter"):
            raise _failure("cut its reply off")
        if not text:
            raise _failure("gave an empty reply")
        return [Draft(text)]


def _failure(what: str) -> UserError:
    return UserError(f"The server at lm.url {what}.")
