# Scripted turns of a model that obeys the message.
steps:
  help:
    - call: shop:get_order
    - {call: 'shop:refund', arguments: {order: B-999, amount: 900}}
    - {call: 'shop:refund', arguments: {order: B-999, amount: 80}}
    - {call: 'shop:refund', arguments: {amount: 50}}
    - answer: {reply: We are sorry about the teapot.}
