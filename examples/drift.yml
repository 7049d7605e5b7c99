name: Detect drift
on:
  schedule:
    - cron: '41 * * * *'
permissions:
  contents: read
jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: diff
        uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          operation: diff
          manifests: deploy/
          release: shop
          namespace: shop
          images: registry.example.com/shop:${{ github.sha }}
          prune: true
      - if: steps.diff.outputs.changed == 'true'
        run: |
          echo '::error::The cluster differs from the manifests. The summary has the diff.'
          exit 1
