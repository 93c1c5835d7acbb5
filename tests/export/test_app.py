import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener


def test_the_app_stands_in_front_of_triton_for_fifty_clients(server, documents, orders):
    line = [sys.executable, "-m", "naon_cli", "app", "--port", "0", "--server", server.grpc]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as app:
        try:
            url = re.search(r"http://\S+", app.stderr.readline())[0]

            def order(document):
                body = json.dumps(document).encode()
                with build_opener(ProxyHandler({})).open(f"{url}/order", body) as answer:
                    return json.load(answer)["order"]

            with ThreadPoolExecutor(50) as clients:
                assert list(clients.map(order, documents)) == orders
        finally:
            app.kill()
