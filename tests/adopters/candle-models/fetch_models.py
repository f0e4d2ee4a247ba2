"""Downloads the weights of tests/models.rs, about 1.2 GB, into a folder."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "timm/resnet18.a1_in1k",
    "google/vit-base-patch16-224",
    "google-t5/t5-small",
    "openai/whisper-tiny",
]


def main() -> None:
    for model in MODELS:
        folder = Path(sys.argv[1]) / model.split("/")[1]
        # Making a GGUF file takes the tokenizer too.
        for name in ["config.json", "model.safetensors"] + ["tokenizer.json"] * (
            "SmolLM2" in model
        ):
            hf_hub_download(model, name, local_dir=folder)


if __name__ == "__main__":
    main()
