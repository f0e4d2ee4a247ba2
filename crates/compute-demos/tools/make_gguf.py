"""Writes SmolLM2 as GGUF files with PyPI's `gguf`, and beside each its weights dequantised.

Usage: make_gguf.py MODEL_FOLDER OUT_FOLDER

For q8_0 and q4_0 it writes `TYPE.gguf`, and a folder `TYPE` for transformers with the same values
in f32. What is there already is kept.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors import deserialize
from safetensors.numpy import save_file

Tensors = dict[str, NDArray[Any]]


def read_bf16(path: Path) -> Tensors:
    tensors = {}
    for name, tensor in sorted(deserialize(path.read_bytes())):
        if tensor["dtype"] != "BF16":
            sys.exit(f"{name} is not bf16")
        bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
        tensors[name] = bits.view(np.float32).reshape(tensor["shape"])
    return tensors


def interleave(rows: NDArray[Any], heads: int) -> NDArray[Any]:
    """Makes neighbours of the two rows of a head that RoPE pairs."""
    halves = rows.reshape(heads, 2, -1, rows.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(rows.shape)


def add_settings(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM2")
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def convert(model: Path, out: Path, type_name: str) -> None:
    kind = gguf.GGMLQuantizationType[type_name.upper()]
    config = json.loads((model / "config.json").read_bytes())
    unfinished = out / f"{type_name}.part"
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind.name}"])
    add_settings(writer, config)
    add_tokenizer(writer, json.loads((model / "tokenizer.json").read_bytes()))

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = read_bf16(model / "model.safetensors")
    for name, values in tensors.items():
        own_name = names.get_name(name, try_suffixes=[".weight"])
        if own_name is None:
            sys.exit(f"GGUF has no name for {name}")
        if values.ndim == 1:
            writer.add_tensor(own_name, values)
            continue
        blocks = gguf.quantize(values, kind)
        tensors[name] = gguf.dequantize(blocks, kind)
        if count := heads.get(name.split(".")[-2]):
            blocks = interleave(blocks, count)
        writer.add_tensor(own_name, blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    folder = out / type_name
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    for file in ["config.json", "tokenizer.json"]:
        shutil.copyfile(model / file, folder / file)
    unfinished.rename(out / f"{type_name}.gguf")


def main() -> None:
    model, out = map(Path, sys.argv[1:])
    out.mkdir(parents=True, exist_ok=True)
    for type_name in ["q8_0", "q4_0"]:
        if not (out / f"{type_name}.gguf").exists():
            convert(model, out, type_name)


if __name__ == "__main__":
    main()
