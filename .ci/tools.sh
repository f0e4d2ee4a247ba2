# Shared by the CI scripts, which source it from the repository's root.

export COMPUTE_CI_TOOLS="${COMPUTE_CI_TOOLS:-$HOME/.cache/compute-ci}"
mkdir -p "$COMPUTE_CI_TOOLS"

# Runs a command, and says what it was and how long it took.
step() {
    local start=$SECONDS
    echo "== $*"
    "$@"
    echo "== $((SECONDS - start)) s: $*"
}

# Puts a program on the path, from conda-forge if it is not there yet.
conda_tool() {
    command -v "$1" >/dev/null && return
    [ -x "$COMPUTE_CI_TOOLS/$1/bin/$1" ] ||
        micromamba create --yes --quiet --prefix "$COMPUTE_CI_TOOLS/$1" --channel conda-forge "$1"
    PATH="$PATH:$COMPUTE_CI_TOOLS/$1/bin"
}

# Installs Python packages into an environment of their own, and puts its programs on the path.
python_tools() {
    local environment="$COMPUTE_CI_TOOLS/python"
    [ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
    "$environment/bin/pip" install --quiet "$@"
    PATH="$environment/bin:$PATH"
}
