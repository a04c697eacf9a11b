#!/usr/bin/env bash
# Installs hf-nar into .venv and runs the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/activate.sh
exec pytest --numprocesses 2 --dist worksteal "$@"
