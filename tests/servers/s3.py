"""An S3-compatible server: rclone, serving a folder."""

import secrets

from tests.servers.server import HOST, Server, program


class S3(Server):
    """`url` is a bucket, which s3fs reaches in a process that has `environment`."""

    url = "s3://events"

    def __init__(self):
        self._rclone = program("rclone")
        super().__init__()
        (self.folder / "data" / "events").mkdir(parents=True)
        self._key, self._secret = secrets.token_hex(10), secrets.token_hex(20)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_ACCESS_KEY_ID": self._key,
            "AWS_SECRET_ACCESS_KEY": self._secret,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def command(self):
        return [
            *(self._rclone, "serve", "s3", "data", "--addr", f"{HOST}:{self.port}"),
            *("--auth-key", f"{self._key},{self._secret}"),
            *("--config", "", "--cache-dir", "cache"),
        ]
