"""A folder of its own in a test bucket."""

import hashlib
import uuid


class Prefix:
    def __init__(self, filesystem, scheme):
        self.filesystem, self._key = filesystem, f"bucket/{uuid.uuid4().hex}"
        self.scheme, self.url = scheme, f"{scheme}://{self._key}"

    def write(self, name, content, **metadata):
        data = content if isinstance(content, bytes) else content.encode()
        self.filesystem.pipe_file(f"{self._key}/{name}", data, **metadata)
        return f"{self.url}/{name}"

    def upload(self, folder, name):
        for path in folder.rglob("*"):
            if path.is_file():
                self.write(f"{name}/{path.relative_to(folder)}", path.read_bytes())
        return f"{self.url}/{name}"

    def digests(self, name):
        """Of every object under a name, hidden ones too."""
        root = f"{self._key}/{name}/"
        return {
            key.removeprefix(root): hashlib.sha256(self.filesystem.cat_file(key)).hexdigest()
            for key in self.filesystem.find(root)
        }
