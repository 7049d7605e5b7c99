// Fills the cache ahead of labs that start side by side, which would otherwise install over each other.
import { installArgoCd, installS3Server, installTools, NEWEST_ARGOCD } from './tools.js'

installTools()
installArgoCd(process.env.ARGOCD_VERSION ?? NEWEST_ARGOCD)
if (process.env.FLUX_BIN) installS3Server()
