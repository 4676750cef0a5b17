id: refund
name: Refund an order
version: 1
params_schema:
  type: object
  additionalProperties: false
  required: [order, complaint]
  properties:
    order: {type: string}
    complaint: {type: string}
services:
  shop: {adapter: shop}
steps:
  order:
    description: Look the order up.
    execution: auto
    uses_service: shop
    service_method: fetch
    operation: orders/{id}
    input_map: {id: params.order}
    idempotent: true
    timeout_seconds: 30
    retry: {max_attempts: 3, backoff: exponential, base_delay_ms: 500}
    output_schema:
      type: object
      required: [paid_cents]
      properties:
        paid_cents: {type: integer}
  assess:
    description: Propose a refund.
    execution: agent
    depends_on: [order]
    prompt: |
      The customer paid {{ order.paid_cents }} cents. Propose a fair refund.

      {{ params.complaint | truncate: 4000 | fence }}
    output_schema:
      type: object
      additionalProperties: false
      required: [cents, reason]
      properties:
        cents: {type: integer, minimum: 1}
        reason: {type: string}
  within_payment:
    description: Never refund more than was paid.
    execution: guard
    depends_on: [assess]
    abort_unless: assess.cents <= order.paid_cents
    abort_message: The proposed refund is more than the customer paid.
  approve:
    description: A person decides.
    execution: auto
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
    description: Send the money back.
    execution: auto
    depends_on: [approve]
    uses_service: shop
    service_method: create
    operation: orders/{id}/refunds
    input_map:
      id: params.order
      cents: assess.cents
