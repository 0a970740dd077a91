from spantally_collector.config.section import Section


class Budgets(Section):
    pass
