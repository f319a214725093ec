"""ssl_session.py CERTIFICATE ROUNDS: reads the session of a TLS connection made in memory.

In Python 3.11 each read loses a copy of the session, which is a tree of many blocks.
"""
import contextlib
import ssl
import sys

server_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
server_context.load_cert_chain(sys.argv[1])
client_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
client_context.load_verify_locations(sys.argv[1])
client_context.check_hostname = False
client_context.maximum_version = ssl.TLSVersion.TLSv1_2

to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
server = server_context.wrap_bio(to_server, to_client, server_side=True)
client = client_context.wrap_bio(to_client, to_server)
for side in (client, server) * 3:
    with contextlib.suppress(ssl.SSLWantReadError):
        side.do_handshake()
for _ in range(int(sys.argv[2])):
    assert client.session
