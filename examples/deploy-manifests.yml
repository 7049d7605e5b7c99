name: Deploy manifests
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          operation: apply
          manifests: deploy/
          release: shop
          namespace: shop
          images: registry.example.com/shop:${{ github.sha }}
          prune: true
          on-cancel: terminate
