#!/usr/bin/env bash
# Installs hf-nar into .venv, translates messages.txt without and with memory.tsv, and runs a parallel model.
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
echo "== A small parallel model"
hf-nar translate examples/sentences.txt --model examples/models/cmlm-en-de | paste examples/sentences.txt -
