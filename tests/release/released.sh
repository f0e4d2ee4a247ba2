# What the compatibility checks share. They source it from the repository's root.

# The last release. Whatever was written against it must keep working.
RELEASED=46afdb7743ec4c127d722a12a161f2e2ecc62e31

git cat-file -e "$RELEASED^{commit}" || {
    echo "this clone lacks the released commit $RELEASED; run git fetch --unshallow" >&2
    exit 1
}
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR

# Makes a workspace of today's crates and the release's adopters, and enters it.
#
# Today's crates are links at their usual places, so cargo reuses their build. The adopters get new
# places, or cargo would take the build of today's adopters for theirs.
enter_released_adopters() {
    local tree=$CARGO_TARGET_DIR/released-adopters
    rm -rf "$tree" && mkdir -p "$tree/released"
    git archive "$RELEASED:tests" adopters | tar -x -C "$tree/released"
    ln -s "$PWD"/{crates,docs,tests,README.md} "$tree"
    cp Cargo.lock "$tree"
    sed 's|"tests/adopters/|"released/adopters/|' Cargo.toml >"$tree/Cargo.toml"
    # An adopter that is newer than the release is not there, so it stays as it is today.
    for adopter in tests/adopters/*; do
        [[ -e $tree/released/${adopter#tests/} ]] || ln -s "$PWD/$adopter" "$tree/released/adopters"
    done
    cd "$tree"
}
