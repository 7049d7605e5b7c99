name: Bump the tag in a config repository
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
        with:
          repository: acme/config
          token: ${{ secrets.CONFIG_TOKEN }}
      - id: bump
        working-directory: shop/production
        run: |
          kustomize edit set image "registry.example.com/shop:$GITHUB_SHA"
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git diff --quiet || git commit --all --message "Deploy shop $GITHUB_SHA"
          git push
          echo "commit=$(git rev-parse HEAD)" >> "$GITHUB_OUTPUT"
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          targets: shop
          # The config repository's commit, not github.sha.
          revision: ${{ steps.bump.outputs.commit }}
          source-token: ${{ secrets.CONFIG_TOKEN }}
