"""What each number is called, and what it means, for a reader who has not met it. A kind puts these on its fields.

{at} stands for what follows the @ in a number's name.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from streameval.results.fields import Field


class Words(NamedTuple):
    label: str
    meaning: str
    is_share: bool = False


def explained(fields: Iterable[Field], words: Mapping[str, Words]) -> tuple[Field, ...]:
    """`words` has each name without its @."""
    found = ((field, words.get(field.name.partition("@")[0])) for field in fields)
    return tuple(field if own is None else _with_words(field, own) for field, own in found)


@lru_cache(maxsize=1024)
def _with_words(field: Field, words: Words) -> Field:
    """Every new or loaded accumulator asks for the same few."""
    return replace(field, **words._asdict())


def _share(label: str, meaning: str) -> Words:
    return Words(label, meaning, is_share=True)


_LOG_LOSS = Words("Log loss", "A penalty on the probabilities that is heaviest for confident mistakes; 0 is perfect.")
_BRIER = Words("Brier score", "The mean squared gap between the probability and the outcome; 0 is perfect.")
_MCC = Words("MCC", "How well predictions and outcomes agree; 0 is chance and 1 is perfect.")
_ACCURACY = _share("Accuracy", "The share of rows that are predicted right.")
_STD = Words("Standard deviation", "How far a value typically lies from the mean.")

BINARY = {
    "auc": Words("AUC", "How often a positive row is ranked above a negative one; 0.5 is chance and 1 is perfect."),
    "average_precision": Words(
        "Average precision", "The share of alarms that are right, averaged over thresholds; chance is the base rate."
    ),
    "ks": Words("KS", "The widest gap between the shares of positives and of negatives flagged; 0 is chance."),
    "gini": Words("Gini", "The AUC on a scale where 0 is chance and 1 is perfect."),
    "log_loss": _LOG_LOSS,
    "normalized_entropy": Words(
        "Normalized entropy", "The log loss over that of always predicting the base rate; under 1 is better than that."
    ),
    "brier": _BRIER,
    "ece": _share("Calibration error", "How far a predicted probability typically lies from the actual rate."),
    "mean_prediction": _share("Mean prediction", "The share of rows that the model expects to be positive."),
    "calibration_ratio": Words("Calibration ratio", "Expected positives over actual ones; 1 is best."),
    "base_rate": _share("Base rate", "The share of rows that are positive."),
    "accuracy": _ACCURACY,
    "error_rate": _share("Error rate", "The share of rows that are predicted wrong."),
    "balanced_accuracy": _share("Balanced accuracy", "Accuracy as if positives and negatives were equally common."),
    "recall": _share("Recall", "The share of positives that are caught."),
    "sensitivity": _share("Sensitivity", "The share of positives that are caught."),
    "specificity": _share("Specificity", "The share of negatives that are cleared."),
    "precision": _share("Precision", "The share of alarms that are right."),
    "npv": _share("Cleared rightly", "The share of cleared rows that are negative."),
    "fpr": _share("False alarm rate", "The share of negatives that raise a false alarm."),
    "false_omission_rate": _share("Cleared wrongly", "The share of cleared rows that are positive."),
    "neg_rate": _share("Share cleared", "The share of all rows that are predicted negative."),
    "f1": Words("F1", "Precision and recall in one number, which is high only if both are; 1 is perfect."),
    "mcc": _MCC,
    "positives": Words("Positives", "The rows whose outcome is positive."),
    "negatives": Words("Negatives", "The rows whose outcome is negative."),
    "tp": Words("Caught", "The positives that are predicted positive."),
    "fp": Words("False alarms", "The negatives that are predicted positive."),
    "fn": Words("Missed", "The positives that are predicted negative."),
    "tn": Words("Rightly cleared", "The negatives that are predicted negative."),
    "predicted_positives": Words("Alarms", "The rows that are predicted positive."),
    "predicted_negatives": Words("Cleared", "The rows that are predicted negative."),
}

REGRESSION = {
    "mape": Words("MAPE", "The average miss as a percentage of its own actual, so small actuals weigh heavily."),
    "mape_accuracy": Words("Forecast accuracy", "100% less the MAPE."),
    "wape": Words("WAPE", "The total miss as a percentage of the total actual."),
    "smape": Words("sMAPE", "The average miss as a percentage of the midpoint of prediction and actual."),
    "r2": Words("R²", "How much of the actuals' variation is predicted; 0 is no better than their mean, 1 is perfect."),
    "adjusted_r2": Words("Adjusted R²", "R², less an allowance for the number of predictors."),
    "explained_variance": Words("Explained variance", "What R² would be if the bias were removed."),
    "correlation": Words("Correlation", "How closely predictions rise and fall with the actuals; 1 is in step."),
    "rmse": Words("RMSE", "The typical miss, with large misses counting more."),
    "mse": Words("MSE", "The mean squared miss."),
    "mae": Words("MAE", "The average miss, in the actual's own unit."),
    "quantile": Words("Error quantile {at}", "The miss that a share {at} of the rows do not exceed."),
    "max_error": Words("Max error", "The largest single miss."),
    "bias": Words("Bias", "How far predictions run above the actuals on average; negative means below."),
    "bias_percent": Words("Bias in percent", "The bias as a percentage of the actuals."),
    "zero_actuals": Words("Zero actuals", "The rows whose actual is 0, which MAPE leaves out."),
    "predictors": Words("Predictors", "The number of the model's inputs, as given for the adjusted R²."),
    "rmsle": Words("RMSLE", "The typical miss on a logarithmic scale, so that ratios count, not amounts."),
    "poisson_deviance": Words("Poisson deviance", "A loss that suits counts; 0 is perfect."),
    "gamma_deviance": Words("Gamma deviance", "A loss that suits positive, skewed amounts; 0 is perfect."),
    "tweedie_deviance": Words("Tweedie deviance {at}", "A loss that suits amounts with many zeros; 0 is perfect."),
    "huber": Words("Huber loss {at}", "A loss that squares misses up to {at}, and is gentler on larger ones."),
    "mase": Words("MASE", "The average miss over that of a naive forecast; under 1 beats it."),
    "rmsse": Words("RMSSE", "The RMSE on the scale of a naive forecast's misses; under 1 beats it."),
}

MULTICLASS = {
    "accuracy": _ACCURACY,
    "balanced_accuracy": _share("Balanced accuracy", "Accuracy as if every class were equally common."),
    "macro.f1": Words("Macro F1", "Precision and recall in one number, with every class counting alike; 1 is perfect."),
    "macro.iou": Words("Mean IoU", "The overlap of predicted and actual rows, with every class counting alike."),
    "macro.auc": Words("Macro AUC", "How well each class is ranked above the rest, on average; 0.5 is chance."),
    "mcc": _MCC,
    "kappa": Words("Kappa", "Accuracy beyond what guessing would give; 0 is chance and 1 is perfect."),
    "log_loss": _LOG_LOSS,
    "brier": _BRIER,
    "top_k_accuracy": _share("Top-{at} accuracy", "The share of rows whose class is among the {at} most probable."),
    "precision": _share("Precision", "The share of the rows predicted as a class that belong to it."),
    "recall": _share("Recall", "The share of a class's rows that are predicted as that class."),
    "f1": BINARY["f1"],
    "iou": Words("IoU", "Of the rows that are predicted as a class or belong to it, the share that do both."),
    "auc": Words("AUC", "How often a row of the class is ranked above one of another; 0.5 is chance."),
    "average_precision": Words("Average precision", "A class's precision, averaged over thresholds; 1 is perfect."),
    "support": Words("Actual rows", "The rows that belong to the class."),
}

MULTILABEL = {
    "macro.auc": Words("Macro AUC", "How well each label's rows are ranked above the rest, on average; 0.5 is chance."),
    "macro.average_precision": Words(
        "Macro average precision", "The share of alarms that are right, averaged over thresholds and then labels."
    ),
    "macro.f1": Words("Macro F1", "Precision and recall in one number, with every label counting alike; 1 is perfect."),
    "micro.f1": Words("Micro F1", "Precision and recall in one number, with common labels counting more."),
    "hamming_loss": _share("Hamming loss", "The share of single label decisions that are wrong."),
    "subset_accuracy": _share("Subset accuracy", "The share of rows on which every label is right."),
    "auc": BINARY["auc"],
}

RANKING = {
    "ndcg": Words("NDCG@{at}", "How near the top {at} come to the best possible order; 1 is perfect."),
    "precision": _share("Precision@{at}", "The share of the top {at} that are relevant."),
    "recall": _share("Recall@{at}", "The share of the relevant rows that reach the top {at}."),
    "hit_rate": _share("Hit rate@{at}", "The share of groups with something relevant in the top {at}."),
    "map": Words("MAP", "The precision down to each relevant row, on average; 1 is perfect."),
    "mrr": Words("MRR", "One over the rank of the first relevant row, on average; 1 means always first."),
    "group_auc": Words("Group AUC", "How often a relevant row is ranked above another of its group; 0.5 is chance."),
    "mean_group_auc": Words("Mean group AUC", "The group AUC with every group counting alike."),
    "groups": Words("Groups", "The queries or users whose rows are ranked."),
    "groups_without_grades": Words("Groups without a grade", "These are left out of every metric."),
    "groups_without_relevant": Words("Groups with nothing relevant", "These count as 0, except in the AUCs."),
    "groups_without_auc": Words("Groups without an AUC", "Their graded results are all relevant, or none is."),
}

FORECAST = {
    "weighted_quantile_loss": _share(
        "Weighted quantile loss", "The miss over all quantiles, relative to the size of the actuals; 0 is perfect."
    ),
    "pinball": Words("Pinball loss", "A quantile's average miss, with over and under weighted by its level."),
    "coverage": _share("Coverage", "The share of actuals at or below a quantile; it should equal the level."),
    "interval_coverage": _share(
        "Interval coverage", "The share of actuals inside a central interval; it should equal the level."
    ),
    "interval_width": Words("Interval width", "The average width of a central interval, in the actual's own unit."),
    "crossed": Words("Crossed quantiles", "The rows in which a lower quantile lies above a higher one."),
}

MEAN = {
    "mean": Words("Mean", "The average value."),
    "sum": Words("Sum", "The total of the values."),
    "std": _STD,
    "quantile": Words("Quantile {at}", "The value that a share {at} of the rows do not exceed."),
}

SCORES = {
    "mean": Words("Mean", "The average score."),
    "std": _STD,
    "min": Words("Lowest", "The lowest score."),
    "max": Words("Highest", "The highest score."),
    "quantile": Words("Quantile {at}", "The score that a share {at} of the rows do not exceed."),
    "share_at_least": _share("Share at {at} or more", "The share of rows whose score is {at} or more."),
}

DRIFT = {
    "psi": Words("PSI", "How far the scores have shifted; by custom, 0.1 is a small shift and 0.25 a large one."),
    "js": Words("Jensen-Shannon distance", "How different the two sets of scores are; 0 is alike."),
    "ks": Words("KS", "The widest gap between the two sets' shares of rows below any score; 0 is alike."),
    "reference_n": Words("Reference rows", "The rows that the scores are held against."),
    **{
        f"estimated.{name}": words._replace(
            label=f"{words.label}, estimated", meaning=f"{words.meaning} Estimated without labels."
        )
        for name, words in BINARY.items()
    },
}
