import { Refusal } from '../base/errors.js'
import { spellPlace, type Place } from '../model/places.js'
import { readValue, restOfLine } from './yaml-edit.js'

/** As Flux substitutes them after a build. */
export const VARIABLE = /\$\{(\w+)[^}]*\}/
/** https://fluxcd.io/flux/guides/image-update/#configure-image-update-for-custom-resources */
const POLICY_MARKER = /#.*"\$imagepolicy"\s*:\s*"([^":]*):([^":]*)/

/** Refuses a value that something else is meant to fill in. */
export function refuseManaged(text: string, place: Place): void {
  const [, namespace, policy] = POLICY_MARKER.exec(restOfLine(text, place)) ?? []
  if (policy)
    throw new Refusal(
      `${spellPlace(place)} is marked for the ImagePolicy ${namespace}/${policy}, whose automation would undo a commit. Remove the marker, or leave the image to that policy.`,
    )
  const [, variable] = VARIABLE.exec(readValue(text, place) ?? '') ?? []
  if (variable)
    throw new Refusal(
      `${spellPlace(place)} takes the image from the variable ${variable}, which a commit would write over. Change that variable in Git, or put the version in its place.`,
    )
}
