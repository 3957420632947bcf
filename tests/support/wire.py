"""A loopback TCP proxy that records the bytes sent to a service and can simulate a lost connection."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class _ForwardingHandler(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        with suppress(OSError), socket.create_connection(proxy.target) as service:
            while True:
                for source in select.select([self.request, service], [], [])[0]:
                    if not (data := source.recv(65536)) or not proxy.is_connected:
                        return
                    if source is self.request:
                        proxy.sent_bytes += data
                    (service if source is self.request else self.request).sendall(data)


class TcpProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _ForwardingHandler)
        self.target = ("127.0.0.1", urlsplit(url).port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.sent_bytes = bytearray()
        self.is_connected = True


@contextmanager
def run_tcp_proxy(url):
    with TcpProxy(url) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
