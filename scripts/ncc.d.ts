declare module '@vercel/ncc' {
  interface Bundle {
    code: string
    assets: Record<string, { source: string | Buffer }>
  }
  export default function ncc(entry: string, options: object): Promise<Bundle>
}
