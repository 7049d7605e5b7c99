#!/usr/bin/env bash
# Runs every scenario live, recorded or not, and then the main ones on the older versions of Argo CD.
set -euo pipefail
cd "$(dirname "$0")/.."

: "${FLUX_BIN:?must name a folder that holds the controllers of Flux (docs/lab.md)}"
export FULL=1
npm run test:e2e

# Side by side: each lab spends most of its time waiting.
main_cases() {
  LAB='' ARGOCD_VERSION=$1 FLUX_BIN='' npm run test:e2e -- --testNamePattern '\[main\]' --verbose=false 2>&1 | sed "s/^/[$1] /"
}
main_cases 3.1.9 &
first=$!
status=0
main_cases 2.12.3 || status=$?
wait "$first"
exit "$status"
