name: Roll back
on:
  workflow_dispatch:
    inputs:
      to:
        description: previous, an image, or the commit of the deploy to undo
        default: previous
permissions: {}
# Not the deploy's group, which a job holds for as long as it waits for reviewers.
concurrency: rollback
jobs:
  rollback:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_TOKEN }}
          source-token: ${{ secrets.CONFIG_REPO_TOKEN }}
          operation: rollback
          targets: shop-prod
          write-back: commit
          rollback-to: ${{ inputs.to }}
