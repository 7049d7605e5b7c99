import { afterAll } from '@jest/globals'
import { randomUUID } from 'node:crypto'
import { Repository } from '../../lab/repository.js'
import { systemClock } from '../../src/base/clock.js'
import { lifetime } from '../../src/base/lifetime.js'
import { Scratch } from '../../src/base/scratch.js'
import { Secrets } from '../../src/base/secrets.js'
import { Git } from '../../src/clients/git/git.js'

const life = lifetime()
afterAll(() => life.abort())

const env = { PATH: process.env.PATH }
export const scratch = new Scratch({}, life.signal)
/** Where hosts find their repositories. */
export const served = scratch.folder()
export const surroundings = { env, scratch, signal: life.signal, clock: systemClock }

export function repositoryAt({ url }, name = randomUUID()) {
  return new Repository({ files: { url, folder: served } }, name)
}

export function gitWith(token, { url }, clock = systemClock) {
  return new Git([{ origin: url, token, input: 'source-token' }], { ...surroundings, clock }, new Secrets())
}
