"""Gets OpenAI's Whisper from the hub or a folder, and converts it for CTranslate2 without torch."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import constants, hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

HUB_MODEL = "openai/whisper-base"
CHECKPOINT_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def prepare(checkpoint: Path | None, converted: Path) -> None:
    """Make the folder `converted`, whole or not at all, from a checkpoint's folder or else from the hub."""
    draft = converted.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    (draft / "model").mkdir(parents=True)
    if checkpoint:
        files = {name: checkpoint / name for name in CHECKPOINT_FILES}
    else:
        cache = None if _writable(Path(constants.HF_HUB_CACHE)) else draft
        files = {name: Path(hf_hub_download(HUB_MODEL, name, cache_dir=cache)) for name in CHECKPOINT_FILES}
    _convert(files, draft / "model")
    for path in (draft / "model").iterdir():
        with path.open("rb") as file:
            os.fsync(file)
    (draft / "model").rename(converted)
    shutil.rmtree(draft)


def _writable(folder: Path) -> bool:
    """A system service may have no home to keep the hub's cache in."""
    return os.access(next(one for one in (folder, *folder.parents) if os.access(one, os.F_OK)), os.W_OK)


def _convert(files: dict[str, Path], folder: Path) -> None:
    shape, decoding = (json.loads(files[name].read_bytes()) for name in CHECKPOINT_FILES[:2])
    spec = WhisperSpec(
        *(
            shape[f"{half}_{size}"]
            for half in ("encoder", "decoder")
            for size in ("layers", "attention_heads")
        )
    )
    with safe_open(files["model.safetensors"], "numpy") as weights:
        _fill(spec, weights)
    tokenizer = Tokenizer.from_file(str(files["tokenizer.json"]))
    tokens = map(tokenizer.id_to_token, range(shape["vocab_size"]))  # older files leave out the timestamps
    spec.register_vocabulary([f"<|{n}|>" if token is None else token for n, token in enumerate(tokens)])
    spec.config.suppress_ids = decoding["suppress_tokens"]
    spec.config.suppress_ids_begin = decoding["begin_suppress_tokens"]
    spec.config.alignment_heads = decoding["alignment_heads"]
    spec.config.lang_ids = sorted(decoding.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(folder))
    shutil.copyfile(files["tokenizer.json"], folder / "tokenizer.json")


def _fill(spec: Any, weights: Any) -> None:
    names = set(weights.keys())

    def tensor(name: str) -> Any:
        return weights.get_tensor(f"model.{name}").astype(np.float32, copy=False)

    def linear(target: Any, *layers: str) -> None:
        """Layers that read the same input are stacked into one. Keys have no bias."""
        parts = {layer: tensor(f"{layer}.weight") for layer in layers}
        biases = [
            tensor(f"{layer}.bias") if f"model.{layer}.bias" in names else np.zeros(len(part), np.float32)
            for layer, part in parts.items()
        ]
        target.weight, target.bias = np.concatenate(list(parts.values())), np.concatenate(biases)

    def norm(target: Any, layer: str) -> None:
        target.gamma, target.beta = tensor(f"{layer}.weight"), tensor(f"{layer}.bias")

    def attention(target: Any, layer: str, *stacks: str) -> None:
        norm(target.layer_norm, f"{layer}_layer_norm")
        for stacked, letters in zip(target.linear, stacks, strict=False):
            linear(stacked, *(f"{layer}.{letter}_proj" for letter in letters))
        linear(target.linear[-1], f"{layer}.out_proj")

    for name, half in ("encoder", spec.encoder), ("decoder", spec.decoder):
        half.position_encodings.encodings = tensor(f"{name}.embed_positions.weight")
        norm(half.layer_norm, f"{name}.layer_norm")
        for n, block in enumerate(half.layer):
            layer = f"{name}.layers.{n}"
            attention(block.self_attention, f"{layer}.self_attn", "qkv")
            if half is spec.decoder:
                attention(block.attention, f"{layer}.encoder_attn", "q", "kv")
            norm(block.ffn.layer_norm, f"{layer}.final_layer_norm")
            linear(block.ffn.linear_0, f"{layer}.fc1")
            linear(block.ffn.linear_1, f"{layer}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensor("decoder.embed_tokens.weight")
