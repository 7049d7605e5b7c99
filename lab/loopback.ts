import getPort from 'get-port'
import { once } from 'node:events'
import type { AddressInfo, Server } from 'node:net'

export const LOOPBACK = '127.0.0.1'

export function freePort(): Promise<number> {
  // Below the range that the kernel hands to outgoing connections, which could take a port during a restart.
  const candidates = Array.from({ length: 100 }, () => 12_000 + Math.floor(Math.random() * 18_000))
  return getPort({ host: LOOPBACK, port: candidates })
}

export async function freeAddress(): Promise<string> {
  return `${LOOPBACK}:${await freePort()}`
}

export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, LOOPBACK).unref(), 'listening')
  return (server.address() as AddressInfo).port
}
