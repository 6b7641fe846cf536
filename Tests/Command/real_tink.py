"""Google's Tink, as a peer."""

import io
from pathlib import Path

import tink
from tink import secret_key_access, streaming_aead

streaming_aead.register()
TOKEN = secret_key_access.TOKEN


class Collector(io.BytesIO):
    def close(self):
        """Tink closes its destination, which would drop the bytes."""


def new_keyset(template):
    """Its JSON and binary forms."""
    handle = tink.new_keyset_handle(getattr(streaming_aead.streaming_aead_key_templates, template))
    return tink.json_proto_keyset_format.serialize(handle, TOKEN), tink.proto_keyset_format.serialize(handle, TOKEN)


def primitive(path):
    return tink.json_proto_keyset_format.parse(Path(path).read_text(), TOKEN).primitive(streaming_aead.StreamingAead)


def encrypt(keyset, plaintext, context):
    sink = Collector()
    with primitive(keyset).new_encrypting_stream(sink, context) as stream:
        stream.write(plaintext)
    return sink.getvalue()


def decrypt(keyset, ciphertext, context):
    with primitive(keyset).new_decrypting_stream(io.BytesIO(ciphertext), context) as stream:
        return stream.read()
