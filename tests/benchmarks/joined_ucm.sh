#!/usr/bin/env bash
# MAPLE and ML-MG, alone and joined, on UC Merced at 4 shots. Files already in $RESULTS are reused.
source "$(dirname "$0")/common.sh"

[[ -e features.h5 ]] ||
  hmlc import --images "$DATA/ucm/images" --labels "$DATA/ucm/LandUse_Multilabeled.txt" --hierarchy aid \
    --val-ids "$DATA/ucm/ucmercedmultilabel_val.csv" --test-ids "$DATA/ucm/ucmercedmultilabel_test.csv" |
  hmlc embed -o features.h5

# maple NAME OPTION...: train on data.h5, and predict every row.
maple() {
  local name=$1-$seed
  shift
  [[ -e model-$name.h5 ]] ||
    hmlc train-maple data.h5 --preset fast --seed "$seed" --cache-dir cache "$@" -o "model-$name.h5"
  [[ -e $name.h5 ]] || hmlc predict data.h5 --model "model-$name.h5" --rows all --cache-dir cache -o "$name.h5"
}

for seed in ${SEEDS:-0 1 2}; do
  hmlc split features.h5 --shots 4 --seed "$seed" -o data.h5
  for method in ${*:-maple auto prior teacher}; do
    case $method in
      maple) maple maple ;;
      auto) hmlc solve-mlmg data.h5 --auto -o "auto-$seed.h5" ;;
      prior) hmlc solve-mlmg data.h5 --auto --prior "maple-$seed.h5" -o "prior-$seed.h5" ;;
      teacher) maple teacher --teacher "auto-$seed.h5" ;;
    esac
    hmlc score "$method-$seed.h5" --rows "${ROWS:-test}" --metrics auprc,auprc_macro --format json \
      --tag method="$method" --tag seed="$seed" -o "score-$method-$seed.json"
  done
done
hmlc compare score-*.json --by method --reference method=auto --metrics leaf.auprc,leaf.auprc_macro
