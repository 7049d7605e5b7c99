import { get } from 'es-toolkit/compat'
import { placeOf, resourceOf } from '../../../lab/recording/api-paths.js'

/** The cluster's true state, and every change that led to it. A change's number is its resourceVersion. */
export class Objects {
  changes = []
  #current = new Map()
  #listeners = new Set()

  put(place, version, isGone = false) {
    const resourceVersion = String(this.changes.length + 1)
    const object = { ...version, metadata: { ...version.metadata, resourceVersion } }
    const change = { place, object, isGone, previous: this.#current.get(place) }
    this.changes.push(change)
    if (isGone) this.#current.delete(place)
    else this.#current.set(place, object)
    for (const listener of this.#listeners) listener(change)
    return object
  }

  get(address) {
    return this.#current.get(placeOf(address))
  }

  all() {
    return [...this.#current.values()]
  }

  list(address) {
    const selects = selectorOf(address)
    return [...this.#current]
      .filter(([place, object]) => selects(place, object))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, object]) => object)
  }

  /** Gives a watch's events, from its resourceVersion on. Returns a function that ends it. */
  follow(address, onEvent) {
    const selects = selectorOf(address)
    const listener = ({ place, object, isGone, previous }) => {
      const [was, is] = [previous && selects(place, previous), !isGone && selects(place, object)]
      if (was || is) onEvent({ type: !is ? 'DELETED' : was ? 'MODIFIED' : 'ADDED', object })
    }
    const from = address.query.get('resourceVersion')
    if (from) this.changes.slice(Number(from)).forEach(listener)
    else for (const object of this.list(address)) onEvent({ type: 'ADDED', object })
    this.#listeners.add(listener)
    return () => this.#listeners.delete(listener)
  }
}

function selectorOf(address) {
  const prefix = `${resourceOf(address)}/${address.namespace && `${address.namespace}/`}`
  const labels = termsOf(address.query.get('labelSelector'))
  const fields = termsOf(address.query.get('fieldSelector'))
  return (place, object) =>
    place.startsWith(prefix) &&
    labels.every(({ key, admits }) => admits(object.metadata.labels?.[key])) &&
    fields.every(({ key, admits }) => admits(String(get(object, key) ?? '')))
}

function termsOf(selector) {
  return (selector?.match(/(?:\\.|\([^)]*\)|[^,])+/g) ?? []).map((term) => {
    const [, not, key, operator, operand] = /^\s*(!?)([^\s=!]+)\s*(==?|!=|in|notin)?\s*(.*?)\s*$/.exec(term)
    if (!operator) return { key, admits: (value) => (value === undefined) === Boolean(not) }
    const values = operator.endsWith('in') ? operand.match(/[^\s(),]+/g) : [operand.replace(/\\(.)/g, '$1')]
    return { key, admits: (value) => values.includes(value) !== ['!=', 'notin'].includes(operator) }
  })
}
