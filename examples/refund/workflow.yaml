params: {order: string, complaint: string}
steps:
  order:
    http:
      url: ${SHOP_URL}/orders/{{ params.order }}
      headers: &auth {Authorization: 'Bearer ${SHOP_TOKEN}'}
    timeout_seconds: 30
    retry: {max_attempts: 3, backoff: exponential, base_delay_ms: 500}
    returns: {data: {paid_cents: integer}}
  assess:
    prompt: |
      The customer paid {{ order.data.paid_cents }} cents. Propose a fair refund.

      {{ params.complaint | truncate(4000) | fence }}
    returns:
      cents: {$json_schema: {type: integer, minimum: 1}}
      reason: string
  within_payment:
    abort_unless: assess.cents <= order.data.paid_cents
    abort_message: The proposed refund is more than the customer paid.
  approve:
    depends_on: [within_payment]
    gate:
      message: |
        Refund {{ assess.cents }} cents of order {{ params.order }}?
        {{ assess.reason }}
      owner: finance
      timeout_seconds: 172800
      on_expiry: settle_default
      default_choice: reject
  pay:
    depends_on: [approve]
    http:
      url: ${SHOP_URL}/orders/{{ params.order }}/refunds
      headers: *auth
      json: {cents: '{{ assess.cents }}'}
