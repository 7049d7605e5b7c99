name: Deploy with Argo CD
on:
  push:
    branches: [main]
permissions:
  contents: read
  deployments: write
  pull-requests: write
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          targets: shop
          revision: ${{ github.sha }}
          prune: true
          comment: true
          github-environment: production
