#!/usr/bin/env bash
# Installs hf-nar into .venv, then translates messages.txt without and with memory.tsv.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/activate.sh

translate() { hf-nar translate examples/messages.txt --model google-t5/t5-small --src en --tgt de "$@"; }

echo "== Source"
cat examples/messages.txt
echo "== Without a memory"
translate
echo "== With examples/memory.tsv"
translate --memory examples/memory.tsv
