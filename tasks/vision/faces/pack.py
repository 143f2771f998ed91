"""Finding an InsightFace model pack, and downloading it when it is not here."""

import logging
import os
import re
import shutil
import tempfile
import time
import zipfile
from pathlib import Path

from hyperqa.warehouse import UserError
from hyperqa.warehouse.store import digest, digest_of

RELEASES = "https://github.com/deepinsight/insightface/releases/download/model-zoo"
SILENT_SECONDS = 30
TOTAL_SECONDS = 3600
PACK_DEPTHS = ("*.onnx", "*/*.onnx", "*/*/*.onnx")
log = logging.getLogger("hyperqa")


class PackUnavailable(UserError):
    """A pack that is named rightly, but is not here and cannot be fetched."""


def model_files(folder: Path, pattern: str = "*.onnx") -> list[Path]:
    """Less the hidden twins that macOS adds to archives and network drives."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def _pack_in(folder: Path) -> Path | None:
    """Some archives wrap the pack in a folder, and InsightFace's own downloader leaves it so."""
    for pattern in PACK_DEPTHS:
        packs = sorted({path.parent for path in model_files(folder, pattern)})
        if len(packs) > 1:
            raise UserError(f"{folder} holds several face packs. Pass one with --face-model, such as {packs[0]}.")
        if packs:
            return packs[0]
    return None


def _download(url: str, target: Path) -> None:
    """The pack appears whole or not at all."""
    import httpx

    target.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + TOTAL_SECONDS
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
            archive = Path(scratch, "pack.zip")
            unpacked = Path(scratch, "pack")
            with (
                httpx.stream("GET", url, follow_redirects=True, timeout=SILENT_SECONDS) as response,
                archive.open("wb") as file,
            ):
                for block in response.raise_for_status().iter_bytes():
                    if time.monotonic() > deadline:
                        raise TimeoutError("it took more than an hour")
                    file.write(block)
            shutil.unpack_archive(archive, unpacked, "zip")
            if not (pack := _pack_in(unpacked)):
                raise ValueError("it holds no .onnx file")
            if not _pack_in(target):  # another process may have finished first
                pack.replace(target / target.name if target.exists() else target)
    except (httpx.HTTPError, OSError, ValueError, zipfile.BadZipFile) as error:
        reason = (str(error) or "no answer").splitlines()[0]
        raise PackUnavailable(
            f"The face pack {target.name} is not here, and {url} could not be downloaded ({reason}). "
            f"Put its .onnx files in {target}, or pass their folder with --face-model."
        ) from error


def _home_of(model: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]*", model):
        raise UserError(f"--face-model {model} is neither a folder nor a pack's name, such as buffalo_l.")
    return Path(os.environ.get("INSIGHTFACE_HOME") or "~/.insightface").expanduser() / "models" / model


def local_pack(model: str) -> Path | None:
    """A folder, or a name from InsightFace's own folder of packs."""
    if Path(model).is_dir():
        return _pack_in(Path(model)) or Path(model)
    return _pack_in(_home_of(model))


def find_pack(model: str) -> Path:
    if pack := local_pack(model):
        return pack
    log.info("Downloading the face pack %s. InsightFace's packs are for non-commercial research only.", model)
    home = _home_of(model)
    _download(f"{os.environ.get('HYPERQA_FACE_PACK_URL') or RELEASES}/{model}.zip", home)
    return _pack_in(home) or home


def pack_key(pack: Path) -> str:
    return digest_of([digest(path) for path in sorted(pack.iterdir()) if path.suffix in (".onnx", ".json")])
