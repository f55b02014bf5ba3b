"""What a file's name says: which files a folder or pattern means, and which two go together."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from ml.runtime import UserError

_RESPONSES = {"src": "tgt", "source": "target", "context": "response", "contexts": "responses"}
_OTHER_SIDE = _RESPONSES | {responses: contexts for contexts, responses in _RESPONSES.items()}
_SIDE = re.compile(rf"(?i)(.*)(?<![a-z])({'|'.join(_OTHER_SIDE)})(?![a-z])(.*)")


_MEDIA = (
    r".*\.(?:jpe?g|png|gif|webp|heic|mp[34]|m4a|mov|webm|opus|ogg|aac|wav|tgs|vcf|pdf|dat|html)"
)
# The file by which a platform's export is known, and what it has beside its conversations.
_BESIDE = {
    r"[^/]+/": (  # a Slack channel
        r"(?:channels|dms|groups|mpims|(?:org_)?users|integration_logs|canvases|lists|content_flags"
        r"|file_conversations|huddle_transcripts)\.json"
    ),
    r"conversations(?:-\d+)?\.json": (  # ChatGPT
        r"(?:user(?:_settings)?|message_feedback|model_comparisons|shared_conversations|shopping"
        rf"|sora|group_chats|export_manifest)\.json|{_MEDIA}"
    ),
    r"result\.json": (  # Telegram
        r"(?:chats/chat_\d+/)?(?:files|photos|stickers|contacts|video_files|profile_pictures"
        r"|(?:voice|round_video)_messages|stories)/.*"
    ),
    r"message_\d+\.json": r"(?:photos|videos|audio|gifs|files)/.*",  # Messenger
    r"_chat\.txt|[^/]*WhatsApp[^/]*\.txt": rf"{_MEDIA}|(?:DOC|0000\d{{4}})-.*",
    r"(?i:tickets)\d*\.xml": (  # Freshdesk and Zendesk
        r"(?i:users|(?:all)?agents|groups|companies|organizations|accounts|forums|solutions"
        r"|categories|entries|posts)\d*\.xml"
    ),
}
_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")


def day_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _DAY.fullmatch(path.name))


def _is_channel(paths: list[Path]) -> bool:
    """Whether these are all that a folder of Slack's holds. A thread runs on through its days."""
    paths = [path for path in paths if path.name != "canvas_in_the_conversation.json"]
    if not (paths and all(_DAY.fullmatch(path.name) and path.is_file() for path in paths)):
        return False
    with min(paths).open("rb") as file:
        start = file.read(100_000)
    return all(key in start for key in (b'"ts"', b'"type"', b'"message"'))


def _visible(folder: Path) -> list[Path]:
    """Hidden files, and what Windows, macOS, Office and Spark leave, are passed over."""
    return [
        path
        for path in folder.iterdir()
        if not path.name.startswith((".", "~$"))
        and path.name not in ("Thumbs.db", "desktop.ini", "_SUCCESS", "__MACOSX")
    ]


def files_in(folder: Path) -> list[Path]:
    """At any depth. A Slack channel's folder counts as one."""
    found = []
    for path in _visible(folder) if folder.is_dir() else ():
        if path.is_dir() and not path.is_symlink():
            found += _files_of(path)
        elif path.is_file():
            found.append(path)
    return sorted(found)


def _files_of(path: Path) -> list[Path]:
    """If it is an export's folder, without its pictures and lists."""
    if not path.is_dir() or _is_channel(_visible(path)):
        return [path]
    names = {
        each.relative_to(path).as_posix() + "/" * each.is_dir(): each for each in files_in(path)
    }
    besides = [
        beside for mark, beside in _BESIDE.items() if any(map(re.compile(mark).fullmatch, names))
    ]
    return [each for name, each in names.items() if not any(re.fullmatch(b, name) for b in besides)]


def expand(names: Iterable[Path]) -> list[Path]:
    """Each file once. A name is a pattern only if nothing has it."""
    files = []
    for name in names:
        found = glob.iglob(str(name), recursive=True)  # noqa: PTH207 (`Path` takes fewer patterns)
        matches = [name] if name.exists() else sorted(map(Path, found))
        if not matches:
            raise UserError(f"There is no file {name}. Check the path.")
        inside = [file for path in matches for file in _files_of(path)]
        if not inside:
            raise UserError(f"{name} holds no files. Check the path.")
        files += inside
    return list(dict.fromkeys(files))


def partner_of(path: Path) -> Path | None:
    """`train.tgt` for `train.src` and the reverse, if it is there."""
    if not (parts := _SIDE.fullmatch(path.name)):
        return None
    before, side, after = parts.groups()
    other = _OTHER_SIDE[side.lower()]
    other = other.upper() if side.isupper() else other.title() if side.istitle() else other
    partner = path.with_name(before + other + after)
    return partner if partner.is_file() else None


def holds_responses(path: Path, partner: Path) -> bool:
    parts = _SIDE.fullmatch(path.name)
    return bool(parts and parts[2].lower() not in _RESPONSES and partner_of(path) == partner)
