"""A shop and a chat on loopback, and an order that uses both."""

import realm
from support.loopback import Reply
from support.short import Site

ORDER = """
params: {order: integer}
steps:
  reserve:
    http: {url: '${SHOP}/reserve', json: {order: '{{ params.order }}'}}
    returns: {data: {id: integer}}
    undo:
      http: {url: '${SHOP}/cancel', json: {id: '{{ reserve.data.id }}'}}
  paid:
    depends_on: [reserve]
    wait_for: {event: payment, key: '{{ params.order }}', timeout: 3d}
    returns: {amount: number}
  ship:
    http: {url: '${SHOP}/ship', json: {order: '{{ params.order }}', paid: '{{ paid.amount }}'}}
"""
SERVED = """
trigger: {type: webhook, path: /order, auth: {mode: none}, params_map: {order: body.order}}
events:
  payment: {path: /paid, auth: {mode: none}, key_from: body.order, dedup: {id_from: body.id}}
"""
DROPPED = Reply({"id": 1}, torn_at=1)


class Shop(Site):
    """`replies` has what a path gets in place of the usual: a status, a Reply or a function."""

    def __init__(self):
        super().__init__()
        self.replies = {}

    def serve(self, request):
        reply = self.replies.get(request.path, 200)
        reply = reply(request.body) if callable(reply) else reply
        order = (request.body or {}).get("order", 0)
        return reply if isinstance(reply, Reply) else Reply({"id": 100 + order}, reply)

    @property
    def calls(self):
        return [each.path[1:] for each in self.received if each.path != "/chat"]

    def bodies(self, path):
        return [each.body for each in self.received if each.path == path]

    @property
    def messages(self):
        return self.bodies("/chat")

    def notify(self, folder, more=""):
        """Have the project in this folder send its messages here."""
        (folder / ".env").write_text(f"ALERT_URL={self.url.replace('http', 'json')}/chat\n")
        text = "version: 1\nnotify:\n  - url: ${secret:ALERT_URL}\n" + more
        (folder / "realm.yaml").write_text(text)


def opened(home, shop, **environ):
    return realm.Realm(environ={"REALM_HOME": str(home), "SHOP": shop.url, **environ})
