"""Mocks of the services that imitate S3: each enforces its rules, in front of the tests' server.

They speak HTTPS, since only there does botocore send a checksum after the body. Their host names
are the real ones, and are never looked up: see `only_loopback`.
"""

import http.client
import socket
import ssl
import subprocess
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Rules:
    host: str
    equal_parts: bool = False  # but for the last, which may be smaller
    bucket_in_host: bool = False
    refuses_trailers: bool = False
    deletes_need_md5: bool = False
    most_parts: int = 10_000
    largest_copy: int = 5 << 30  # bytes, in one request


R2 = Rules("account.r2.cloudflarestorage.com", equal_parts=True)
OSS = Rules(
    "oss-cn-hangzhou.aliyuncs.com",
    bucket_in_host=True,
    refuses_trailers=True,
    deletes_need_md5=True,
    largest_copy=1 << 30,
)
COS = Rules("cos.ap-beijing.myqcloud.com", bucket_in_host=True, deletes_need_md5=True)

_NAMES = [f"{bucket}{each.host}" for each in (R2, OSS, COS) for bucket in ("", "bucket.")]


def certificate(folder):
    """A file with a key, and a certificate for all the mocks that is its own authority."""
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mocks"]
    command += ["-addext", "subjectAltName=" + ",".join(f"DNS:{name}" for name in _NAMES)]
    subprocess.run([*command, "-keyout", "key", "-out", "cert"], cwd=folder, check=True)
    (path := folder / "mocks.pem").write_text(
        (folder / "key").read_text() + (folder / "cert").read_text()
    )
    return path


def only_loopback(patch):
    """In this process, the mocks' names lead to loopback, and no other name leads anywhere."""
    import aiohttp

    look_up = socket.getaddrinfo

    def confined(host, *arguments, **options):
        if host not in (*_NAMES, LOOPBACK):
            raise socket.gaierror(socket.EAI_NONAME, f"the tests may not look up {host}")
        return look_up(LOOPBACK, *arguments, **options)

    patch.setattr(socket, "getaddrinfo", confined)
    patch.setattr(aiohttp.connector, "DefaultResolver", aiohttp.ThreadedResolver)  # which calls it
    for name in "https_proxy", "all_proxy":
        patch.delenv(name, raising=False)
        patch.delenv(name.upper(), raising=False)
    patch.setenv("no_proxy", "*")


class Provider(ThreadingHTTPServer):
    """Change `rules` at any time."""

    request_queue_size = 128

    def __init__(self, rules, target):
        super().__init__((LOOPBACK, 0), _Request)
        self.rules, self.target = rules, target
        self.url = f"https://{rules.host}:{self.server_address[1]}"
        self.uploads = defaultdict(dict)  # by id: the size of each part, by number
        self.refusals = []  # the code of each
        self.digests = set()  # what the requests with a body said of its SHA-256
        self.size_of = lambda key: 0  # of an object that is to be copied


@contextmanager
def serving(rules, target, pem):
    """`target` is the URL of an S3 server, which still checks each request's signature."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with Provider(rules, urlsplit(target).netloc) as provider:
        provider.socket = context.wrap_socket(provider.socket, server_side=True)
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self._body()
        if refusal := self._refusal(body):
            status, code, message = refusal
            self.server.refusals.append(code)
            text = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
            return self._answer(status, [("Content-Length", len(text))], text)
        if body:
            self.server.digests.add(self.headers["X-Amz-Content-SHA256"])
        headers = dict(self.headers)
        connection = http.client.HTTPConnection(self.server.target)
        is_chunked = "Transfer-Encoding" in headers
        connection.request(self.command, self.path, body, headers, encode_chunked=is_chunked)
        answer = connection.getresponse()
        content = answer.read()
        connection.close()
        headers = {
            name: value for name, value in answer.getheaders() if name != "Transfer-Encoding"
        }
        return self._answer(
            answer.status, ({"Content-Length": len(content)} | headers).items(), content
        )

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def log_message(self, *_):
        """Quiet."""

    def _body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _refusal(self, body):
        rules, headers = self.server.rules, self.headers
        query = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        if rules.bucket_in_host and headers["Host"].startswith(rules.host):
            return 403, "PathStyleForbidden", "The bucket belongs in the host name"
        if rules.refuses_trailers and "aws-chunked" in headers.get("Content-Encoding", ""):
            return 400, "InvalidArgument", "No checksum may follow the body"
        if rules.deletes_need_md5 and "delete" in query and "Content-MD5" not in headers:
            return 400, "MissingArgument", "Deleting many objects needs Content-MD5"
        if "uploadId" in query:
            return self._refusal_of_upload(query, body)
        source = headers.get("X-Amz-Copy-Source")
        if source and self.server.size_of(source) > rules.largest_copy:
            return 400, "EntityTooLarge", "An object of this size must be copied in parts"
        return None

    def _refusal_of_upload(self, query, body):
        rules, parts = self.server.rules, self.server.uploads[query["uploadId"][0]]
        if self.command == "PUT":
            number = int(query["partNumber"][0])
            if number > rules.most_parts:
                return 400, "TooManyParts", f"An upload has at most {rules.most_parts} parts"
            parts[number] = int(self.headers.get("X-Amz-Decoded-Content-Length", len(body)))
            if copied := self.headers.get("X-Amz-Copy-Source-Range"):
                first, last = map(int, copied.removeprefix("bytes=").split("-"))
                parts[number] = last + 1 - first
        elif self.command == "POST" and rules.equal_parts:
            *sizes, last = (parts[number] for number in sorted(parts))
            if len(set(sizes)) > 1 or any(last > size for size in sizes):
                return 400, "InvalidPart", "The parts differ in size"
        return None

    def _answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
