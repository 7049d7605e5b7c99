name: Diff
on: [pull_request, merge_group]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: diff-${{ github.ref }}
  cancel-in-progress: true
jobs:
  diff:
    # Forks and Dependabot get no secrets.
    if: github.event.merge_group || (github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]')
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          argocd-server: argocd.example.com
          argocd-token: ${{ secrets.ARGOCD_READ_TOKEN }}
          operation: diff
          from-repository: true
          comment: ${{ github.event_name == 'pull_request' }}
