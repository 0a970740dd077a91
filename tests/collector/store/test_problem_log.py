from spantally.problems import OVERFLOW, Cause, Problems
from spantally_collector.store.database import Database
from spantally_collector.store.problem_log import MAX_PER_CAUSE, ProblemTotals, read_problems, store_problems

LOST = Cause("lost", "Something was lost.", "Find it.")


def save(database, problems, now):
    with database.transaction():
        store_problems(database, problems, now)


def test_counts_and_worths_add_up_across_saves_and_restarts(tmp_path):
    for now in (1, 2):
        with Database(tmp_path, "create") as database:
            problems = Problems()
            totals = ProblemTotals(database, problems)
            problems.note(LOST, "sdk", "key", count=2, worth=2**62)
            problems.note(LOST, "sdk", "other")
            save(database, problems, now)
            totals.drain()
            assert (totals.counts(), totals.worths()) == ({"lost": 3 * now}, {"lost": 2**62 * now})
            found = [(problem.detail, problem.times, problem.worth, problem.last_at) for problem in read_problems(database)]
    assert found == [("key", 4, 2**63, 2), ("other", 2, 0, 2)]


def test_a_cause_with_too_many_details_keeps_its_whole_worth(tmp_path):
    problems = Problems()
    for number in range(MAX_PER_CAUSE + 20):
        problems.note(LOST, "sdk", str(number), worth=5)
    with Database(tmp_path, "create") as database:
        save(database, problems, 1)
        stored = read_problems(database)
    assert len(stored) == MAX_PER_CAUSE + 1
    assert [(problem.times, problem.worth) for problem in stored if problem.emitter == OVERFLOW] == [(20, 100)]
