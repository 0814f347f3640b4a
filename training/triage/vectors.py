"""MiniLM's vector for each word, through which a word that no message has takes after those like it."""

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 64


def common_words(count: int) -> list[str]:
    """The tokeniser lists its words by how common they are."""
    ranks = _tokeniser().get_vocab()
    return [word for word in sorted(ranks, key=ranks.get) if word.isascii() and word.isalpha()][:count]


def embed(texts: list[str]) -> NDArray[np.float32]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
    tokeniser, parts = _tokeniser(), []
    tokeniser.enable_padding()
    for start in range(0, len(texts), _BATCH):
        batch = tokeniser.encode_batch(texts[start : start + _BATCH])
        ids, mask = np.array([one.ids for one in batch]), np.array([one.attention_mask for one in batch])
        hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        parts.append((hidden * mask[..., None]).sum(axis=1))
    vectors = np.concatenate(parts).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _tokeniser() -> Tokenizer:
    return Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
