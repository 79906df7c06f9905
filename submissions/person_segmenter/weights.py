"""The pretrained DETR and SAM 2.1, from the local cache or else from the Hugging Face Hub."""

from pathlib import Path
from typing import Any

import huggingface_hub as hub

from gaitbench import GaitbenchError

DETR, SAM = "facebook/detr-resnet-50", "facebook/sam2.1-hiera-tiny"
REVISIONS = {
    DETR: "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    SAM: "de431c4043854a71d8101e17995dfe596bf101a5",
}
FILES = ("config.json", "model.safetensors")
TIMEOUT_SECONDS = 10


def load_networks() -> tuple[Any, Any]:
    """Return DETR and SAM. Once their files are in the cache, it opens no connection."""
    # The library has read its environment variable already if timm was imported.
    hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    folders = {name: model_folder(name) for name in REVISIONS}

    from transformers import DetrForObjectDetection, Sam2Model, logging

    # Otherwise every worker prints progress bars, and a list of SAM's unused weights for video.
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    detr = DetrForObjectDetection.from_pretrained(folders[DETR])
    return detr, Sam2Model.from_pretrained(folders[SAM])


def model_folder(name: str) -> Path:
    """Return the folder with a model's files, and download those that it lacks."""
    revision = REVISIONS[name]
    try:
        for file in FILES:
            if not isinstance(hub.try_to_load_from_cache(name, file, revision=revision), str):
                # With no network this fails at once. The download would try again for minutes.
                url = hub.hf_hub_url(name, file, revision=revision)
                hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
            path = hub.hf_hub_download(name, file, revision=revision)
    except Exception as error:  # The errors of the hub's HTTP client have no base but this.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        commands = "".join(
            f"    hf download {model} {' '.join(FILES)} --revision {pinned}\n"
            for model, pinned in REVISIONS.items()
        )
        raise GaitbenchError(
            f"Can't download the weights of {name}: {cause:.200}\n"
            f"On a machine with a network, run:\n{commands}"
            f"Then copy both models from its Hugging Face cache to {hub.constants.HF_HUB_CACHE}"
        ) from None
    return Path(path).parent
