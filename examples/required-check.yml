# Require the job "manifests" in the branch's rules. It is red when the API server would refuse them.
name: Check manifests
on: [pull_request, merge_group]
permissions:
  contents: read
  pull-requests: write
jobs:
  manifests:
    # Forks and Dependabot get no secrets. GitHub lets a skipped job pass, so only a merge queue checks theirs.
    if: >-
      github.event_name == 'merge_group' ||
      (github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]')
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
          comment: ${{ github.event_name == 'pull_request' }}
          comment-details: true
