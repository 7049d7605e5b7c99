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
          kubeconfig: ${{ secrets.KUBECONFIG }}
          targets: shop
          revision: ${{ github.sha }}
          prune: true
          comment: true
          github-environment: production
