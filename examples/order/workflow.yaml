params: {order: integer}
trigger:
  type: webhook
  auth: &shop {mode: shared_secret, header: X-Token, secret_from: HOOK_SECRET}
  dedup: {id_from: body.order}
  params_map: {order: body.order}
events:
  payment: {auth: *shop, key_from: body.order, dedup: {id_from: body.id}}
steps:
  reserve:
    http: {url: '${SHOP_URL}/reservations', json: {order: '{{ params.order }}'}}
    returns: {data: {id: integer}}
    undo:
      http: {method: DELETE, url: '${SHOP_URL}/reservations/{{ reserve.data.id }}'}
  paid:
    depends_on: [reserve]
    wait_for: {event: payment, key: '{{ params.order }}', timeout: 3d}
    returns: {cents: integer}
    undo:
      http:
        url: ${SHOP_URL}/refunds
        json: {order: '{{ params.order }}', cents: '{{ paid.cents }}'}
  ship:
    http:
      url: ${SHOP_URL}/shipments
      json: {reservation: '{{ reserve.data.id }}', paid_cents: '{{ paid.cents }}'}
