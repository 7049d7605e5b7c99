# Require the check "manifests" in the branch's rules. It is red when the API server would refuse them.
# A pull request from a fork gets no kubeconfig, and so cannot pass it.
name: Check manifests
on: pull_request
permissions:
  contents: read
  checks: write
  pull-requests: write
jobs:
  diff:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.STAGING_KUBECONFIG }}
          operation: diff
          manifests: deploy/
          release: shop
          namespace: shop
          prune: true
          check: manifests
          comment: true
          comment-details: true
