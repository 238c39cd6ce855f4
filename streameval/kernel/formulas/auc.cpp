#include "formulas/auc.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

namespace streameval {
namespace {

// Sums of several terms for each bucket. Adding in stretches keeps their rounding small over millions of buckets.
template <size_t TERMS>
class Sums {
 public:
  void add(const std::array<double, TERMS>& terms) {
    for (size_t i = 0; i < TERMS; ++i) stretch_[i] += terms[i];
    if (++count_ % STRETCH == 0) {
      earlier_ = totals();
      stretch_ = {};
    }
  }

  std::array<double, TERMS> totals() const {
    std::array<double, TERMS> totals;
    for (size_t i = 0; i < TERMS; ++i) totals[i] = earlier_[i] + stretch_[i];
    return totals;
  }

 private:
  static constexpr size_t STRETCH = 256;
  std::array<double, TERMS> stretch_{};
  std::array<double, TERMS> earlier_{};
  size_t count_ = 0;
};

// One bucket on the way down, with the true and false positives at the edges above and under it.
struct Step {
  size_t at;
  bool is_mixed;
  double positives, negatives;
  double tp_above, fp_above;
  double tp, fp;
};

template <class Visit>
void descend(const BucketRow* buckets, size_t n, double tp, double fp, Visit visit) {
  for (size_t at = n; at-- > 0;) {
    const BucketRow& bucket = buckets[at];
    const double positives = bucket.totals[1], negatives = bucket.totals[0];
    visit(Step{at, bucket.low != bucket.high, positives, negatives, tp, fp, tp + positives, fp + negatives});
    tp += positives;
    fp += negatives;
  }
}

// TPR - FPR, times the pairs. Whole counts then compare without rounding.
double gap(const Tier& whole, double tp, double fp) { return tp * whole.negatives - fp * whole.positives; }

// The rows of a mixed bucket that are known to tie, if any are, and the rest. Each of those may lie before the tie,
// after it or on it.
struct Mixture {
  double tied_positives, tied_negatives;
  double rest_positives, rest_negatives;

  Mixture(const Step& step, const BucketRow& tie)
      : tied_positives(tie.totals[1]),
        tied_negatives(tie.totals[0]),
        rest_positives(step.positives - tied_positives),
        rest_negatives(step.negatives - tied_negatives) {}
};

// The gap is widest at a threshold that takes in just one class of the rest, with the tie or without it.
double widest_gap(const Step& step, const Mixture& own, const Tier& whole) {
  const double above = gap(whole, step.tp_above, step.fp_above),
               tie = gap(whole, own.tied_positives, own.tied_negatives);
  return std::max(above + std::max(tie, 0.0) + own.rest_positives * whole.negatives,
                  own.rest_negatives * whole.positives - above - std::min(tie, 0.0));
}

// No order gives the bucket's positives a higher sum of precisions. The rest's negatives come last. The rest's
// positives count towards the tie's precision, and have that or the one before the tie, whichever is higher.
double best_precisions(const Step& step, const Mixture& own) {
  const double with_tie = step.tp / (step.tp + step.fp_above + own.tied_negatives),
               tp = step.tp_above + own.rest_positives;
  const double before_tie = tp > 0 ? tp / (tp + step.fp_above) : 0;
  return own.tied_positives * with_tie + own.rest_positives * std::max(with_tie, before_tie);
}

// Nor a lower sum. The rest's negatives come first, and its positives trail them one by one, with no help from the tie.
double worst_precisions(const Step& step, const Mixture& own) {
  const double tp = step.tp_above + own.tied_positives, ahead = step.tp_above + step.fp;
  const double of_tie = tp > 0 ? own.tied_positives * (tp / (tp + step.fp)) : 0;
  return of_tie + own.rest_positives - step.fp * std::log1p(own.rest_positives / (ahead > 0 ? ahead : 1));
}

// Adds the bounds, which only mixed buckets widen.
void bound(const BucketRow* buckets, size_t n, Run ties, const Tier& whole, Ranks& ranks) {
  Sums<3> sums;
  double widest = 0, most_pairs = -1, most_weight = -1;
  descend(buckets, n, whole.positives_above, whole.negatives_above, [&](const Step& step) {
    if (!step.is_mixed) return;
    const bool has_tie = ties.size > 0 && ties.first[ties.size - 1].low >= buckets[step.at].low;
    const Mixture own(step, has_tie ? ties.first[--ties.size] : BucketRow{});
    const double pairs = own.rest_positives * step.negatives + own.tied_positives * own.rest_negatives;
    const double weight = own.rest_positives + own.rest_negatives;
    if (pairs >= most_pairs) std::tie(most_pairs, ranks.most_pairs_at) = std::pair(pairs, step.at);
    if (weight >= most_weight) std::tie(most_weight, ranks.most_weight_at) = std::pair(weight, step.at);
    widest = std::max(widest, widest_gap(step, own, whole));
    if (step.positives == 0) return;
    const double estimate = step.positives * (step.tp / (step.tp + step.fp));
    sums.add({pairs, estimate - worst_precisions(step, own), best_precisions(step, own) - estimate});
  });
  const auto [unknown_pairs, loss, gain] = sums.totals();
  const double pairs = whole.positives * whole.negatives;
  ranks.auc_low -= unknown_pairs / (2 * pairs);
  ranks.auc_high += unknown_pairs / (2 * pairs);
  ranks.average_precision_low -= loss / whole.positives;
  ranks.average_precision_high += gain / whole.positives;
  ranks.ks_high = std::max(ranks.ks, widest / pairs);
}

// Finds the bin of each probability, as they ascend.
class BinFinder {
 public:
  BinFinder(const Bins& bins, Run crowds) : bins_(bins), crowds_(crowds) {}

  struct Found {
    Probabilities probabilities;
    size_t home;
    bool spans_an_edge;
    // The rows that are known to be in the home bin even so.
    BucketRow settled = {};
  };

  // A bucket is counted at its middle if that shares a bin with one of its ends, since both ends are scores of real
  // rows. A bin between those two may be empty, so a wider bucket is counted at the end farther from 0 and 1.
  Found operator()(const BucketRow& bucket) {
    const double low = probability(bucket.low);
    const size_t first = bin_of(low);
    if (bucket.low == bucket.high) return {{low, low, low}, first, false};
    const double high = probability(bucket.high), middle = (low + high) / 2;
    if (next_crowd_ < crowds_.size && crowds_.first[next_crowd_].low <= bucket.high) {
      const BucketRow& crowd = crowds_.first[next_crowd_++];
      const double likely = probability(crowd.low);
      return {{low, likely, high}, bin_of(likely), true, crowd};
    }
    const size_t home = bin_of(middle), last = bin_of(high);
    if (home == first || home == last) return {{low, middle, high}, home, first != last};
    return middle < 0.5 ? Found{{low, high, high}, last, true} : Found{{low, low, high}, first, true};
  }

 private:
  double probability(double score) const { return bins_.logits ? 1 / (1 + std::exp(-score)) : score + bins_.shift; }

  size_t bin_of(double probability) {
    while (bin_ < bins_.size && bins_.inner_edges[bin_] < probability) ++bin_;
    return bin_;
  }

  const Bins& bins_;
  size_t bin_ = 0;
  Run crowds_;
  size_t next_crowd_ = 0;
};

}  // namespace

Ranks rank(const BucketRow* buckets, size_t n, Run ties, const std::optional<Tier>& tier) {
  Ranks ranks{};
  descend(buckets, n, 0, 0, [&](const Step& step) {
    ranks.positives = step.tp;
    ranks.negatives = step.fp;
    ranks.mixed_buckets += step.is_mixed;
  });
  const Tier whole = tier.value_or(Tier{0, 0, ranks.positives, ranks.negatives});
  const double pairs = whole.positives * whole.negatives;
  const auto walk = [&](auto visit) { descend(buckets, n, whole.positives_above, whole.negatives_above, visit); };

  // Twice the weight of the other class that is above a row, where a tie counts half.
  const auto negatives_over = [](const Step& step) { return step.fp_above + step.fp; };
  const auto positives_over = [](const Step& step) { return step.tp_above + step.tp; };
  Sums<3> sums;
  double widest = std::abs(gap(whole, whole.positives_above, whole.negatives_above));
  walk([&](const Step& step) {
    const double precision = step.tp / (step.tp + step.fp);
    sums.add(
        {step.negatives * positives_over(step), step.positives * negatives_over(step), step.positives * precision});
    widest = std::max(widest, std::abs(gap(whole, step.tp, step.fp)));
  });
  const auto [right_pairs, wrong_pairs, precisions] = sums.totals();
  ranks.auc = ranks.auc_low = ranks.auc_high = right_pairs / (2 * pairs);
  ranks.average_precision = precisions / whole.positives;
  ranks.average_precision_low = ranks.average_precision_high = ranks.average_precision;
  ranks.ks = ranks.ks_high = widest / pairs;
  if (ranks.mixed_buckets > 0) bound(buckets, n, ties, whole, ranks);

  const double usual_negatives = ranks.positives > 0 ? wrong_pairs / ranks.positives : 0;
  const double usual_positives = ranks.negatives > 0 ? right_pairs / ranks.negatives : 0;
  Sums<2> squares;
  walk([&](const Step& step) {
    const double of_positive = negatives_over(step) - usual_negatives;
    const double of_negative = positives_over(step) - usual_positives;
    squares.add({step.positives * of_positive * of_positive, step.negatives * of_negative * of_negative});
  });
  ranks.positive_mean = 1 - usual_negatives / (2 * whole.negatives);
  ranks.negative_mean = usual_positives / (2 * whole.positives);
  ranks.positive_squares = squares.totals()[0] / (4 * whole.negatives * whole.negatives);
  ranks.negative_squares = squares.totals()[1] / (4 * whole.positives * whole.positives);
  return ranks;
}

Masses weigh(const BucketRow* buckets, size_t n) {
  Masses masses{};
  for (size_t at = 0; at < n; ++at) {
    const double weight = buckets[at].weight();
    masses.total += weight;
    masses.heaviest = std::max(masses.heaviest, weight);
    if (weight > masses.heaviest_mixed && buckets[at].low != buckets[at].high) masses.heaviest_mixed = weight;
  }
  return masses;
}

// Each count is summed from its own end, since subtracting from the total would lose a light row beside a heavy one.
void count_edges(const BucketRow* buckets, size_t n, Edge* edges) {
  double fn = 0, tn = 0;
  for (size_t at = 0; at < n; ++at) {
    edges[at].fn = fn;
    edges[at].tn = tn;
    fn += buckets[at].totals[1];
    tn += buckets[at].totals[0];
  }
  edges[n] = {0, 0, fn, tn};
  descend(buckets, n, 0, 0, [&](const Step& step) {
    edges[step.at].tp = step.tp;
    edges[step.at].fp = step.fp;
  });
}

size_t pool_violators(const BucketRow* buckets, size_t n, BucketRow* pooled) {
  const auto rises = [](const BucketRow& lower, const BucketRow& upper) {
    return lower.totals[1] * upper.totals[0] < upper.totals[1] * lower.totals[0];
  };
  size_t count = 0;
  for (size_t at = 0; at < n; ++at) {
    BucketRow pool = buckets[at];
    while (count > 0 && !rises(pooled[count - 1], pool)) {
      const BucketRow& lower = pooled[--count];
      pool = {lower.low, pool.high, {lower.totals[0] + pool.totals[0], lower.totals[1] + pool.totals[1]}};
    }
    pooled[count++] = pool;
  }
  return count;
}

void find_probabilities(const BucketRow* buckets, size_t n, Run crowds, const Bins& bins, Probabilities* found) {
  BinFinder find(bins, crowds);
  for (size_t at = 0; at < n; ++at) found[at] = find(buckets[at]).probabilities;
}

CalibrationError calibration_error(const BucketRow* buckets, size_t n, Run crowds, const Bins& bins) {
  BinFinder find(bins, crowds);
  size_t bin = 0;
  double hits = 0, predicted = 0, error = 0, moved = 0, total = 0;
  for (size_t at = 0; at < n; ++at) {
    const auto [probabilities, home, spans_an_edge, settled] = find(buckets[at]);
    const auto [low, typical, high] = probabilities;
    const double positives = buckets[at].totals[1], negatives = buckets[at].totals[0], weight = positives + negatives;
    if (std::exchange(bin, home) != home) error += std::abs(std::exchange(hits, 0) - std::exchange(predicted, 0));
    hits += positives;
    predicted += weight * typical;
    total += weight;
    // A row may lie anywhere in its bucket, and one whose bucket spans an edge may belong to another bin.
    moved += weight * std::max(typical - low, high - typical);
    if (spans_an_edge)
      moved += 2 * ((positives - settled.totals[1]) * (1 - low) + (negatives - settled.totals[0]) * high);
  }
  return {(error + std::abs(hits - predicted)) / total, moved / total};
}

}  // namespace streameval
