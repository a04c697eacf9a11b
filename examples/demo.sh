#!/usr/bin/env bash
# Installs hf-nar into .venv, translates messages.txt without and with memory.tsv, and runs parallel models.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/activate.sh

# The README shows generate()'s translations, from which fast mode's can differ in a word.
translate() { hf-nar translate examples/messages.txt --model google-t5/t5-small --src en --tgt de --no-fast "$@"; }

echo "== Source"
cat examples/messages.txt
echo "== Without a memory"
translate
echo "== With examples/memory.tsv"
translate --memory examples/memory.tsv
for model in cmlm-en-de glat-en-de; do
    echo "== The small parallel model $model"
    hf-nar translate examples/sentences.txt --model "examples/models/$model" | paste examples/sentences.txt -
done
