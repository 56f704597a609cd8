"""An environment that was never built: a real Python, and a new wheel from a server that the test breaks."""

import hashlib
import io
import json
import os
import zipfile

from envlag.config.matrices import load_matrix
from envlag.locking import locks
from envlag.locking.specs import needed
from envlag.model.lock import PypiPackage
from envlag.store import cache
from tests import real
from tests.faults.scene import COST
from tests.locking import servers


class _Handler(servers.Handler):
    def do_GET(self):
        if not (self.path.endswith(".whl") and self.server.faults):
            return super().do_GET()
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:-1000])
        return self.wfile.write(self.server.faults.pop(0)() or b"")


class Unbuilt:
    def __init__(self, scene, runtime):
        self.server = servers.Server()
        self.server.RequestHandlerClass = _Handler
        self.faults = self.server.faults = []
        """One for each download to come: called near its end, it gives the rest or nothing."""
        scene.variables |= {"UV_DEFAULT_INDEX": f"{self.server.address}/simple", "NO_PROXY": "127.0.0.1"}
        scene.existing(runtime)
        self.ready, self.plain, _ = real.bundled("blas", "pip", runtime)
        python = needed(["python"], self.plain.conda, without="pip")
        self.wheel = self._publish()
        conda = tuple(package for package in self.plain.conda if package.name in python)
        self.lock = self.plain.model_copy(update={"conda": conda, "pypi": (self.wheel,), "blas": None})
        script = scene.write("work.py", "import novel; print('cost', novel.COST)")
        matrix = {"environment": {"pip": ["novel"]}, "scenarios": [{"script": script, "cost": COST}]}
        path = scene.folder / scene.write("m.yaml", matrix)
        self.environment = load_matrix(str(path)).cells[0].environment
        locks.save(self.environment, self.lock, path.with_suffix(".locks"))
        self.words = ("run", "--matrix", path, "--runtime", runtime)
        # Python is neither downloaded nor compiled again, and nothing new lands in the usual cache.
        (scene.cache / "unpacked").symlink_to(cache.folder("unpacked"))
        for name in ("packages", "prepared"):
            (scene.cache / name).mkdir()
            for entry in cache.folder(name).glob("[!.]*"):
                (scene.cache / name / entry.name).symlink_to(entry)

    def _publish(self):
        name, empty = servers.wheel("novel", "1.0")
        with zipfile.ZipFile(archive := io.BytesIO(empty), "a") as wheel:
            wheel.writestr("novel/__init__.py", "COST = 1")
            wheel.writestr("novel/data", os.urandom(3 << 20))
        content = self.server.files[f"/files/{name}"] = archive.getvalue()
        sha256 = hashlib.sha256(content).hexdigest()
        files = [{"filename": name, "url": f"/files/{name}", "hashes": {"sha256": sha256}}]
        page = {"meta": {"api-version": "1.0"}, "name": "novel", "files": files}
        self.server.files["/simple/novel/"] = json.dumps(page).encode()
        return PypiPackage(name="novel", version="1.0", filename=name, sha256=sha256, size=len(content))

    def close(self):
        self.server.shutdown()
        self.server.server_close()
        runtime = self.ready.runtime
        if runtime.name == "docker" and runtime.is_built(self.lock, self.environment):
            runtime.engine.remove(runtime.build(self.lock, self.environment, (), None).name)
