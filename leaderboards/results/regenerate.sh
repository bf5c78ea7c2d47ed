#!/usr/bin/env bash
# Makes the committed tables again. Finished runs under $RUNS are reused, and the rest resume.
#   regenerate.sh leaderboard IU_XRAY [PREDICTIONS]   PREDICTIONS holds the two outside files
#   regenerate.sh ablations IU_XRAY
#   regenerate.sh inputs IU_XRAY NLMCXR_reports.tgz
set -euo pipefail
table=${1:?leaderboard, ablations or inputs}
data=(--dataset iu_xray --data "${2:?the IU-Xray folder}" --labeler builtin:chexpert)
runs=${RUNS:-runs}/$table
target=$(dirname "$0")/$table
common=("${data[@]}" --preset lite --out "$runs")
export OMP_NUM_THREADS=1 # the number of threads changes a run as a seed does

bench() { python -m bench "$@"; }

case $table in
leaderboard)
    seeds=(--seeds 0,1,2)
    bench run --methods dcl,kb_align,dcl_base,kb_base,r2gen "${seeds[@]}" "${common[@]}"
    bench run --methods dcl,kb_align --set decoding=mbr "${seeds[@]}" "${common[@]}"
    bench run --methods consensus,guided,nearest,random "${seeds[@]}" "${common[@]}"
    bench run --methods constant --set select=cider "${common[@]}"
    for value in 0 0.5 3; do
        bench run --methods guided --set sensitivity=$value "${common[@]}"
    done
    if (($# > 2)); then
        bench score "$3/cvt2distilgpt2.csv" --name CvT2DistilGPT2 "${data[@]}" --out "$runs"
        bench score "$3/aamn_res.csv" --name AAMN "${data[@]}" --out "$runs"
    fi
    rm -rf "$target"
    bench leaderboard "$runs" --out "$target" --export "$target/records"
    ;;
ablations)
    for study in dcl-components dcl-clinical kb-alignment kb-heads kb-size kb-memory; do
        bench ablate $study "${common[@]}"
    done
    rm -rf "$target"
    bench leaderboard "$runs" --export "$target/records"
    cp "$runs"/ablation-*.{md,tex} "$target"
    ;;
inputs)
    reports=${3:?the file NLMCXR_reports.tgz}
    own=(--data "$2" --preset lite --out "$runs")
    own+=(--metrics "default,bertscore,labels:file=$reports,prefix=mesh")
    bench run --methods vlm --set epochs=0 --dataset iu_xray "${own[@]}"
    bench run --methods vlm --dataset iu_xray "${own[@]}"
    bench run --methods indication --dataset "iu_xray:reports=$reports" "${own[@]}"
    rm -rf "$target"
    bench leaderboard "$runs" --out "$target" --export "$target/records"
    ;;
*)
    echo "unknown table $table" >&2
    exit 2
    ;;
esac
