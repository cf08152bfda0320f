"""Prints synthetic daily bars as CSV, the same on any machine.

Usage: python3 make_daily.py > daily.csv
"""

from datetime import date, timedelta

from make_prices import closes

DAYS = 1250
STEPS = 4  # of the random walk in a day

walk = closes(DAYS * STEPS)
print("Date,Open,High,Low,Close")
for i in range(DAYS):
    day = date(2018, 1, 1) + timedelta(weeks=i // 5, days=i % 5)
    prices = walk[i * STEPS : (i + 1) * STEPS]
    print(day, prices[0], max(prices), min(prices), prices[-1], sep=",")
