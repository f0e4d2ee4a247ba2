"""Times MiniLM and GPT-2 beside PyTorch, eager and under a graph, on one card in one run.

Usage: models.py TIME_MODELS, the program that
`cargo build --release -p compute-demos --example time_models` builds.

Weights are random. Every time is a median by the host's clock, from tokens on the host to the
result there. PyTorch gets no padding mask, which lets it use its fastest attention.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional
from transformers import BertConfig, BertModel, GPT2Config, GPT2LMHeadModel

CONFIGS = Path(__file__).resolve().parents[3] / "crates/compute-demos/tests/data"
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
LENGTH = 128
PROMPT = 8


def median_us(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e6)
    return statistics.median(times)


def as_graph(forward: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
    forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = forward()

    def replay() -> torch.Tensor:
        graph.replay()
        return result

    return replay


def minilm(model: BertModel, texts: int) -> tuple[float, float]:
    on_host = torch.randint(30_000, (texts, LENGTH))
    tokens = on_host.cuda()

    def forward() -> torch.Tensor:
        # The whole model would build a mask of ones while a graph is captured.
        means = model.encoder(model.embeddings(tokens)).last_hidden_state.mean(1)
        return functional.normalize(means.float())

    def timed(run: Callable[[], torch.Tensor]) -> float:
        return median_us(lambda: (tokens.copy_(on_host), run().cpu()), 41)

    return timed(forward), timed(as_graph(forward))


def gpt2_eager(model: GPT2LMHeadModel) -> float:
    state = model(torch.randint(30_000, (1, PROMPT), device="cuda"), use_cache=True)

    def step() -> None:
        nonlocal state
        token = state.logits[:, -1:].argmax(-1)
        token.item()
        state = model(token, past_key_values=state.past_key_values, use_cache=True)

    return median_us(step, LENGTH - PROMPT)


def gpt2_graph(model: GPT2LMHeadModel) -> float:
    """The same step over a cache of fixed size, as a graph needs."""
    body, heads = model.transformer, model.config.n_head
    size = model.config.n_embd // heads
    shape = (len(body.h), 2, 1, heads, LENGTH, size)
    cache = torch.zeros(shape, dtype=model.dtype, device="cuda")
    token = torch.zeros(1, dtype=torch.long, device="cuda")
    position = torch.zeros_like(token)
    visible = torch.ones(LENGTH, LENGTH, dtype=torch.bool, device="cuda").tril()

    def forward() -> torch.Tensor:
        x, mask = body.wte(token) + body.wpe(position), visible[position]
        for block, past in zip(body.h, cache, strict=True):
            qkv = block.attn.c_attn(block.ln_1(x)).view(3, 1, heads, 1, size)
            past.index_copy_(3, position, qkv[1:])
            attended = functional.scaled_dot_product_attention(qkv[0], past[0], past[1], mask)
            x = x + block.attn.c_proj(attended.reshape(1, -1))
            inner = functional.gelu(block.mlp.c_fc(block.ln_2(x)), approximate="tanh")
            x = x + block.mlp.c_proj(inner)
        position.add_(1)
        return token.copy_(model.lm_head(body.ln_f(x)).argmax(-1))

    replay = as_graph(forward)
    return median_us(lambda: replay().item(), LENGTH - PROMPT)


@torch.inference_mode()
def pytorch_times() -> dict[tuple[str, str], tuple[float, float]]:
    with torch.device("cuda"):
        encoder = BertModel(BertConfig.from_json_file(CONFIGS / "minilm.json"), False).eval()
        decoder = GPT2LMHeadModel(GPT2Config.from_json_file(CONFIGS / "gpt2.json")).eval()
    times = {}
    for name, dtype in DTYPES.items():
        encoder, decoder = encoder.to(dtype), decoder.to(dtype)
        for texts in (1, 64):
            times[f"minilm {texts}x{LENGTH}", name] = minilm(encoder, texts)
        gpt2_eager(decoder)  # Attention is planned anew for each length that it has not seen.
        times["gpt2 step", name] = gpt2_eager(decoder), gpt2_graph(decoder)
    return times


def main() -> None:
    ours = subprocess.run([sys.argv[1], "gpu"], stdout=subprocess.PIPE, check=True).stdout
    theirs = pytorch_times()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; times in us\n")
    print("| case | dtype | ours | PyTorch eager | PyTorch graph | error against the CPU |")
    print("|---|---|---|---|---|---|")
    for row in map(json.loads, ours.splitlines()):
        mine = row["median_us"]
        peers = [f"{peer:.0f} ({peer / mine:.2f}x)" for peer in theirs[row["case"], row["dtype"]]]
        cells = [row["case"], row["dtype"], f"{mine:.0f}", *peers, f"{row['error']:.1e}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
