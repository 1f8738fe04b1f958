# The rules that cardwatch uses unless it is given others. docs/rules.md explains the format and each rule.
# A condition stops at the first test that settles it, so cheap tests come first.
alert_at: 70

currencies:
  base: USD
  # What one unit is worth in the base currency: rough figures for mid-2025. Keep your own up to date.
  rates: {
    AED: 0.272, ARS: 0.00084, AUD: 0.65, BRL: 0.18, CAD: 0.73, CHF: 1.25, CLP: 0.00107, CNY: 0.139, COP: 0.00025,
    CZK: 0.047, DKK: 0.157, EGP: 0.020, EUR: 1.17, GBP: 1.37, HKD: 0.127, HUF: 0.0029, IDR: 0.000062, ILS: 0.30,
    INR: 0.0117, ISK: 0.0082, JPY: 0.0069, KES: 0.0077, KRW: 0.00074, KWD: 3.27, MAD: 0.11, MXN: 0.053, MYR: 0.237,
    NGN: 0.00065, NOK: 0.099, NZD: 0.61, PEN: 0.28, PHP: 0.0177, PKR: 0.0035, PLN: 0.277, QAR: 0.275, RON: 0.23,
    RUB: 0.0127, SAR: 0.267, SEK: 0.105, SGD: 0.78, THB: 0.031, TRY: 0.025, TWD: 0.034, UAH: 0.024, VND: 0.000038,
    ZAR: 0.056,
  }

features:
  txn_count_1min:          {agg: count,    window: 1m,  where: not declined}
  txn_count_5min:          {agg: count,    window: 5m,  where: not declined}
  txn_count_1h:            {agg: count,    window: 1h,  where: not declined}
  total_amount_1min:       {agg: sum,      window: 1m,  of: amount, where: spent}
  total_amount_5min:       {agg: sum,      window: 5m,  of: amount, where: spent}
  total_amount_1h:         {agg: sum,      window: 1h,  of: amount, where: spent}
  distinct_merchants_5min: {agg: distinct, window: 5m,  of: merchant_id, where: not declined}
  country_count_10min:     {agg: distinct, window: 10m, of: merchant_country}
  countries_seen:          {agg: set,      window: 10m, of: merchant_country}

  # The card's own habits.
  payments_30d:            {agg: count, window: 30d, where: spent, exclude_current: true}
  avg_amount_30d:          {agg: avg,   window: 30d, of: amount, where: spent, exclude_current: true}
  max_amount_30d:          {agg: max,   window: 30d, of: amount, where: spent, exclude_current: true}

define:
  spent: not declined and amount > 0

rules:
  burst:          {when: txn_count_1min > 5,          points: 40,  details: "{txn_count_1min} transactions in a minute"}
  high_spend:     {when: total_amount_1min > 2000,    points: 30,  details: "{total_amount_1min} spent in a minute"}
  many_merchants: {when: distinct_merchants_5min > 4, points: 20,  details: "{distinct_merchants_5min} merchants in 5 minutes"}
  many_countries: {when: country_count_10min > 1,     points: 50,  details: "used in {countries_seen} within 10 minutes"}
  blacklisted:    {when: is_blacklisted,              points: 100, details: "card is on the blacklist"}
