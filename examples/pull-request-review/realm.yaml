version: 1
secrets:
  sources: [dotenv, env]
adapters:
  github:
    use: github
    config:
      auth: {token: '${secret:GITHUB_TOKEN}'}
