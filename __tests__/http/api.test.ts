import { expect, test } from '@jest/globals'
import { Api } from '../../src/clients/http/api.js'

test("an untrusted certificate gets the step's advice, and not Node's", async () => {
  const message =
    'self-signed certificate; if the root CA is installed locally, try running Node.js with --use-system-ca'
  const refuse = () =>
    Promise.reject(Object.assign(new Error(message), { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' }))
  const clock = { now: () => 0, after: () => () => {} }
  const api = new Api('https://argocd.example.com', refuse, clock, { trustAdvice: 'Give its authority.' })
  await expect(api.text({ method: 'GET', path: '/' }, new AbortController().signal)).rejects.toThrow(
    'Cannot reach https://argocd.example.com: self-signed certificate. Give its authority.',
  )
})
