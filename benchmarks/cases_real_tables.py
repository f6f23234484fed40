"""The default network on public tables, beside one boosted model for each column."""

from functools import partial

from harness import Race, case
from real_tables import boosted_columns, public_table

import bayesnb as bn


def learning(package, name):
    table = public_table(package, name)
    return Race(lambda: bn.learn(table), {"scikit-learn": partial(boosted_columns, table, table)})


for package, name in [("carData", "Mroz"), ("AER", "HMDA"), ("modeldata", "credit_data")]:
    case("real tables", f"learn, {name}", target=1)(partial(learning, package, name))


@case("real tables", "cross_validate, penguins")
def cross_validating():
    penguins = bn.datasets.load("penguins")
    return Race(lambda: bn.cross_validate(penguins).plot())


@case("real tables", "NaiveBayes, fit and predict_log_proba, HMDA")
def classifying():
    X = public_table("AER", "HMDA")
    y = X.pop("deny")
    return Race(lambda: bn.NaiveBayes().fit(X, y).predict_log_proba(X))


@case("real tables", "check, 1,000 held-out rows of HMDA")
def checking():
    table = public_table("AER", "HMDA")
    net = bn.learn(table[1000:])
    return Race(lambda: net.check(table[:1000]))
