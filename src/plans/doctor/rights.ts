import { createHash } from 'node:crypto'
import { groupBy, uniq } from 'es-toolkit/array'
import { memoize } from 'es-toolkit/function'
import { Document, visit } from 'yaml'
import { isAllowed, whoAmI, type Access, type Rule } from '../../clients/kube/access.js'
import type { Cluster, Connection } from '../../clients/kube/cluster.js'
import type { Remedy } from '../../model/checkup.js'
import type { RightScope } from '../../target/needs.js'
import type { Grantor } from './checkup.js'

const RBAC = 'rbac.authorization.k8s.io'

export const grantorOf = memoize(({ api, signal }: Connection): Grantor<Access> => {
  const ask = memoize((key: string) => isAllowed(api, JSON.parse(key) as Access, signal))
  return {
    // One question settles a whole fleet, unless its Role names each member.
    allows: async (access) =>
      (await ask(JSON.stringify({ ...access, name: undefined }))) || ask(JSON.stringify(access)),
    describe: (lacking) =>
      Object.entries(groupBy(lacking, ({ namespace }) => namespace || 'the whole cluster')).flatMap(
        ([where, all]) =>
          rulesFor(all.map((it) => ({ ...it, group: '', name: undefined }))).map(
            ({ verbs, resources }) => `${verbs.join(', ')} on ${resources.join(', ')} in ${where}`,
          ),
      ),
    remedy: async (lacking) => rolesFor(lacking, api.server, await whoAmI(api, signal)),
  }
})

/** A kind that the cluster does not serve needs none. */
export async function accessTo(
  cluster: Cluster,
  verbs: string[],
  { subresource, name, ...scope }: RightScope,
): Promise<Access[]> {
  const served = await cluster.find({ group: scope.group, kind: scope.kind })
  if (!served) return []
  const resource = [served.plural, subresource].filter(Boolean).join('/')
  const namespace = served.namespaced ? scope.namespace : ''
  return verbs.map((verb) => ({ group: served.group, resource, namespace, verb, name }))
}

/** A Role and its binding for each namespace, ready for `kubectl apply`. */
export function rolesFor(
  lacking: Access[],
  server: string,
  user: string | undefined,
): Omit<Remedy, 'purpose'> {
  const [, home, account] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user ?? '') ?? []
  const subject = account
    ? { kind: 'ServiceAccount', name: account, namespace: home }
    : { apiGroup: RBAC, kind: 'User', name: user ?? 'USER' }
  const objects = Object.entries(groupBy(lacking, ({ namespace }) => namespace)).flatMap(
    ([namespace, all]) => {
      const rules = rulesFor(all)
      // Applying a later answer must not take away what an earlier one granted.
      const name = `gitops-sync-${createHash('sha256')
        .update(JSON.stringify([user, rules]))
        .digest('hex')
        .slice(0, 8)}`
      const kind = namespace ? 'Role' : 'ClusterRole'
      const head = (of: string): object => ({
        apiVersion: `${RBAC}/v1`,
        kind: of,
        metadata: { name, namespace: namespace || undefined },
      })
      return [
        { ...head(kind), rules },
        { ...head(`${kind}Binding`), roleRef: { apiGroup: RBAC, kind, name }, subjects: [subject] },
      ]
    },
  )
  return {
    action: `apply this to ${server}`,
    language: 'yaml',
    text: objects.map(toYaml).join('---\n').trimEnd(),
  }
}

/** Grants no more than is lacking, in as few rules as that allows. */
function rulesFor(lacking: Access[]): Rule[] {
  const rules = Object.values(
    groupBy(lacking, ({ group, resource, verb }) => `${group} ${resource} ${verb}`),
  ).map((all): Rule => ({
    apiGroups: uniq(all.map(({ group }) => group)),
    resources: uniq(all.map(({ resource }) => resource)),
    resourceNames: all.every(({ name }) => name) ? uniq(all.map(({ name = '' }) => name)).sort() : undefined,
    verbs: uniq(all.map(({ verb }) => verb)),
  }))
  return mergedBy('resources', mergedBy('verbs', rules))
}

function mergedBy(field: 'verbs' | 'resources', rules: Rule[]): Rule[] {
  return Object.values(groupBy(rules, (rule) => JSON.stringify({ ...rule, [field]: undefined }))).map(
    (alike) => alike.reduce((a, b) => ({ ...a, [field]: [...a[field], ...b[field]].sort() })),
  )
}

function toYaml(object: object): string {
  const document = new Document(object, { version: '1.1', aliasDuplicateObjects: false })
  visit(document, {
    Seq: (_, list) => void (list.flow = list.toJSON().every((it) => typeof it === 'string')),
  })
  return document.toString({
    flowCollectionPadding: false,
    singleQuote: true,
    lineWidth: 0,
    directives: false,
  })
}
