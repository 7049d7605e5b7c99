name: Deploy in waves

on:
  workflow_dispatch:
    inputs:
      tag:
        description: The image's tag
        required: true

permissions:
  contents: write

concurrency: deploy

jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          context: staging, prod-*
          selector: app=shop
          images: ghcr.io/acme/shop:${{ inputs.tag }}
          write-back: commit
          rollback-on-failure: all
          timeout: 1h
          waves: |
            - targets: '*@staging'
            - targets: '*@prod-eu-north'
              bake: 15m
            - size: 50%
