"""Fail if a published crate's API breaks a program that was written against the release.

    check_api.py CARGO_SEMVER_CHECKS RELEASED TODAY

Each folder has rustdoc's JSON for every crate, and the output of `cargo metadata`.
cargo-semver-checks does most of the work. This adds what it cannot see in such files: re-exports
from other crates, the types of arguments, results and fields, and cargo's features.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = Any


def published(folder: Path) -> dict[str, Json]:
    packages = json.loads((folder / "metadata").read_text())["packages"]
    return {package["name"]: package for package in packages if package["publish"] != []}


def plain(node: Json, owner: Json) -> Json:
    """A type without what may change freely: ids, modules, lifetimes, and `Self` for its name."""
    if isinstance(node, list):
        return [plain(child, owner) for child in node]
    if not isinstance(node, dict):
        return node
    if node == {"generic": "Self"} and owner:
        return plain(owner, None)
    return {
        key: value.split("::")[-1] if key == "path" else plain(value, owner)
        for key, value in node.items()
        if key not in ("id", "lifetime")
    }


class Crate:
    def __init__(self, file: Path) -> None:
        self.json = json.loads(file.read_text())
        root = self.item(self.json["root"])
        self.api = dict(self.walk(root, root["name"]))

    def item(self, identity: int | None) -> Json:
        return self.json["index"].get(str(identity))

    def children(
        self, identities: list[int | None], path: str, owner: Json = None
    ) -> Iterator[tuple[str, Json]]:
        for child in filter(None, map(self.item, identities)):
            is_hidden = "doc(hidden)" in str(child["attrs"])
            if child["visibility"] in ("public", "default") and not is_hidden:
                name = child["name"] or child["inner"].get("use", {}).get("name")
                yield from self.walk(child, f"{path}::{name}", owner)

    def walk(self, item: Json, path: str, owner: Json = None) -> Iterator[tuple[str, Json]]:
        """Each public path from `item` on, with the type there, or the crate that it comes from."""
        ((kind, inner),) = item["inner"].items()
        if kind == "use":
            target = self.item(inner["id"])
            if target and target["crate_id"] == 0:
                yield from self.walk(target, path.rsplit("::", 1)[0] if inner["is_glob"] else path)
            else:
                yield path, {"re-export": inner["source"].split("::")[-1]}
        elif kind in ("module", "trait"):
            yield from self.children(inner["items"], path)
        elif kind == "function":
            signature = inner["sig"]
            yield f"{path}'s result", plain(signature["output"], owner)
            for number, (_, argument) in enumerate(signature["inputs"], 1):
                yield f"{path}'s argument {number}", plain(argument, owner)
        elif kind == "struct_field":
            yield path, plain(inner, owner)
        elif kind in ("constant", "static", "assoc_const", "type_alias"):
            yield path, plain(inner["type"], owner)
        elif kind in ("struct", "enum", "variant"):
            shape = inner.get("kind")
            fields = next(iter(shape.values())) if isinstance(shape, dict) else []
            fields = fields["fields"] if isinstance(fields, dict) else fields
            yield from self.children(fields + inner.get("variants", []), path)
            for block in (self.item(each)["inner"]["impl"] for each in inner.get("impls", [])):
                if block["trait"] is None:
                    yield from self.children(block["items"], path, block["for"])


def breaks(released: Crate, today: Crate) -> Iterator[str]:
    for path, old in released.api.items():
        new = today.api.get(path)
        # An argument may come to take more types. The release's adopters test that it does.
        is_widened = "'s argument" in path and "impl_trait" in (new or {})
        if path not in today.api:
            yield f"{path} is gone"
        elif new != old and not is_widened:
            yield f"{path} has another type"


def main(checker: str, released: Path, today: Path) -> int:
    faults: list[str] = []
    current = published(today)
    for name, package in published(released).items():
        if name not in current:
            faults.append(f"{name} is no longer published")
            continue
        lost = package["features"].keys() - current[name]["features"].keys()
        faults += [f"{name} has lost the feature {feature}" for feature in lost]
        if not any("lib" in target["kind"] for target in package["targets"]):
            continue
        old, new = (folder / f"{name.replace('-', '_')}.json" for folder in (released, today))
        faults += breaks(Crate(old), Crate(new))
        # Whatever the version numbers say, only what a minor release may do is allowed.
        print(f"{name}:", file=sys.stderr, flush=True)
        options = ["--release-type=minor", f"--baseline-rustdoc={old}", f"--current-rustdoc={new}"]
        if subprocess.run([checker, "semver-checks", *options], check=False).returncode:
            faults.append(f"{name} fails cargo-semver-checks")
    for fault in faults:
        print(f"breaks the release: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
