name: Deploy with Flux
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/gitops-sync@v1
        with:
          # With OIDC the kubeconfig holds only the server and its CA, so it need not be a secret.
          kubeconfig: ${{ vars.KUBECONFIG }}
          oidc-audience: production-cluster
          targets: kustomization/apps
          revision: ${{ github.sha }}
