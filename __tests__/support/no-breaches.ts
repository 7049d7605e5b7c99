import { afterAll, expect } from '@jest/globals'
import { breaches } from '../../lab/github/breaches.js'

afterAll(() => expect(breaches).toEqual([]))
