import os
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
    env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": "http://127.0.0.1:9"}
    env["ALL_PROXY"] = "socks://ann:secret@127.0.0.1:9"
    said = subprocess.run([sys.executable, "-c", FETCH], env=env, capture_output=True, text=True)
    assert "$ALL_PROXY" in said.stdout
    assert "secret" not in said.stdout
