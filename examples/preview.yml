name: Preview
on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
permissions:
  contents: read
  deployments: write
  pull-requests: write
concurrency: preview-${{ github.event.number }}
jobs:
  preview:
    # Forks and Dependabot get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.PREVIEW_KUBECONFIG }}
          operation: preview
          manifests: deploy/preview/
          verify: curl --fail "$DEPLOY_URL/healthz"
          comment: true
          github-environment: preview
