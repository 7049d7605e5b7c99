# Runs the live Flux tests on kind. Flux installs itself there, and the lab then runs the controllers from its images.
name: Flux on kind
on:
  workflow_dispatch:
  schedule:
    - cron: '17 4 * * 1'
permissions:
  contents: read
jobs:
  flux:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - uses: helm/kind-action@v1
      - uses: fluxcd/flux2/action@v2.8.8
        with:
          version: 2.8.8
      - run: flux install --components-extra=image-reflector-controller,image-automation-controller

      - name: Describe a real workload for Flux
        run: |
          flux create source helm podinfo --url=https://stefanprodan.github.io/podinfo
          flux create helmrelease podinfo --source=HelmRepository/podinfo --chart=podinfo --export | kubectl apply -f -
      - name: A good release is green on a real kubelet
        uses: ./
        with:
          targets: helmrelease/podinfo
      - run: kubectl patch helmrelease podinfo -n flux-system --type=merge -p '{"spec":{"values":{"image":{"tag":"absent"}}}}'
      - name: A broken release is red, with its cause
        id: broken
        continue-on-error: true
        uses: ./
        with:
          targets: helmrelease/podinfo
          grace: 10s
      - run: jq -e '.result == "failed" and (.message | contains("cannot pull image"))' "$REPORT"
        env:
          REPORT: ${{ steps.broken.outputs.report-file }}

      - name: Take the controllers that Flux installed
        run: |
          mkdir "$RUNNER_TEMP/flux"
          for name in {source,kustomize,helm,image-reflector,image-automation}-controller; do
            kubectl exec -n flux-system "deployment/$name" -- cat "/usr/local/bin/$name" > "$RUNNER_TEMP/flux/$name"
            chmod +x "$RUNNER_TEMP/flux/$name"
          done
      - run: npm ci
      - run: FULL=1 FLUX_BIN="$RUNNER_TEMP/flux" npm run test:e2e -- flux previews
