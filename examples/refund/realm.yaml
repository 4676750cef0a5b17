version: 1
secrets:
  sources: [dotenv, env]
adapters:
  shop:
    use: http
    config:
      base_url: https://shop.example.com/api
      auth: {type: bearer, token: '${secret:SHOP_TOKEN}'}
