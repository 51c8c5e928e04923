"""Tiny random transformers, as PyTorch's two exporters write them, and inputs for them."""

import warnings

import numpy as np

VOCABULARY = 50
LAYERS = 2
KV_HEADS = 2
HEAD_SIZE = 8
MASKS = {
    "full": ["1111111", "1111111", "1111111"],
    "right": ["1111111", "1111000", "1000000"],
    "left": ["1111111", "0001111", "0000001"],
    "holed": ["1010101", "0110010", "1100011"],
    "empty": ["1111111", "0000000", "1110000"],
}


def inputs_for(family, mask="full", past=3):
    """With a cache, the first `past` positions of the mask are in it."""
    random = np.random.default_rng(0)
    attention_mask = np.array([[int(digit) for digit in row] for row in MASKS[mask]], np.int64)
    batch, length = attention_mask.shape
    past = past if family == "llama" else 0
    inputs = {"input_ids": random.integers(0, VOCABULARY, (batch, length - past)), "attention_mask": attention_mask}
    if family in ("bart", "t5"):
        inputs["decoder_input_ids"] = random.integers(0, VOCABULARY, (batch, 5))
    if family == "llama":
        inputs["position_ids"] = np.maximum(attention_mask.cumsum(1) - 1, 0)[:, past:].copy()
        for index in range(2 * LAYERS):
            inputs[f"past_{index}"] = random.standard_normal((batch, KV_HEADS, past, HEAD_SIZE), np.float32)
    return inputs


def build(family, attention):
    import transformers as t

    shared = {"vocab_size": VOCABULARY, "attn_implementation": attention}
    sizes = {"hidden_size": 32, "num_hidden_layers": LAYERS, "num_attention_heads": 4, "intermediate_size": 40}
    wide = {"initializer_range": 0.2}  # Or every key would get the same weight.
    if family == "bert":
        return t.BertModel(t.BertConfig(**shared, **sizes, **wide), add_pooling_layer=False)
    if family == "gpt2":
        tokens = {"bos_token_id": 0, "eos_token_id": 0}
        return t.GPT2Model(t.GPT2Config(**shared, **wide, **tokens, n_embd=32, n_layer=LAYERS, n_head=4))
    if family == "llama":
        return t.LlamaModel(t.LlamaConfig(**shared, **sizes, **wide, num_key_value_heads=KV_HEADS))
    if family == "t5":
        return t.T5Model(t.T5Config(**shared, d_model=32, d_kv=6, d_ff=40, num_layers=1, num_heads=4))
    halves = {"layers": 1, "attention_heads": 4, "ffn_dim": 40}
    settings = {f"{half}_{name}": value for half in ("encoder", "decoder") for name, value in halves.items()}
    return t.BartModel(t.BartConfig(**shared, **settings, d_model=32, init_std=0.2))


def export(family, attention, exporter, path):
    """`attention` is "eager" or "sdpa", and `exporter` is "traced" or "dynamo"."""
    import torch
    import transformers

    torch.manual_seed(0)
    inputs = inputs_for(family, "right")

    class Flat(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = build(family, attention)

        def forward(self, *tensors):
            named = dict(zip(inputs, tensors, strict=True))
            if family != "llama":
                return self.model(**named, use_cache=False).last_hidden_state
            cache = transformers.DynamicCache()
            for layer in range(LAYERS):
                cache.update(named.pop(f"past_{2 * layer}"), named.pop(f"past_{2 * layer + 1}"), layer)
            hidden = self.model(**named, past_key_values=cache, use_cache=True).last_hidden_state
            return hidden, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    lengths = {"attention_mask": "total" if family == "llama" else "length", "decoder_input_ids": "decoded"}
    axes = {
        name: {0: "batch", 2: "past"} if name.startswith("past") else {0: "batch", 1: lengths.get(name, "length")}
        for name in inputs
    }
    free = {"dynamic_shapes": (tuple(axes.values()),)} if exporter == "dynamo" else {"dynamic_axes": axes}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            Flat().eval(),
            tuple(torch.from_numpy(array) for array in inputs.values()),
            str(path),
            input_names=list(inputs),
            dynamo=exporter == "dynamo",
            opset_version=18,
            external_data=False,
            verbose=False,
            **free,
        )
    return path
