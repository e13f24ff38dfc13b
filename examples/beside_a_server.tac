"""
A crawl as one service among others. A web server shows how far it has come:

    START=https://example.org/ PORT=8080 twistd -ny beside_a_server.tac
"""

import json
import os

from twisted.application import internet, service
from twisted.internet import reactor
from twisted.web import resource, server

from walker import WalkerSender


class Progress(resource.Resource):
    isLeaf = True

    def render_GET(self, request):
        request.setHeader("Content-Type", "application/json")
        return json.dumps({"downloaded": sender.stats.downloaded, "queued": sender.stats.queued}).encode()


application = service.Application("walker beside a server")
web = internet.TCPServer(int(os.environ["PORT"]), server.Site(Progress()), interface="127.0.0.1")
web.setServiceParent(application)
sender = WalkerSender(reactor, [os.environ["START"]])
sender.setServiceParent(application)
