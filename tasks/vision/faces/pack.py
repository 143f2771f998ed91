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
SILENT_SECONDS, TOTAL_SECONDS = 30, 3600
log = logging.getLogger("hyperqa")


def _download(url: str, target: Path) -> None:
    """The pack appears whole or not at all."""
    import httpx

    target.parent.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + TOTAL_SECONDS
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
            archive, unpacked = Path(scratch, "pack.zip"), Path(scratch, "pack")
            with (
                httpx.stream("GET", url, follow_redirects=True, timeout=SILENT_SECONDS) as response,
                archive.open("wb") as file,
            ):
                for block in response.raise_for_status().iter_bytes():
                    if time.monotonic() > deadline:
                        raise TimeoutError("it took more than an hour")
                    file.write(block)
            shutil.unpack_archive(archive, unpacked, "zip")
            if not (model := min(unpacked.rglob("*.onnx"), default=None)):
                raise ValueError("it holds no .onnx file")
            if not any(target.glob("*.onnx")):  # another process may have finished first
                model.parent.replace(target)  # some archives wrap the pack in a folder
    except (httpx.HTTPError, OSError, ValueError, zipfile.BadZipFile) as error:
        reason = (str(error) or "no answer").splitlines()[0]
        raise UserError(
            f"The face pack {target.name} is not here, and {url} could not be downloaded ({reason}). "
            f"Put its .onnx files in {target}, or pass their folder with --face-model."
        ) from error


def find_pack(model: str) -> Path:
    """A folder as it is; a name from InsightFace's own folder of packs."""
    if Path(model).is_dir():
        return Path(model)
    if not re.fullmatch(r"\w[\w.-]*", model):
        raise UserError(f"--face-model {model} is neither a folder nor a pack's name, such as buffalo_l.")
    target = Path(os.environ.get("INSIGHTFACE_HOME") or "~/.insightface").expanduser() / "models" / model
    if not any(target.glob("*.onnx")):
        log.info("Downloading the face pack %s. InsightFace's packs are for non-commercial research only.", model)
        _download(f"{os.environ.get('HYPERQA_FACE_PACK_URL') or RELEASES}/{model}.zip", target)
    return target


def pack_key(pack: Path) -> str:
    return digest_of([digest(path) for path in sorted(pack.iterdir()) if path.suffix in (".onnx", ".json")])
