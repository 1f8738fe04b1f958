# Where the tutorial in docs/backtest.md ends.
alert_at: 60

features:
  usual: {agg: median, window: 30d, of: amount, where: amount > 0, exclude_current: true}
  history: {agg: count, window: 30d, exclude_current: true}

rules:
  twice:      {when: history >= 5 and amount > 2 * usual,   points: 20}
  well_above: {when: history >= 5 and amount > 2.5 * usual, points: 20}
  thrice:     {when: history >= 5 and amount > 3 * usual,   points: 20}
  four_times: {when: history >= 5 and amount > 4 * usual,   points: 20}
