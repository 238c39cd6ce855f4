"""A lender with 1% defaults: accuracy misleads, AUC does not, and a lower threshold buys recall.

The data is simulated; no real borrower or model is behind it.
"""

import numpy as np

import streameval as se


def main() -> None:
    rng = np.random.default_rng(0)
    model, approve_all = se.BinaryAccumulator(), se.BinaryAccumulator()
    for _month in range(12):
        risk = 1 / (1 + np.exp(-rng.normal(-5.65, 1.5, 50_000)))
        defaulted = rng.random(len(risk)) < risk
        model.update(risk, defaulted)
        approve_all.update(np.zeros(len(risk)), defaulted)

    result = model.compute()
    print(f"{result.n:,} simulated loans, of which {result.base_rate:.1%} default.\n")
    print("At the threshold 0.5, accuracy cannot tell the model from approving everyone. AUC can:")
    for name, scored in (("model", result), ("approve all", approve_all.compute())):
        entry = scored.at(0.5)
        print(f"  {name:<12} accuracy {entry.accuracy:.1%}   recall {entry.recall:.1%}   AUC {scored.auc:.3f}")

    print("\nA lower threshold catches more defaults, and lets fewer loans through unreviewed (neg_rate):")
    for goal in (0.5, 0.8, 0.95):
        entry = result.threshold_for(recall=goal)
        print(f"  risk >= {entry.threshold:.4f}   recall {entry.recall:.1%}   neg_rate {entry.neg_rate:.1%}")

    best = result.best_threshold(fp_cost=1, fn_cost=50)
    print(
        f"\nIf a missed default costs as much as 50 needless reviews, review from risk {best.threshold:.4f}: "
        f"recall {best.recall:.1%}, neg_rate {best.neg_rate:.1%}."
    )


if __name__ == "__main__":
    main()
