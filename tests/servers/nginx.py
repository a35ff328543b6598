"""nginx as a TLS proxy, with the configuration that the manual gives."""

import re
from pathlib import Path

import trustme

from tests.servers.server import HOST, Server, program

MANUAL = Path(__file__).parents[2] / "docs" / "security.md"
NAME = "hemastream.localhost"
"""Chromium takes it to be this machine, while to the console it is a name like any other."""

# One process, so that killing it leaves no worker behind.
AROUND = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    client_body_temp_path spool;
    proxy_temp_path spool;
    fastcgi_temp_path spool;
    scgi_temp_path spool;
    uwsgi_temp_path spool;
    {site}
}}
"""


class Nginx(Server):
    def __init__(self, console_ports):
        self._nginx = program("nginx", "/usr/sbin")
        super().__init__()
        self.url = f"https://{NAME}:{self.port}"
        self.authority = trustme.CA()
        certificate = self.authority.issue_cert(NAME, HOST)
        certificate.cert_chain_pems[0].write_to_path(self.folder / "console.crt")
        certificate.private_key_pem.write_to_path(self.folder / "console.key")
        (self.folder / "nginx.conf").write_text(AROUND.format(site=self._site(*console_ports)))

    def command(self):
        return [self._nginx, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def _site(self, first_port, second_port):
        (site,) = re.findall(r"^```nginx\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)
        ours = {
            "127.0.0.1:8000 ": f"{HOST}:{first_port} ",
            "127.0.0.1:8001 ": f"{HOST}:{second_port} ",
            "listen 443": f"listen {HOST}:{self.port}",
            "hemastream.hospital.example": NAME,
            "/etc/hemastream": str(self.folder),
            "/var/log/nginx/hemastream.log": "stderr",
        }
        for in_manual, here in ours.items():
            assert in_manual in site
            site = site.replace(in_manual, here)
        return site
