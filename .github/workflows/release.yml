# Publishing the release v1.2.3 moves the tag v1 to it.
name: Release
on:
  release:
    types: [released]
permissions:
  contents: write
jobs:
  major-tag:
    runs-on: ubuntu-latest
    env:
      TAG: ${{ github.event.release.tag_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Check that dist/ is what the source builds
        run: |
          npm ci
          npm run bundle
          test -z "$(git status --porcelain -- dist)"
      - name: Move the major tag, unless this is a patch to an older minor version
        run: |
          [[ "$TAG" =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]]
          major=${TAG%%.*}
          newest=$(git tag --list "$major.*" --sort=-version:refname | grep -v -- - | head -n 1)
          if [ "$newest" = "$TAG" ]; then
            git tag --force "$major" "$TAG^{commit}"
            git push --force origin "refs/tags/$major"
          fi
