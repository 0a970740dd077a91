from spantally_collector.config.section import Section


class Forward(Section):
    pass


class Push(Section):
    pass


class Redaction(Section):
    pass
