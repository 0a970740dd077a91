"""The chargeback for a month: rows in whole cents that add up to each bill, and that never change once the month is closed.

`usage` sums the month's calls, and `billed` sets the bills against them. `allocation` turns the two into exact amounts, with
`fixed_costs`, and `rounding` makes lines of those. `adjustments` does the same for what has changed in closed months. `books`
puts a statement together, `closing` freezes it, and `rows`, `focus`, `text` and `proof` show it.
"""
