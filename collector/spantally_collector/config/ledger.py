from spantally_collector.config.section import Section


class Ledger(Section):
    pass
