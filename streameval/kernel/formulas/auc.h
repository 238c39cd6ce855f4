// The formulas that walk a histogram's buckets. They are here, and not in Python, because many slices together have
// millions of buckets. Buckets ascend, and class 1 is the positive one.
#pragma once

#include <cstddef>
#include <optional>

#include "histogram/bucket.h"

namespace streameval {

// The buckets may be one tier of a longer ranking. These are the weights of the rows above it, and of the whole.
struct Tier {
  double positives_above, negatives_above;
  double positives, negatives;
};

// Only the order of the rows inside a mixed bucket, one of several scores, is unknown. Each low and high holds what the
// worst and the best such order would give, before rounding. For a tier, AUC and average precision are its share.
struct Ranks {
  double positives, negatives;
  double mixed_buckets;
  double auc, auc_low, auc_high;
  double average_precision, average_precision_low, average_precision_high;
  double ks, ks_high;
  // A row's placement is the share of its pairs that are in the right order. DeLong's variance comes from each
  // class's mean placement, and from its weighted sum of squares about that mean.
  double positive_mean, positive_squares;
  double negative_mean, negative_squares;
  // The places of the mixed buckets with the most pairs of unknown order, and with the most weight
  // outside a tie.
  double most_pairs_at, most_weight_at;
};

// Ascending buckets.
struct Run {
  const BucketRow* first;
  size_t size;
};

// Each of `ties` has one score, and holds some of the rows of a mixed bucket. No bucket has two.
Ranks rank(const BucketRow* buckets, size_t n, Run ties, const std::optional<Tier>& tier);

// The weight of all buckets, that of the heaviest, and that of the heaviest with several scores.
struct Masses {
  double total, heaviest, heaviest_mixed;
};

Masses weigh(const BucketRow* buckets, size_t n);

// The counts at an edge that predicts the buckets above it positive.
struct Edge {
  double tp, fp, fn, tn;
};

// Writes n + 1 edges, from the one under every bucket up.
void count_edges(const BucketRow* buckets, size_t n, Edge* edges);

// Isotonic regression: joins neighbouring buckets until the share of positives rises from each to the next.
// Writes the joined buckets, of which there are at most n, and returns their number.
size_t pool_violators(const BucketRow* buckets, size_t n, BucketRow* pooled);

// Bins of probability, each of which includes its upper edge.
struct Bins {
  const double* inner_edges;
  size_t size;
  // A probability is the sigmoid of a score, or else the score plus `shift`.
  bool logits;
  double shift;
};

// A bucket's lowest and highest probability, and the one at which its rows are counted.
struct Probabilities {
  double low, typical, high;
};

// Each of `crowds` has the score at which to count one bucket that spans an edge, and those of that bucket's rows that
// are known to be in that score's bin.
void find_probabilities(const BucketRow* buckets, size_t n, Run crowds, const Bins& bins, Probabilities* found);

// The expected calibration error, and the most that the rows' places inside their buckets could move it.
struct CalibrationError {
  double value, doubt;
};

CalibrationError calibration_error(const BucketRow* buckets, size_t n, Run crowds, const Bins& bins);

}  // namespace streameval
