"""Models that predict a network's performance, and the search for the cheapest network."""

lazy from hetcore.predict.evaluation import correlations, evaluate
lazy from hetcore.predict.gradient_descent import GradientDescentRegressor
lazy from hetcore.predict.planner import Plan, plan
lazy from hetcore.predict.prices import Prices, price_per_km2
lazy from hetcore.predict.storage import load, save
lazy from hetcore.predict.surrogate import Surrogate

__all__ = [
    "GradientDescentRegressor",
    "Plan",
    "Prices",
    "Surrogate",
    "correlations",
    "evaluate",
    "load",
    "plan",
    "price_per_km2",
    "save",
]
