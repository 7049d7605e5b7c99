name: Sweep previews
on:
  schedule:
    - cron: '23 3 * * *'
permissions:
  deployments: write
  pull-requests: write
jobs:
  sweep:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.PREVIEW_KUBECONFIG }}
          operation: sweep
          ttl: 14d
