import json
import socket
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from http.client import HTTPConnection

import pytest
import uvicorn

from naon.app.server import make_app


@dataclass
class Client:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=120)

    def __call__(self, path, body=None, **headers):
        """The status and the JSON. With a body it is a POST."""
        data = json.dumps(body).encode() if isinstance(body, dict | list) else body
        connection = self.connect()
        try:
            connection.request("GET" if body is None else "POST", path, data, headers)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()


@pytest.fixture
def loading():
    """The server's model is still loading until this gets one."""
    future = Future()
    yield future
    future.cancel()


@pytest.fixture
def cold(loading):
    """A real server on loopback, with no model yet."""
    app = make_app(loading, 0.25, ["naon.example"], max_sentences=20)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield Client(listener.getsockname()[1])
        server.should_exit = server.force_exit = True
        thread.join()


@pytest.fixture
def app(cold, loading, orderer):
    loading.set_result(orderer)
    return cold
