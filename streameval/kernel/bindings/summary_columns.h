// The summaries of several runs of cells, as the columns that Python's `Summaries` names.
#pragma once

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/binding.h"
#include "store/store.h"

namespace streameval {

class SummaryColumns {
 public:
  explicit SummaryColumns(const Recipe& recipe) : recipe_(recipe), sums_(recipe.sums) {}

  void reserve(size_t runs, size_t buckets) {
    buckets_.reserve(buckets);
    for (Exacts& column : sums_) column.reserve(runs, 4 * runs);
  }

  void append(const Counts& counts, const Summary& summary) {
    counts_.insert(counts_.end(), {counts.used, counts.skipped, counts.unscored, counts.blank, counts.ungraded,
                                   summary.weighted, summary.non_binary});
    max_errors_.push_back(summary.max_error);
    for (size_t which = 0; which < sums_.size(); ++which) summary.append_sum(which, sums_[which]);
    const size_t layers = recipe_.focus.layers();
    for (size_t which = 0; which < recipe_.histograms; ++which) append(&summary.histograms[which * layers], layers);
    if (recipe_.loop == Loop::MULTILABEL) append_pool(summary);
    if (recipe_.loop != Loop::PROBABILITIES) return;

    const size_t first = pairs_.size();
    for (size_t i = 0; i < summary.pairs.size(); ++i) pairs_.push_back(summary.pairs[i]);
    // Their order depends on that of the rows, and so would the rounding of their totals.
    std::sort(pairs_.begin() + first, pairs_.end(), [](const Pairs::Entry& a, const Pairs::Entry& b) {
      return std::pair(a.actual, a.predicted) < std::pair(b.actual, b.predicted);
    });
    pair_offsets_.push_back(static_cast<int64_t>(pairs_.size()));
    ranks_.insert(ranks_.end(), summary.ranks.begin(), summary.ranks.end());
    ranks_.resize(max_errors_.size() * recipe_.class_ids.size());
  }

  nb::tuple to_python() {
    const size_t runs = max_errors_.size(), buckets = buckets_.size(), pairs = pairs_.size();
    const size_t ranks = recipe_.class_ids.size();
    return nb::make_tuple(to_numpy<uint64_t>(std::move(counts_), {runs, 7}), to_numpy(std::move(max_errors_)),
                          std::move(sums_), to_numpy<double>(std::move(buckets_), {buckets, 4}),
                          to_numpy(std::move(bucket_offsets_)), to_numpy<int64_t>(std::move(pairs_), {pairs, 3}),
                          to_numpy(std::move(pair_offsets_)), to_numpy<double>(std::move(ranks_), {runs, ranks}));
  }

 private:
  // One histogram of all the labels' rows. It has no limit on buckets, so it is as fine as the coarsest of theirs.
  void append_pool(const Summary& summary) {
    const Resolution unlimited{std::numeric_limits<size_t>::max(), recipe_.resolution->cuts};
    const size_t layers = recipe_.focus.layers();
    std::vector<Histogram> pool(layers, Histogram(std::make_shared<Resolution>(unlimited)));
    for (size_t at = 0; at < summary.histograms.size(); ++at) pool[at % layers].merge(summary.histograms[at]);
    for (Histogram& layer : pool) layer.settle();
    append(pool.data(), layers);
  }

  // No two buckets of a histogram's layers overlap, so in order they make one histogram.
  void append(const Histogram* layers, size_t count) {
    const size_t first = buckets_.size();
    for (size_t depth = 0; depth < count; ++depth) {
      const size_t middle = buckets_.size();
      append(layers[depth].buckets());
      std::inplace_merge(buckets_.begin() + first, buckets_.begin() + middle, buckets_.end(),
                         [](const BucketRow& a, const BucketRow& b) { return a.low < b.low; });
    }
    bucket_offsets_.push_back(static_cast<int64_t>(buckets_.size()));
  }

  void append(const std::vector<Bucket>& buckets) {
    if (recipe_.mirrored) {
      for (auto each = buckets.rbegin(); each != buckets.rend(); ++each) {
        buckets_.push_back({-each->high, -each->low, {each->totals[1], each->totals[0]}});
      }
    } else {
      buckets_.insert(buckets_.end(), buckets.begin(), buckets.end());
    }
  }

  const Recipe& recipe_;
  std::vector<uint64_t> counts_;
  std::vector<double> max_errors_;
  std::vector<Exacts> sums_;
  std::vector<BucketRow> buckets_;
  std::vector<int64_t> bucket_offsets_{0};
  std::vector<Pairs::Entry> pairs_;
  std::vector<int64_t> pair_offsets_{0};
  std::vector<double> ranks_;
};

}  // namespace streameval
