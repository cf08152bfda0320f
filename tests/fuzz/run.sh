#!/bin/sh
# Runs a fuzzer for some seconds:  run.sh FUZZER SECONDS
# It starts from the programs of the cases, or from a few small price files. A failing input is left in the
# fuzzer's folder; give it to the fuzzer as an argument to see the failure again.
set -eu
corpus=$(mktemp -d)
trap 'rm -rf "$corpus"' EXIT
options=
case $1 in
*language)
    # A valid program may take any amount of time and memory, so neither counts as a failure.
    options="-fork=1 -timeout=3 -timeout_exitcode=0 -rss_limit_mb=0"
    ls tests/cases/*.gk | grep -v limits | xargs awk -v corpus="$corpus" \
        '/^## / { close(file); file = corpus "/" ++count } file && !/^#/ { print > file }'
    ;;
*read)
    options=-timeout=60
    # The first byte picks the format and the options.
    printf '\0Date,Open,High,Low,Close,Volume\n2024-01-02,10,11,9,10.5,100\n2024-01-03,10,12,9,11,200\n' >"$corpus/days"
    printf '\17time;close\n2024-03-10T01:30:00-05:00;"1,5"\n2024-03-10T07:30:00Z;2\n' >"$corpus/zones"
    { printf '\10' && head -c 64 examples/prices.bin; } >"$corpus/bin"
    printf "\\12\\223NUMPY\\1\\0\\66\\0{'descr':'<f4','fortran_order':False,'shape':(2,1),} \\nabc@abd@" >"$corpus/npy"
    ;;
esac
"$1" -seed=1 -max_total_time="$2" $options -max_len=500 -verbosity=0 -print_final_stats=1 \
    -artifact_prefix="$1-" "$corpus"
