name: Roll back
on:
  workflow_dispatch:
    inputs:
      to:
        description: last-good, previous, id:N, or a commit
        default: last-good
permissions: {}
# The deploy's own group, so that the two never run at once.
concurrency: deploy
jobs:
  rollback:
    runs-on: ubuntu-latest
    steps:
      # Auto-sync would undo the rollback. Run "resume" once Git holds the fix.
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          operation: suspend
          targets: shop
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          operation: rollback
          targets: shop
          rollback-to: ${{ inputs.to }}
          on-conflict: terminate
