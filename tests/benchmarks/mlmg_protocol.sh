#!/usr/bin/env bash
# The experiments of the ML-MG paper on Corel5k.
# Usage: mlmg_protocol.sh [missing] [iterations] [starts] [step-reuse]   (default: all). Results are kept in $RESULTS.
source "$(dirname "$0")/common.sh"
import_corel5k | hmlc knn-graph --scale minmax -o graph.h5

learn() {
  case $1 in
    ML-PGD) hmlc solve-mlmg --tune --metric ap --no-hierarchy ;;
    ML-MG) hmlc solve-mlmg --tune --metric ap ;;
    ML-PGD+Filling) hmlc solve-mlmg --tune --metric ap --no-hierarchy --fill ;;
    ML-MG+Filling) hmlc solve-mlmg --tune --metric ap --fill ;;
    SVM) hmlc baseline --method svm ;;
  esac
}

# The table and figure of AP against the share of hidden labels. Finished runs are reused.
missing() {
  local missing seed method result
  for missing in 0 0.2 0.6 0.8 0.9 0.95; do
    for seed in $(masks $missing); do
      for method in ML-PGD ML-MG ML-PGD+Filling ML-MG+Filling SVM; do
        result=missing-$missing-$seed-$method.json
        [[ -e $result ]] || hmlc mask graph.h5 --missing $missing --seed "$seed" | learn $method |
          hmlc score --metrics ap,top5_accuracy,ahl --format json --tag method=$method --tag missing=$missing \
            --tag seed="$seed" -o "$result"
      done
    done
  done
  for metric in ap top5_accuracy ahl; do
    hmlc compare missing-*.json --by method,missing --columns missing --metrics $metric --format markdown
  done
  hmlc compare missing-*.json --by missing,method --reference method=ML-PGD --metrics ap
  hmlc plot metric missing-*.json --x missing --by method --metrics ap -o missing.png
}

# A solve that is cut short exits with 3, and still writes its scores.
solve_briefly() {
  hmlc solve-mlmg graph.h5 "$@" || [[ $? == 3 ]]
}

iterations() {
  local solver count
  for solver in fast admm printed; do
    local options=(--method "$solver")
    [[ $solver == printed ]] && options=(--method admm --schedule printed)
    for count in 1 2 3 5 10 20 30; do
      solve_briefly "${options[@]}" --max-iter $count |
        hmlc score --metrics ap --format json --tag solver=$solver --tag iterations=$count \
          -o "iterations-$solver-$count.json"
    done
  done
  hmlc compare iterations-*.json --by solver,iterations --columns iterations --metrics ap --format markdown
  hmlc plot metric iterations-*.json --x iterations --by solver --metrics ap -o iterations.png
}

starts() {
  local start seed
  for start in zero random; do
    for seed in $(seq 10); do
      hmlc solve-mlmg graph.h5 --start $start --seed "$seed" |
        hmlc score --metrics ap --format json --tag start=$start --tag seed="$seed" -o "start-$start-$seed.json"
    done
  done
  hmlc compare start-*.json --by start --metrics ap --digits 5
}

step-reuse() {
  local steps
  for steps in 1 5; do
    timed "20 rounds, a line search every $steps steps" \
      solve_briefly --method admm --max-iter 20 --step-reuse $steps -o reuse.h5
    hmlc score reuse.h5 --metrics ap
  done
}

for part in ${*:-missing iterations starts step-reuse}; do "$part"; done
