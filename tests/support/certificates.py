"""A throwaway certificate authority, with a server's and a client's certificate."""

import trustme


def make(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    for name in ("server", "client"):
        issued = authority.issue_cert("127.0.0.1", "localhost")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return {
        name: {"cert_file": str(folder / f"{name}.pem"), "key_file": str(folder / f"{name}.key"), key: str(folder / "ca.pem")}
        for name, key in (("server", "client_ca_file"), ("client", "ca_file"))
    }
