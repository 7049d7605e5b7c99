import { HttpsProxyAgent } from 'https-proxy-agent'
import http from 'node:http'
import https from 'node:https'
import { SocksProxyAgent } from 'socks-proxy-agent'

export function agentFor(server: string, proxy: string): http.Agent {
  const options = { keepAlive: true }
  if (proxy.startsWith('socks')) return new SocksProxyAgent(proxy, options)
  if (proxy) return new HttpsProxyAgent(proxy, options)
  return server.startsWith('https:') ? new https.Agent(options) : new http.Agent(options)
}
