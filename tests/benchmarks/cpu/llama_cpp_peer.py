"""Times `generate` on the CPU beside llama.cpp, decoding from the same GGUF files.

    pip install --no-binary llama-cpp-python llama-cpp-python
    python tests/benchmarks/cpu/llama_cpp_peer.py target/release/generate FILE...

pip builds llama.cpp for this CPU. Both sides round activations to 8 bits. They take turns, and each
keeps its best round. Our time includes choosing and printing the token; the peer's does not.
"""

import argparse
import os
import re
import subprocess
import time
from pathlib import Path

from llama_cpp import Llama

PROMPT = "The numbers from one to a thousand are: 1, 2, 3, 4,"
TOKENS = 128
ROUNDS = 5


def our_speed(generate: str, file: Path, threads: int) -> float:
    options = ["--device", "cpu", "--round-activations", "--tokens", str(TOKENS + 1)]
    report = subprocess.run(
        [generate, "--model", str(file), *options, PROMPT],
        env={**os.environ, "RAYON_NUM_THREADS": str(threads)},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    return float(re.findall(rf"after the first: {TOKENS} in .* s, (\S+) tokens", report)[0])


def peer_speed(model: Llama) -> float:
    prompt = model.tokenize(PROMPT.encode())
    model.reset()
    model.eval(prompt)
    start = time.perf_counter()
    for index in range(TOKENS):
        model.eval([prompt[index % len(prompt)]])
    return TOKENS / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generate", help="the path of the generate program")
    parser.add_argument("files", type=Path, nargs="+", help="GGUF files")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    print("| file | llama.cpp, tokens/s | ours | ratio |\n|---|--:|--:|--:|")
    for file in args.files:
        model = Llama(
            str(file), n_threads=args.threads, n_threads_batch=args.threads, verbose=False
        )
        rounds = [
            (peer_speed(model), our_speed(args.generate, file, args.threads)) for _ in range(ROUNDS)
        ]
        peer, ours = map(max, zip(*rounds, strict=True))
        print(f"| {file.name} | {peer:.0f} | {ours:.0f} | {ours / peer:.2f} |")


if __name__ == "__main__":
    main()
