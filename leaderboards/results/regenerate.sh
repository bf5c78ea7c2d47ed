#!/usr/bin/env bash
# Makes the committed tables again. Finished runs under $RUNS are reused, and the rest resume.
#   regenerate.sh leaderboard IU_XRAY NLMCXR_reports.tgz [PREDICTIONS]
#   regenerate.sh TABLE IU_XRAY NLMCXR_reports.tgz    folds, ablations or inputs
#   regenerate.sh probes IU_XRAY                      after the leaderboard
#   regenerate.sh lite IU_XRAY [PREDICTIONS]
# PREDICTIONS is a folder that holds the two outside files.
set -euo pipefail
table=${1:?leaderboard, probes, folds, inputs, lite or ablations}
folder=${2:?the IU-Xray folder}
runs=${RUNS:-runs}/$table
target=$(dirname "$0")/$table
seeds=(--seeds 0,1,2)
scoring=(--dataset iu_xray --data "$folder" --out "$runs")
case $table in
leaderboard | folds | ablations | inputs)
    reports=${3:?the file NLMCXR_reports.tgz}
    scoring+=(--metrics "default,length,bertscore,labels:file=$reports,prefix=mesh")
    predictions=${4:-}
    ;;
*)
    scoring+=(--labeler builtin:chexpert)
    predictions=${3:-}
    ;;
esac
compact=("${scoring[@]}" --preset compact)
lite=("${scoring[@]}" --preset lite)
export OMP_NUM_THREADS=1 # the number of threads changes a run as a seed does

bench() { python -m bench "$@"; }

score_outside_files() {
    if [[ $predictions ]]; then
        bench score "$predictions/cvt2distilgpt2.csv" --name CvT2DistilGPT2 "${scoring[@]}"
        bench score "$predictions/aamn_res.csv" --name AAMN "${scoring[@]}"
    fi
}

# Only the records and the Markdown are committed. `bench leaderboard` makes the rest from them.
write_leaderboard() {
    rm -rf "$target"
    bench leaderboard "$runs" --export "$target/records"
    cp "$runs"/leaderboard.md "$target"
}

case $table in
leaderboard)
    repeated=("${seeds[@]}" "${compact[@]}")
    for decoding in beam findings; do
        bench run --methods dcl,kb_align,dcl_base,kb_base,r2gen --set decoding=$decoding \
            "${repeated[@]}"
    done
    bench run --methods prompt_mrg,m2tr,r2gen_cmn,contrastive_attention,cmcl,guided "${repeated[@]}"
    bench run --methods show_tell,show_attend_tell,adaptive_attention,top_down "${repeated[@]}"
    bench ablate self-critical "${repeated[@]}"
    for share in 0.3 1; do
        bench run --methods guided --set indication_share=$share "${repeated[@]}" \
            --dataset "iu_xray:reports=$reports"
    done
    bench run --methods consensus,nearest,random "${repeated[@]}"
    score_outside_files
    write_leaderboard
    cp "$runs"/ablation-*.md "$target"
    mkdir "$target/plots"
    cp "$runs"/plots/*-frontier.png "$target/plots" # the README's figure
    ;;
probes)
    mkdir -p "$target"
    for run in "${RUNS:-runs}"/leaderboard/{dcl,kb_align}-*; do
        if grep -q '"overrides": {}' "$run/result.json"; then
            bench probe "$run" --data "$folder" --json >"$target/$(basename "$run").json"
        fi
    done
    ;;
folds)
    bench run --methods dcl,dcl_base,kb_align,kb_base --folds 3 "${compact[@]}"
    write_leaderboard
    ;;
inputs)
    bench run --methods vlm --set epochs=0 "${lite[@]}"
    bench run --methods vlm "${lite[@]}"
    bench run --methods indication "${lite[@]}" --dataset "iu_xray:reports=$reports"
    write_leaderboard
    ;;
lite)
    bench run --methods dcl,kb_align,dcl_base,kb_base,r2gen "${seeds[@]}" "${lite[@]}"
    bench run --methods dcl,kb_align --set decoding=mbr "${seeds[@]}" "${lite[@]}"
    bench run --methods consensus,guided,nearest,random "${seeds[@]}" "${lite[@]}"
    for value in 0 0.5 3; do
        bench run --methods guided --set sensitivity=$value "${lite[@]}"
    done
    score_outside_files
    write_leaderboard
    ;;
ablations)
    for name in dcl-components dcl-clinical kb-alignment kb-heads kb-size kb-memory; do
        bench ablate $name "${seeds[@]}" "${compact[@]}"
    done
    rm -rf "$target"
    bench leaderboard "$runs" --export "$target/records"
    cp "$runs"/ablation-*.md "$target"
    ;;
*)
    echo "unknown table $table" >&2
    exit 2
    ;;
esac
