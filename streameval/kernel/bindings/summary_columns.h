// The summaries of several runs of cells, as the columns that Python's `Summaries` names. Each class gathers
// one part of them.
#pragma once

#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/binding.h"
#include "store/store.h"

namespace streameval {

class CountColumns {
 public:
  static constexpr Parts PARTS{false, false, false};

  CountColumns(const Recipe&, size_t runs) : runs_(runs), counts_(COLUMNS * runs) {}

  void append(const Counts& counts, const Summary& summary) {
    const uint64_t row[COLUMNS] = {counts.used,  counts.skipped,  counts.unscored,
                                   counts.blank, counts.ungraded, summary.weighted};
    for (size_t column = 0; column < COLUMNS; ++column) counts_[column * runs_ + next_] = row[column];
    ++next_;
  }

  nb::tuple to_python() { return nb::tuple(to_numpy<uint64_t>(std::move(counts_), {COLUMNS, runs_})); }

 private:
  static constexpr size_t COLUMNS = 6;
  size_t runs_;
  size_t next_ = 0;
  Buffer<uint64_t> counts_;
};

class SumColumns {
 public:
  static constexpr Parts PARTS{true, false, false};

  SumColumns(const Recipe& recipe, size_t runs) : sums_(recipe.sums) {
    for (Exacts& column : sums_) column.reserve(runs, 4 * runs);
  }

  void append(const Counts&, const Summary& summary) {
    for (size_t which = 0; which < sums_.size(); ++which) summary.append_sum(which, sums_[which]);
    max_errors_.push_back(summary.max_error);
    non_binary_.push_back(summary.non_binary);
  }

  nb::tuple to_python() {
    return nb::make_tuple(std::move(sums_), to_numpy(std::move(max_errors_)), to_numpy(std::move(non_binary_)));
  }

 private:
  std::vector<Exacts> sums_;
  std::vector<double> max_errors_;
  std::vector<uint8_t> non_binary_;
};

class PairColumns {
 public:
  static constexpr Parts PARTS{false, false, true};

  PairColumns(const Recipe& recipe, size_t runs) : runs_(runs), classes_(recipe.class_ids.size()) {}

  void append(const Counts&, const Summary& summary) {
    const size_t first = pairs_.size();
    for (size_t i = 0; i < summary.pairs.size(); ++i) pairs_.push_back(summary.pairs[i]);
    // Their order depends on that of the rows, and so would the rounding of their totals.
    std::sort(pairs_.begin() + first, pairs_.end(), [](const Pairs::Entry& a, const Pairs::Entry& b) {
      return std::pair(a.actual, a.predicted) < std::pair(b.actual, b.predicted);
    });
    ranks_.insert(ranks_.end(), summary.ranks.begin(), summary.ranks.end());
    ranks_.resize(offsets_.size() * classes_);
    offsets_.push_back(static_cast<int64_t>(pairs_.size()));
  }

  nb::tuple to_python() {
    const size_t pairs = pairs_.size();
    return nb::make_tuple(to_numpy<int64_t>(std::move(pairs_), {pairs, 3}), to_numpy(std::move(offsets_)),
                          to_numpy<double>(std::move(ranks_), {runs_, classes_}));
  }

 private:
  size_t runs_;
  size_t classes_;
  std::vector<Pairs::Entry> pairs_;
  std::vector<int64_t> offsets_{0};
  std::vector<double> ranks_;
};

class HistogramColumns {
 public:
  static constexpr Parts PARTS{false, true, false};

  HistogramColumns(const Recipe& recipe, size_t runs, size_t expected_buckets) : recipe_(recipe) {
    buckets_.rows.reserve(expected_buckets);
    for (Table* table : {&buckets_, &ties_}) table->offsets.reserve(runs * recipe.histograms + 1);
  }

  void append(const Counts&, const Summary& summary) {
    const size_t layers = recipe_.focus.layers();
    for (size_t which = 0; which < recipe_.histograms; ++which) append(&summary.histograms[which * layers], layers);
    if (recipe_.loop == Loop::MULTILABEL) append_pool(summary);
  }

  nb::tuple to_python() { return nb::make_tuple(buckets_.to_python(), ties_.to_python()); }

 private:
  // Ascending runs of buckets, one for each histogram.
  struct Table {
    std::vector<BucketRow> rows;
    std::vector<int64_t> offsets{0};

    // No two buckets of a histogram's layers overlap, so in order they make one histogram.
    template <class Row>
    void add_layer(const std::vector<Row>& layer, bool mirrored) {
      const size_t middle = rows.size();
      if (mirrored) {
        for (auto each = layer.rbegin(); each != layer.rend(); ++each) {
          rows.push_back({-each->high, -each->low, {each->totals[1], each->totals[0]}});
        }
      } else {
        rows.insert(rows.end(), layer.begin(), layer.end());
      }
      std::inplace_merge(rows.begin() + offsets.back(), rows.begin() + middle, rows.end(),
                         [](const BucketRow& a, const BucketRow& b) { return a.low < b.low; });
    }

    void end_histogram() { offsets.push_back(static_cast<int64_t>(rows.size())); }

    nb::tuple to_python() {
      const size_t size = rows.size();
      return nb::make_tuple(to_numpy<double>(std::move(rows), {size, 4}), to_numpy(std::move(offsets)));
    }
  };

  // One histogram of all the labels' rows. It has no limit on buckets, so it is as fine as the coarsest of theirs.
  void append_pool(const Summary& summary) {
    const Resolution unlimited{std::numeric_limits<size_t>::max(), recipe_.resolution->cuts};
    const size_t layers = recipe_.focus.layers();
    std::vector<Histogram> pool(layers, Histogram(std::make_shared<Resolution>(unlimited)));
    for (size_t at = 0; at < summary.histograms.size(); ++at)
      pool[at % layers].merge(summary.histograms[at], Ties::NOTABLE);
    for (Histogram& layer : pool) layer.settle();
    append(pool.data(), layers);
  }

  void append(const Histogram* layers, size_t count) {
    for (size_t depth = 0; depth < count; ++depth) {
      buckets_.add_layer(layers[depth].buckets(), recipe_.mirrored);
      std::vector<BucketRow> ties;
      for (const Tie& tie : layers[depth].ties(Ties::NOTABLE)) ties.push_back(tie.as_bucket());
      ties_.add_layer(ties, recipe_.mirrored);
    }
    buckets_.end_histogram();
    ties_.end_histogram();
  }

  const Recipe& recipe_;
  Table buckets_;
  Table ties_;
};

}  // namespace streameval
