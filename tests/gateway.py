"""Gateways on loopback that stand between a client and a real Triton, and misbehave on request."""

import gzip
import http.client
import http.server
import socket
import socketserver
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import brotli
import grpc
from backports import zstd
from tritonclient.grpc.service_pb2 import ModelInferRequest

ENCODINGS = {"gzip": gzip.compress, "br": brotli.compress, "zstd": zstd.compress}
GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


@dataclass
class Call:
    model: str
    body: bytes
    headers: dict


class Gateway:
    """`rule(call)` may change `call.model`, wait, or give an HTTP status with which to refuse."""

    def __init__(self):
        self.rule = lambda call: None
        self.passed = []
        self.closing = threading.Event()

    def refusal(self, call):
        status = self.rule(call)
        if status is None:
            self.passed.append(call)
        return status


class GrpcGateway(Gateway):
    def __init__(self, server, certificate=None, host="127.0.0.1", port=0):
        super().__init__()
        self._channel = grpc.insecure_channel(server.grpc, [("grpc.enable_http_proxy", 0)])
        self._infer = self._channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")
        methods = {"ModelInfer": grpc.unary_unary_rpc_method_handler(self._handle)}
        handler = grpc.method_handlers_generic_handler("inference.GRPCInferenceService", methods)
        self._server = grpc.server(ThreadPoolExecutor(32), [handler])
        host = f"[{host}]" if ":" in host else host
        if certificate:
            pair = (certificate.private_key_pem.bytes(), certificate.cert_chain_pems[0].bytes())
            self.port = self._server.add_secure_port(
                f"{host}:{port}", grpc.ssl_server_credentials([pair])
            )
        else:
            self.port = self._server.add_insecure_port(f"{host}:{port}")
        self.url = f"{'grpcs://' if certificate else ''}{host}:{self.port}"
        self._server.start()

    def _handle(self, body, context):
        request = ModelInferRequest.FromString(body)
        call = Call(request.model_name, body, dict(context.invocation_metadata()))
        if status := self.refusal(call):
            context.abort(GRPC_CODES[status], "refused by the gateway")
        request.model_name = call.model
        try:
            return self._infer(request.SerializeToString())
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())

    def close(self):
        self.closing.set()
        self._server.stop(None).wait()
        self._channel.close()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        gateway = self.server.gateway
        body = self.rfile.read(int(self.headers["Content-Length"]))
        model, _, rest = self.path.removeprefix("/inference/v2/models/").partition("/")
        call = Call(model, body, {name.lower(): value for name, value in self.headers.items()})
        status = gateway.refusal(call)
        if gateway.closing.is_set():
            self.close_connection = True
        elif status:
            self._answer(status, [("Content-Length", "17")], b"<h1>Refused</h1>\n")
        else:
            plain = call.headers | {"accept-encoding": "identity"}
            upstream = http.client.HTTPConnection(*gateway.upstream)
            upstream.request("POST", f"/v2/models/{call.model}/{rest}", body, plain)
            answer = upstream.getresponse()
            headers, body = dict(answer.getheaders()), answer.read()
            if gateway.encoding in call.headers.get("accept-encoding", "").split(", "):
                body = ENCODINGS[gateway.encoding](body)
                headers |= {"Content-Encoding": gateway.encoding, "Content-Length": len(body)}
            self._answer(answer.status, headers.items(), body)
            upstream.close()

    def _answer(self, status, headers, body):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Listener(http.server.ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, address, handler):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, handler)

    def server_bind(self):
        """Without HTTPServer's reverse look-up of the address."""
        socketserver.TCPServer.server_bind(self)

    def handle_error(self, *_):
        """Clients hang up on purpose here."""


class HttpGateway(Gateway):
    """It serves Triton under a path of its own, as gateways do."""

    def __init__(self, server, certificate=None, host="127.0.0.1", port=0):
        super().__init__()
        self.encoding = None
        """What it compresses answers with, for a client that offers to read that."""
        self.upstream = (server.host, server.ports.http)
        self._server = _Listener((host, port), _Handler)
        self._server.gateway = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_address[1]
        host = f"[{host}]" if ":" in host else host
        self.url = f"http{'s' if certificate else ''}://{host}:{self.port}/inference"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
