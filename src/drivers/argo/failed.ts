import { isPlainObject } from 'es-toolkit/predicate'
import { createHash } from 'node:crypto'
import { jsonIn } from '../../model/objects.js'
import { canonical, revisionsIn, sourcesIn, type Application, type Pinned } from './application.js'
import { sameRevisions } from './comparison.js'

/** Holds a list of `Note`, oldest first, as JSON. Argo CD's own history does not tell a good deployment from a bad one. */
export const FAILED = 'gitops-sync/failed'

interface Note {
  revisions: string[]
  /** A digest, since one commit can fail with some overrides and work with others. */
  sources: string
  at: string
}

/** A sync that fails is in no history, but `resume` may bring it back. */
const MOST_BEYOND_HISTORY = 5

/** When a step last saw this deployment fail, unless one has proved it healthy since. */
export function failedAt(app: Application, deployment: Pinned): string | undefined {
  return notesOn(app).find((note) => isAbout(note, deployment))?.at
}

/** The annotation's value, with this deployment noted as failed at that time, or without one as not failed. */
export function noting(app: Application, deployment: Pinned, at: string | undefined): string | null {
  const others = notesOn(app).filter((note) => !isAbout(note, deployment))
  const own = at ? [{ revisions: revisionsIn(deployment), sources: digestOf(deployment), at }] : []
  const kept = [...others, ...own].filter(
    (note, index, all) =>
      index >= all.length - MOST_BEYOND_HISTORY || app.status?.history?.some((entry) => isAbout(note, entry)),
  )
  return kept.length > 0 ? JSON.stringify(kept) : null
}

function isAbout(note: Note, deployment: Pinned): boolean {
  return sameRevisions(note.revisions, revisionsIn(deployment)) && note.sources === digestOf(deployment)
}

function digestOf(deployment: Pinned): string {
  return createHash('sha256')
    .update(canonical(sourcesIn(deployment)))
    .digest('hex')
    .slice(0, 12)
}

/** Anyone may have edited the annotation. */
function notesOn(app: Application): Note[] {
  const notes = jsonIn(app, FAILED)
  const isNote = (it: unknown): it is Note =>
    isPlainObject(it) &&
    typeof it.at === 'string' &&
    Array.isArray(it.revisions) &&
    it.revisions.every((revision) => typeof revision === 'string')
  return Array.isArray(notes) ? notes.filter(isNote) : []
}
