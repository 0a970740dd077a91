from support.outside import Books


def test_it_says_how_many_series_one_model_can_make(tmp_path):
    assert "At most 128 series for each model" in Books(tmp_path).run("check").stdout
    books = Books(tmp_path, metrics={"allow": {"tenant": ["acme", "globex"], "user": ["ann"]}})
    assert "At most 768 series for each model" in books.run("check").stdout


def test_a_likely_typo_is_refused_unless_the_name_is_vouched_for(tmp_path):
    prices = {"cards": [{"name": name, "when": {"provider": name}, "discount_percent": 5} for name in ("my-gateway", "opnai")]}
    books = Books(tmp_path, prices=prices)
    [line] = books.run("check", status=2).stderr.splitlines()
    assert "cards[1].when.provider" in line and "Did you mean `openai`?" in line
    books.configure(prices=prices, metrics={"allow": {"provider": ["opnai"]}})
    assert "is valid" in books.run("check").stdout


def test_a_card_that_may_halve_a_price_twice_gets_a_note(tmp_path):
    books = Books(tmp_path, prices={"cards": [{"name": "half", "when": {"tier": "batch"}, "discount_percent": 50}]})
    assert "the card half" in books.run("check").stdout
