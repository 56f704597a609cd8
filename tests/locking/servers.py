"""A conda channel and a PyPI-style index of tiny packages, served on the loopback interface."""

import base64
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from collections import defaultdict
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

EARLY = "2020-01-01T00:00:00Z"
PLACEHOLDER = "/placeholder" * 10


def wheel(name, version, requires=(), tag="py3-none-any", files=None):
    stem = f"{name.replace('-', '_')}-{version}"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata(name, version, requires))
        archive.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        for path, text in (files or {}).items():
            archive.writestr(path, text)
        names = [f"{stem}.dist-info/{file}" for file in ("METADATA", "WHEEL", "RECORD")]
        archive.writestr(names[-1], "".join(f"{file},,\n" for file in names))
    return f"{stem}-{tag}.whl", content.getvalue()


def metadata(name, version, requires=()):
    lines = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}", "Provides-Extra: more"]
    lines += ["Provides-Extra: and-cuda"] if name == "tensorflow" else []
    return "\n".join([*lines, *(f"Requires-Dist: {text}" for text in requires), ""])


def tar(files, compression):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def project(folder: Path, version="1.0"):
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").write_text(
        f'[project]\nname = "mine"\nversion = "{version}"\ndependencies = ["leaf"]\n'
        '[project.optional-dependencies]\nmore = ["extra-thing"]\n'
    )
    return folder


class Server(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.files = {}
        self.login = None
        self.refusal = 401
        self.missing = 404
        self.asked = []
        self._projects = defaultdict(list)
        self._records = {}
        self.files["/conda-forge/noarch/repodata.json"] = b'{"info": {"subdir": "noarch"}, "packages": {}}'
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up early, and that is no fault."""

    def pypi(
        self,
        name,
        version,
        requires=(),
        tag="py3-none-any",
        time=EARLY,
        yanked=False,
        source=None,
        files=None,
    ):
        filename, content = wheel(name, version, requires, tag, files)
        if source is not None:
            files = {"PKG-INFO": metadata(name, version, requires)} | source
            filename = f"{name}-{version}.tar.gz"
            content = tar({f"{name}-{version}/{path}": text for path, text in files.items()}, "gz")
        self.files[f"/files/{filename}"] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": hashes, "size": len(content)}
        self._projects[name].append(entry | {"yanked": yanked} | ({"upload-time": time} if time else {}))
        page = {"meta": {"api-version": "1.1"}, "name": name, "files": self._projects[name], "versions": []}
        self.files[f"/simple/{name}/"] = json.dumps(page).encode()

    def conda(self, name, version, build="0", depends=(), provides=None, requires=(), time=EARLY, number=0):
        files = {f"share/{name}-{build}": f"{PLACEHOLDER}/bin"}
        if provides:
            folder = f"lib/python3.11/site-packages/{provides}-{version}.dist-info"
            files[f"{folder}/METADATA"] = metadata(provides, version, requires)
        paths = [
            {"_path": path, "path_type": "hardlink", "size_in_bytes": len(text)}
            | {"sha256": hashlib.sha256(text.encode()).hexdigest()}
            | ({"prefix_placeholder": PLACEHOLDER, "file_mode": "text"} if PLACEHOLDER in text else {})
            for path, text in files.items()
        ]
        record = {"name": name, "version": version, "build": build, "build_number": number}
        record |= {"subdir": "linux-64", "depends": list(depends)}
        record["timestamp"] = int(datetime.fromisoformat(time).timestamp() * 1000)
        info = {"index.json": record, "paths.json": {"paths": paths, "paths_version": 1}}
        content = tar({f"info/{path}": json.dumps(value) for path, value in info.items()} | files, "bz2")
        filename = f"{name}-{version}-{build}.tar.bz2"
        self.files[f"/conda-forge/linux-64/{filename}"] = content
        self._records[filename] = record | {
            "sha256": hashlib.sha256(content).hexdigest(),
            "size": len(content),
        }
        index = {"info": {"subdir": "linux-64"}, "packages": self._records}
        self.files["/conda-forge/linux-64/repodata.json"] = json.dumps(index).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        login, content = self.server.login, self.server.files.get(self.path)
        status = self.server.missing if content is None else 200
        if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
            status, content = self.server.refusal, None
        self.send_response(status)
        if self.path.startswith("/simple/"):
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content or b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def stocked():
    server = Server()
    for version in ("3.10.4", "3.11.2", "3.11.9", "3.12.1"):
        server.conda("python", version, "0_cpython")
    for number, blas in enumerate(("netlib", "openblas")):
        server.conda("libblas", "3.9.0", f"0_{blas}", number=number)
    for minor in ("3.10", "3.11"):
        python, build = f"python {minor}.*", f"py{minor.replace('.', '')}"
        for version in ("1.26.4", "2.0.0"):
            server.conda("numpy", version, build, [python, "libblas"], provides="numpy")
            tag = f"cp{build[2:]}-cp{build[2:]}-manylinux_2_17_x86_64"
            server.pypi("numpy", version, tag=tag)
        needs = [python, "libblas", "numpy >=1.20,<2.1.0a0"]
        server.conda("pytorch", "2.1", f"cpu_{build}", needs, "torch", ['extra-thing; extra == "more"'])
    server.pypi("numpy", "2.1.0", tag="cp311-cp311-manylinux_2_17_x86_64")
    server.pypi("numpy", "2.1.0", source={})
    server.pypi("leaf", "1.0")
    server.pypi("leaf", "2.0", time="2024-03-01T23:59:58Z")
    server.pypi("leaf", "3.0", time="2024-03-02T00:00:01Z")
    server.pypi("extra-thing", "1.0")
    server.pypi("old-stack", "1.0", ["numpy<2", "leaf<2"])
    server.pypi(
        "trainer", "1.0", ["torch", "leaf", 'backport; python_version < "3.11"', 'x; extra == "more"']
    )
    server.pypi("backport", "1.0")
    return server
