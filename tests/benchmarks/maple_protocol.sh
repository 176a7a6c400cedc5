#!/usr/bin/env bash
# The few-shot experiments of the MAPLE paper, on UC Merced with the fast preset.
# Usage: maple_protocol.sh [shots] [ablations]   (default: both). Models in $RESULTS are reused.
source "$(dirname "$0")/common.sh"
embed_ucm

# run TABLE METHOD SHOTS SEED
run() {
  local name=$2-$3-$4 options=()
  hmlc split features.h5 --shots "$3" --seed "$4" -o data.h5
  case $2 in
    flat) options=(--flat) ;;
    layers-*) options=(--gnn-layers "${2#layers-}") ;;
    gcn | gat) options=(--gnn "$2") ;;
    random-start) options=(--text-model random) ;;
  esac
  if [[ $2 == linear-probe ]]; then
    hmlc baseline data.h5 --method linear -o "$name.h5"
  else
    maple data.h5 "$name" --seed "$4" "${options[@]}"
  fi
  hmlc score "$name.h5" --rows test --metrics auprc,auprc_macro --format json --tag method="$2" --tag shots="$3" \
    --tag seed="$4" -o "$1-$name.json"
}

shots() {
  local shots seed method
  for shots in 4 8 12 16; do
    for seed in 0 1 2; do
      for method in maple flat linear-probe; do run shots $method $shots $seed; done
    done
  done
  hmlc compare shots-*.json --by method,shots --columns shots --metrics leaf.auprc --format markdown
  hmlc compare shots-*.json --by shots,method --reference method=flat --metrics leaf.auprc
  hmlc plot metric shots-*.json --x shots --by method --metrics leaf.auprc -o shots.png
}

# `maple` has two GraphSAGE layers, and starts from sentence embeddings.
ablations() {
  local seed method
  for seed in 0 1 2; do
    for method in maple layers-1 layers-3 layers-4 gcn gat random-start; do run ablation $method 4 $seed; done
  done
  hmlc compare ablation-*.json --by method --reference method=maple --metrics leaf.auprc --format markdown
}

for part in ${*:-shots ablations}; do "$part"; done
