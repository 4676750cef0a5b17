version: 1
secrets:
  sources: [dotenv, env]
notify:
  - url: ${secret:ALERT_URL}
    on: [failed, stopped]
