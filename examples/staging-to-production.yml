name: Staging, then production
on:
  push:
    branches: [main]
permissions:
  contents: read
  packages: write
# One at a time, so that what is promoted is what this run has tested.
concurrency: deploy
env:
  IMAGE: ghcr.io/acme/shop:${{ github.sha }}
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - env:
          TOKEN: ${{ github.token }}
        run: |
          echo "$TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          docker build --tag "$IMAGE" .
          docker push "$IMAGE"
  staging:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          source-token: ${{ secrets.CONFIG_REPO_TOKEN }}
          targets: shop-staging
          images: ghcr.io/acme/shop:${{ github.sha }}
          write-back: commit
          verify: curl --fail --silent --show-error https://staging.example.com/healthz
          rollback-on-failure: true
  production:
    needs: staging
    runs-on: ubuntu-latest
    # Its reviewers, if it has any, approve the promotion.
    environment: production
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          source-token: ${{ secrets.CONFIG_REPO_TOKEN }}
          targets: shop-prod
          images-from: shop-staging
          write-back: commit
          soak: 2m
          rollback-on-failure: true
