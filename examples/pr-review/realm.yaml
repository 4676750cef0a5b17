version: 1
secrets:
  sources: [env]
adapters:
  github:
    use: github
    config:
      base_url: '${secret:GITHUB_API_URL}'
      auth: {token: '${secret:GITHUB_TOKEN}'}
