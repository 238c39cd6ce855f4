#include "histogram/ties.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "histogram/histogram.h"

namespace streameval {
namespace {

// A notable tie has at least this share of the weight, and the weight of this many average rows.
constexpr double LEAST_SHARE = 0.005, LEAST_ROWS = 1000;
// Among this many buckets or more, fewer rows will do if they hide a quarter as many pairs as all buckets of equal
// weight would. The cells of a state on a budget are that small.
constexpr size_t FINE_BUCKETS = 128;
constexpr double LEAST_HIDDEN = 0.25;

const Bucket* mixed_bucket_of(double score, const std::vector<Bucket>& buckets) {
  const auto is_below = [=](const Bucket& bucket) { return bucket.high < score; };
  const auto at = std::partition_point(buckets.begin(), buckets.end(), is_below);
  return at != buckets.end() && at->low <= score && at->low < at->high ? &*at : nullptr;
}

}  // namespace

std::vector<Tie> hidden_ties(const RepeatedScores& repeated, const std::vector<Bucket>& buckets) {
  std::vector<Tie> ties;
  for (size_t i = 0; i < repeated.size(); ++i) {
    Tie tie = repeated[i];
    const Bucket* bucket = mixed_bucket_of(tie.score, buckets);
    if (!bucket) continue;
    // Fractional weights add up to a tie and to its bucket with different roundings.
    for (const int actual : {0, 1}) tie.totals[actual] = std::min(tie.totals[actual], bucket->totals[actual]);
    if (ties.empty() || ties.back().score < bucket->low) {
      ties.push_back(tie);
    } else if (ties.back().weight() < tie.weight()) {
      ties.back() = tie;
    }
  }
  return ties;
}

bool are_hidden_in(const std::vector<Tie>& ties, const std::vector<Bucket>& buckets) {
  for (size_t i = 0; i < ties.size(); ++i) {
    const Bucket* bucket = mixed_bucket_of(ties[i].score, buckets);
    if (!bucket || !is_score(ties[i].score) || (i > 0 && ties[i - 1].score >= bucket->low)) return false;
    for (const int actual : {0, 1}) {
      if (!is_total(ties[i].totals[actual]) || ties[i].totals[actual] > bucket->totals[actual]) return false;
    }
  }
  return ties.size() <= RepeatedScores::MAX_TIES;
}

void keep_notable(std::vector<Tie>& ties, const std::vector<Bucket>& buckets, size_t rows) {
  const double total =
      std::transform_reduce(buckets.begin(), buckets.end(), 0.0, std::plus(), std::mem_fn(&Bucket::weight));
  const double row_weight = total / static_cast<double>(rows), size = static_cast<double>(buckets.size());
  const auto is_slight = [&](const Tie& tie) {
    const double share = tie.weight() / total;
    const bool is_several_rows = row_weight == 1 || tie.has_parts || (tie.totals[0] > 0 && tie.totals[1] > 0);
    const bool hides_many_pairs = buckets.size() >= FINE_BUCKETS && share * share >= LEAST_HIDDEN / size;
    return !is_several_rows || share < LEAST_SHARE || !(tie.weight() >= LEAST_ROWS * row_weight || hides_many_pairs);
  };
  ties.erase(std::remove_if(ties.begin(), ties.end(), is_slight), ties.end());
  const auto is_lighter = [](const Tie& a, const Tie& b) { return a.weight() < b.weight(); };
  while (ties.size() > RepeatedScores::MAX_TIES) ties.erase(std::min_element(ties.begin(), ties.end(), is_lighter));
}

}  // namespace streameval
