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
    # Forks get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
      - id: preview
        uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.PREVIEW_KUBECONFIG }}
          operation: preview
          manifests: deploy/preview/
          comment: true
          github-environment: preview
      - if: steps.preview.outputs.url
        run: curl --fail "$URL/healthz"
        env:
          URL: ${{ steps.preview.outputs.url }}
