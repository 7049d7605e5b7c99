name: Preview on request
on:
  issue_comment:
    types: [created]
permissions:
  contents: read
  pull-requests: write
jobs:
  preview:
    # Anyone can comment, so say whose comments count.
    if: >-
      github.event.issue.pull_request &&
      startsWith(github.event.comment.body, '/preview') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
    concurrency: preview-${{ github.event.issue.number }}
    runs-on: ubuntu-latest
    steps:
      # This event would check out the default branch.
      - uses: actions/checkout@v5
        with:
          ref: refs/pull/${{ github.event.issue.number }}/head
      - uses: OWNER/gitops-sync@v1
        with:
          kubeconfig: ${{ secrets.PREVIEW_KUBECONFIG }}
          operation: preview
          preview-state: ${{ github.event.comment.body == '/preview remove' && 'absent' || 'present' }}
          manifests: deploy/overlays/staging
          images: ghcr.io/acme/shop:${SHA}
          comment: true
