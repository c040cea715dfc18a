"""The HTML reports, and the held-out assessments behind them."""
