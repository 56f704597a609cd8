import hashlib
import json
import os
import shutil
import ssl
import subprocess
import tarfile

import pytest

from envlag.locking import archives, conda_packages, downloads, index_settings
from envlag.locking.addresses import without_secrets
from envlag.locking.locks import lock_for, save
from envlag.model.environment import Environment
from envlag.model.errors import BuildFailed
from envlag.store import cache
from tests.locking.servers import Handler, Server, project, wheel


def ignore(done):
    pass


def install(lock, environment, folder, progress=ignore):
    return conda_packages.install(
        lock.conda,
        folder,
        prefix="/env",
        platform="linux-64",
        channels=environment.channels,
        progress=progress,
    )


def test_a_private_mirror_works_and_leaves_no_trace(mirror, home, tmp_path):
    mirror.login = "me:hunter2"
    private = mirror.address.replace("://", "://me:hunter2@")
    (home / "pip.conf").write_text(f"[global]\nindex-url = {private}/simple\n")
    environment = Environment(blas="netlib", pip=("leaf",), channels=(f"{private}/conda-forge",))
    lock = lock_for(environment, "linux-64")
    shutil.rmtree(cache.folder("packages"))
    done, folder = [], tmp_path / "env"
    files = install(lock, environment, folder, done.append)
    archives.fetch(lock.pypi, environment, done.append)

    assert sum(done) == sum(package.size for package in lock.packages)
    present = [path for path in folder.rglob("*") if path.is_file()]
    assert sorted(present) == sorted(folder / name for names in files.values() for name in names)
    assert (folder / "share/numpy-py311").read_text() == "/env/bin"
    for path in (*present, save(environment, lock, tmp_path)):
        assert not any(word in path.read_text() for word in ("hunter2", "://", str(tmp_path)))

    mirror.asked.clear()
    assert install(lock, environment, tmp_path / "again") == files
    archives.fetch(lock.pypi, environment, ignore)
    assert mirror.asked == []


def test_a_file_with_the_wrong_hash_is_refused_and_not_kept(mirror, tmp_path):
    environment = Environment(pip=("leaf",))
    lock = lock_for(environment, "linux-64")
    for path in mirror.files:
        if path.endswith((".whl", ".tar.bz2")):
            mirror.files[path] = b"something else"
    with pytest.raises(BuildFailed, match="wrong hash"):
        archives.fetch(lock.pypi, environment, ignore)
    with pytest.raises(BuildFailed, match="wrong hash"):
        install(lock, environment, tmp_path / "env")
    assert not archives.is_cached(lock.pypi[0])
    assert not conda_packages.is_cached(lock.conda[0])

    del mirror.files["/simple/leaf/"]
    with pytest.raises(BuildFailed, match=r"No index has leaf-3\.0"):
        archives.fetch(lock.pypi, environment, ignore)


@pytest.mark.parametrize("resumes", [True, False])
def test_a_download_that_is_cut_off_goes_on_from_there_if_the_server_can(mirror, monkeypatch, resumes):
    content, starts, done = os.urandom(5000), [], []

    class Cutting(Handler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if resumes else 0
            starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            self.wfile.write(content[start : start + 1000] if resumes or len(starts) == 1 else content)

    mirror.RequestHandlerClass = Cutting
    monkeypatch.setattr(downloads, "_CHUNK", 500)
    monkeypatch.setattr(downloads.time, "sleep", ignore)
    sha256 = hashlib.sha256(content).hexdigest()
    path = downloads.download(mirror.address, "big.whl", sha256, downloads.Connection(), done.append)
    assert path.read_bytes() == content and sum(done) == len(content)
    assert starts == ([0, 1000, 2000, 3000, 4000] if resumes else [0, 0])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_a_certificate_that_only_the_system_has_is_trusted(home, monkeypatch):
    key, certificate = home / "key.pem", home / "certificate.pem"
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=example.org -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *making.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with Server(tls) as server:
        server.files["/file"] = b"content"
        arguments = f"{server.address}/file", "file", "", downloads.Connection()
        with pytest.raises(BuildFailed, match="certificate"):
            downloads.download(*arguments)
        monkeypatch.setattr(downloads, "_SYSTEM_BUNDLES", (str(home / "missing"), str(certificate)))
        assert downloads.download(*arguments).read_bytes() == b"content"
        server.shutdown()


@pytest.mark.parametrize("link", ["SHARE/libblas-0_netlib", "share/other"])
def test_only_a_link_that_a_disk_without_case_has_overwritten_is_left_out(mirror, tmp_path, link):
    environment = Environment(blas="netlib")
    lock = lock_for(environment, "linux-64")
    files = install(lock, environment, tmp_path / "first")
    # What such a disk shows: a file where the package lists a link.
    (listing,) = cache.folder("unpacked").glob("libblas-*/info/paths.json")
    content = json.loads(listing.read_text())
    content["paths"].append({"_path": link, "path_type": "softlink"})
    listing.write_text(json.dumps(content))
    (listing.parents[1] / link).parent.mkdir(exist_ok=True)
    (listing.parents[1] / link).touch()
    if link.startswith("SHARE"):
        assert install(lock, environment, tmp_path / "second") == files
    else:
        with pytest.raises(BuildFailed, match=link):
            install(lock, environment, tmp_path / "second")


def test_a_local_project_is_captured_and_locked_again_when_it_changes(mirror, tmp_path):
    folder = project(tmp_path / "my project")
    environment = Environment(pip=(f"{folder}[more]",))
    lock = lock_for(environment, "linux-64")
    assert set(lock.distributions) == {"mine", "leaf", "extra-thing"}
    (mine,) = (package for package in lock.pypi if package.origin == "local")
    assert [path.name for path in folder.iterdir()] == ["pyproject.toml"]

    shutil.rmtree(cache.folder("packages"))
    (folder / "results").mkdir()
    (folder / "results/run.json").touch()
    assert lock_for(environment, "linux-64") == lock
    with tarfile.open(archives.fetch([mine], environment, ignore)[mine.identity]) as archive:
        assert archive.getnames() == ["source/pyproject.toml"]

    project(folder, "2.0")
    assert lock_for(environment, "linux-64").distributions["mine"] == "2.0"


def test_wheels_addresses_and_repositories_are_captured(mirror, tmp_path):
    name, content = wheel("near", "1.0")
    (tmp_path / name).write_bytes(content)
    repository = project(tmp_path / "repository")
    for command in ("init", "add .", "-c user.name=a -c user.email=a@example.org commit -m one", "tag v1"):
        subprocess.run(["git", *command.split()], cwd=repository, check=True, capture_output=True)
    address = f"{mirror.address}/files/leaf-1.0-py3-none-any.whl"
    wanted = (str(tmp_path / name), f"leaf @ {address}", f"mine @ git+{repository.as_uri()}@v1")
    environment = Environment(pip=wanted)
    lock = lock_for(environment, "linux-64")
    assert lock.distributions == {"near": "1.0", "leaf": "1.0", "mine": "1.0"}
    assert {package.origin for package in lock.pypi} == {"local"}
    shutil.rmtree(cache.folder("packages"))
    assert all(path.is_file() for path in archives.fetch(lock.pypi, environment, ignore).values())


def test_a_folder_of_wheels_can_replace_the_index(mirror, tmp_path, monkeypatch):
    name, content = wheel("near", "1.0")
    (tmp_path / name).write_bytes(content)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    environment = Environment(pip=("near",))
    (near,) = lock_for(environment, "linux-64").pypi
    shutil.rmtree(cache.folder("packages"))
    assert archives.fetch([near], environment, ignore)[near.identity].read_bytes() == content


def test_uv_settings_name_indexes_and_their_logins(home, monkeypatch):
    (home / ".config/uv").mkdir(parents=True)
    (home / ".config/uv/uv.toml").write_text(
        '[[index]]\nname = "our-own"\nurl = "https://example.org/own"\ndefault = true\n'
    )
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", "a/b")
    indexes = index_settings.read(["https://example.org/more/"]).indexes
    assert indexes == ("https://example.org/more", "https://me:a%2Fb@example.org/own")


@pytest.mark.parametrize(
    "address",
    ["https://me:p@ss@example.org/a/b", "https://example.org/t/token/a/b", "https://example.org/a/b?key=1"],
)
def test_credentials_are_dropped_from_messages(address):
    assert without_secrets(f"at `{address}` it failed") == "at `https://example.org/a/b` it failed"
