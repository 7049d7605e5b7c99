name: Canary, with an approval
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: deploy
jobs:
  canary:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          targets: shop
          revision: ${{ github.sha }}
          wait: paused
          timeout: 30m
  promote:
    needs: canary
    runs-on: ubuntu-latest
    # Its required reviewers approve or reject the canary.
    environment: production
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          operation: promote
          targets: shop
          revision: ${{ github.sha }}
          timeout: 30m
  abort:
    needs: [canary, promote]
    # A rejection fails the job that waited for it.
    if: failure()
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          operation: abort
          targets: shop
          revision: ${{ github.sha }}
