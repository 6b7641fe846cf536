"""Real Tink as a command: tink_file.py encrypt|decrypt KEYSET IN OUT."""

import shutil
import sys
from pathlib import Path

import tink
from tink import secret_key_access, streaming_aead


def main(verb: str, keyset: str, source: str, target: str) -> None:
    streaming_aead.register()
    handle = tink.json_proto_keyset_format.parse(Path(keyset).read_text(), secret_key_access.TOKEN)
    primitive = handle.primitive(streaming_aead.StreamingAead)
    with open(source, "rb") as reader, open(target, "wb") as writer:
        if verb == "encrypt":
            with primitive.new_encrypting_stream(writer, b"") as stream:
                shutil.copyfileobj(reader, stream, 1 << 20)
        else:
            with primitive.new_decrypting_stream(reader, b"") as stream:
                shutil.copyfileobj(stream, writer, 1 << 20)


if __name__ == "__main__":
    main(*sys.argv[1:])
