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
  payments_30d:      {agg: count,    window: 30d, where: spent, exclude_current: true}
  avg_amount_30d:    {agg: avg,      window: 30d, of: amount, where: spent, exclude_current: true}
  median_amount_30d: {agg: median,   window: 30d, of: amount, where: spent, exclude_current: true}
  max_amount_30d:    {agg: max,      window: 30d, of: amount, where: spent, exclude_current: true}
  max_amount_7d:     {agg: max,      window: 7d,  of: amount, where: spent, exclude_current: true}
  max_amount_1d:     {agg: max,      window: 1d,  of: amount, where: spent, exclude_current: true}
  countries_30d:     {agg: set,      window: 30d, of: merchant_country, where: not declined, exclude_current: true}
  previous_country:  {agg: previous, window: 30d, of: merchant_country, where: not declined and merchant_country is not None}

  # The last few minutes.
  other_attempts_5min: {agg: count, window: 5m,  exclude_current: true}
  max_attempt_5min:    {agg: max,   window: 5m,  of: amount, exclude_current: true}
  probes_30min:        {agg: count, window: 30m, where: declined or 0 <= amount < 5, exclude_current: true}

  # The journey from where the card last was.
  country_count_1d: {agg: distinct,    window: 1d, of: merchant_country}
  travel_km:        {agg: distance_km, window: 1d, where: located}
  travel_kmh:       {agg: speed_kmh,   window: 1d, where: located}

define:
  spent: not declined and amount > 0
  has_history: payments_30d >= 5
  usual_amount: coalesce(profile.avg_transaction, avg_amount_30d if has_history else None)
  # A median, because one stolen payment drags an average up.
  typical_amount: coalesce(profile.avg_transaction, median_amount_30d if has_history else None)

  # Honest spending is heavy-tailed, so a payment must also dwarf the card's record. A short or an erratic history
  # says less than a steady one, and needs a wider margin.
  own_limit: >
    max(3 * max_amount_30d, 20 * usual_amount) if payments_30d < 15
    else 1.5 * max_amount_30d if max_amount_30d < 2.5 * avg_amount_30d
    else 3 * max_amount_30d
  # The shorter windows change no result. They spare most payments a reading of the whole month.
  breaks_record: >
    amount > 2 * profile.max_transaction if profile.max_transaction is not None
    else amount > 1.5 * coalesce(max_amount_1d, 0) and amount > 1.5 * coalesce(max_amount_7d, 0)
    and amount > 1.5 * max_amount_30d and amount > own_limit

  new_country: >
    merchant_country is not None
    and coalesce(merchant_country != previous_country, profile.home_country is not None)
    and coalesce(merchant_country != profile.home_country, has_history)
    and merchant_country not in countries_30d

  # Online merchants and subscriptions say nothing of where the card is.
  located: >
    coalesce(channel != 'online', True) and (merchant_country is not None or latitude is not None)
    and not known_merchant

rules:
  burst:          {when: txn_count_1min > 5,          points: 40,  details: "{txn_count_1min} transactions in a minute"}
  high_spend:     {when: total_amount_1min > 2000,    points: 30,  details: "{total_amount_1min} spent in a minute"}
  many_merchants: {when: distinct_merchants_5min > 4, points: 20,  details: "{distinct_merchants_5min} merchants in 5 minutes"}
  many_countries: {when: country_count_10min > 1,     points: 50,  details: "used in {countries_seen} within 10 minutes"}
  blacklisted:    {when: is_blacklisted,              points: 100, details: "card is on the blacklist"}

  amount_exceeds_3x_average:
    when: breaks_record and amount > 3 * usual_amount
    points: 70
    severity: high
    details: "{amount} against an average of {usual_amount}"

  rapid_succession:
    when: other_attempts_5min > 0 and amount > 3 * typical_amount and max_attempt_5min > 10 * typical_amount
    points: 90
    severity: critical
    details: "{amount} within 5 minutes of {max_attempt_5min}, where {typical_amount} is typical"

  unusual_country:
    # On top of many_countries, an everyday payment just across a border would alert.
    when: new_country and (country_count_10min < 2 or amount > 3 * usual_amount)
    points: 40
    severity: medium
    details: "first use in {merchant_country} in 30 days"

  large_amount_abroad:
    when: amount > 1000 and new_country and amount > 10 * usual_amount
    points: 30
    severity: medium
    details: "{amount} in {merchant_country} against an average of {usual_amount}"

  impossible_travel:
    # An airliner makes 900 km/h. A short hop may be only a merchant registered in the next city.
    when: (latitude is not None or country_count_1d > 1) and located and travel_km > 500 and travel_kmh > 1000
    points: 90
    severity: critical
    details: "{travel_km} km from the last place, at {travel_kmh} km/h"

  card_testing:
    when: probes_30min >= 3 and amount >= 100 and amount > coalesce(2 * typical_amount, 0)
    points: 70
    severity: high
    details: "{amount} after {probes_30min} tiny or declined attempts in 30 minutes"

  risky_account:
    when: profile.flagged or profile.risk_level in ['high', 'critical']
    points: 20
    severity: low
    details: "the account is flagged or high-risk"
