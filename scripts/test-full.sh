#!/usr/bin/env bash
# Runs every scenario live, recorded or not, and then the main ones on the older versions of Argo CD.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/side-by-side.sh

: "${FLUX_BIN:?must name a folder that holds the controllers of Flux (docs/lab.md)}"
export FULL=1
side_by_side 'SHARE=together npm run test:e2e -- --maxWorkers=2' 'SHARE=alone LAB= npm run test:e2e'

main_cases="LAB= FLUX_BIN= npm run test:e2e -- --testNamePattern '\\[main\\]' --verbose=false"
side_by_side "ARGOCD_VERSION=3.1.9 $main_cases" "ARGOCD_VERSION=2.12.3 $main_cases"
