# Sourced from the repository's root: makes the virtual environment ($VENV, or .venv) if need be, and enters it.
VENV="${VENV:-.venv}"
if ! cmp -s pyproject.toml "$VENV/installed-from.toml"; then
    echo "Installing into $VENV. This takes a few minutes, once." >&2
    python3 -m venv "$VENV"
    # Most of torch and transformers is never imported, and compiling it would double the wait.
    "$VENV/bin/python" -m pip install --quiet --no-compile --constraint scripts/constraints.txt --editable ".[cpu,serve,dev]" >&2
    cp pyproject.toml "$VENV/installed-from.toml"
fi
source "$VENV/bin/activate"
unset PYTHONDONTWRITEBYTECODE  # or every process would compile them again
