import os
import socket
import subprocess
import sys

FETCH = """
from naon import NaonError, Orderer
try:
    Orderer.from_pretrained("someone/model")
except NaonError as error:
    print(error)
"""


def test_a_failed_download_names_the_proxy_and_not_its_password(tmp_path):
    env = {k: v for k, v in os.environ.items() if not k.upper().endswith(("_PROXY", "_OFFLINE"))}
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*unanswering.getsockname())
        env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://{address}"}
        env["ALL_PROXY"] = f"socks://ann:secret@{address}"
        said = subprocess.check_output([sys.executable, "-c", FETCH], env=env, text=True)
    assert "$ALL_PROXY" in said
    assert "secret" not in said
