from spantally_collector.config.section import Section


class Auth(Section):
    pass


class Limits(Section):
    pass


class Tls(Section):
    pass


class Listen(Section):
    grpc: str = "127.0.0.1:4317"
    http: str = "127.0.0.1:4318"
    web: str = "127.0.0.1:9464"
