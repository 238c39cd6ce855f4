#include "store/feed.h"

#include <algorithm>

namespace streameval {
namespace {

constexpr uint8_t ALL_CLASS_ZERO[BLOCK] = {};
// More classes than this have about as many pairs as a block has rows.
constexpr size_t MAX_TALLIED_CLASSES = 16;

// At most BLOCK rows, for which the summary has made room. Nothing here allocates.
struct Block {
  const Recipe& recipe;
  Summary& summary;
  const Rows& rows;
  size_t start;
  size_t n;
  const double* weights;
  // Room to lay a matrix out by column: column c starts at columns[c * stride].
  double* columns;
  size_t stride;

  double weight(size_t i) const { return weights ? weights[i] : 1; }
  const int64_t* integers(Column column) const { return static_cast<const int64_t*>(column.data) + start; }
  void lay_out() const { loops().lay_out(rows.first, recipe.width, start, n, columns, stride); }

  void add_scores(size_t histogram, const double* scores, const uint8_t* classes) const {
    if (!summary.parts.histograms) return;
    if (recipe.focus.layers() > 1) return add_by_depth(histogram, scores, classes);
    summary.histograms[histogram].add(scores, classes, weights, n);
  }

  void add_by_depth(size_t histogram, const double* scores, const uint8_t* classes) const {
    uint32_t depths[BLOCK];
    recipe.focus.find_depths(scores, n, depths);
    alignas(64) double own_scores[Focus::MAX_LAYERS][BLOCK + MAX_LANES], own_weights[Focus::MAX_LAYERS][BLOCK];
    uint8_t own_classes[Focus::MAX_LAYERS][BLOCK];
    size_t counts[Focus::MAX_LAYERS] = {};
    for (size_t i = 0; i < n; ++i) {
      const size_t depth = depths[i], at = counts[depth]++;
      own_scores[depth][at] = scores[i];
      own_classes[depth][at] = classes[i];
      if (weights) own_weights[depth][at] = weights[i];
    }
    const size_t layers = recipe.focus.layers();
    for (size_t depth = 0; depth < layers; ++depth) {
      Histogram& layer = summary.histograms[histogram * layers + depth];
      // The vector loops read on to the end of the last vector.
      std::fill_n(own_scores[depth] + counts[depth], MAX_LANES, 0.0);
      layer.add(own_scores[depth], own_classes[depth], weights ? own_weights[depth] : nullptr, counts[depth]);
    }
  }

  void add_binary() const {
    alignas(64) double buffer[BLOCK];
    const double* scores = loops().widen(rows.first, start, n, buffer);
    add_model(0, scores, static_cast<const uint8_t*>(rows.second.data) + start, summary.sums());
  }

  // The rows of one binary model. Its sums are undefined once a score was no probability, which still ranks its row.
  void add_model(size_t histogram, const double* scores, const uint8_t* classes, ExactSum* sums) const {
    add_scores(histogram, scores, classes);
    if (!summary.parts.sums || sums[BINARY_WEIGHT].undefined) return;
    if (recipe.logits || loops().within({scores}, n, 0, 1)) {
      loops().binary(scores, classes, weights, n, recipe.logits, sums);
    } else {
      for (size_t which = 0; which < BINARY_SUMS; ++which) sums[which].undefined = true;
    }
  }

  void add_regression() const {
    alignas(64) double prediction_buffer[BLOCK], actual_buffer[BLOCK], errors[BLOCK];
    if (recipe.width > 1) lay_out();
    for (size_t c = 1; summary.parts.sums && c < recipe.width; ++c) {
      loops().product(columns + c * stride, nullptr, weights, n, summary.sums()[REGRESSION_SUMS + c - 1]);
    }
    const double* predictions = recipe.width > 1 ? loops().widen({columns}, 0, n, prediction_buffer)
                                                 : loops().widen(rows.first, start, n, prediction_buffer);
    const double* actuals = loops().widen(rows.second, start, n, actual_buffer);
    ExactSum* const sums = summary.parts.sums ? summary.sums() : nullptr;
    const double largest = loops().regression(predictions, actuals, weights, n, sums, errors);
    summary.max_error = std::max(summary.max_error, largest);
    if (recipe.histograms > 0) add_scores(0, errors, ALL_CLASS_ZERO);
  }

  void add_labels() const {
    const int64_t *predicted = integers(rows.first), *actual = integers(rows.second);
    for (size_t i = 0; summary.parts.pairs && i < n; ++i) summary.pairs.add({actual[i], predicted[i], weight(i)});
    if (summary.has_probabilities()) summary.void_probabilities();
  }

  void add_probabilities() const {
    const size_t classes = recipe.width;
    const int64_t* actual = integers(rows.second);
    lay_out();
    if (summary.parts.pairs) add_pairs(actual);
    if (!summary.has_probabilities()) return;
    // Both of these loops turn logits into the probabilities that the histograms take.
    if (summary.parts.sums) {
      loops().multiclass(columns, stride, classes, actual, weights, n, recipe.logits, summary.sums());
    } else if (summary.parts.histograms && recipe.logits) {
      alignas(64) double log_loss[BLOCK], brier[BLOCK];
      loops().multiclass_losses(columns, stride, classes, actual, n, true, log_loss, brier);
    }
    if (!summary.parts.histograms) return;
    // The baseline compares vectors of 32-bit numbers, but not of 64-bit ones.
    uint32_t narrow[BLOCK];
    std::copy_n(actual, n, narrow);
    for (uint32_t c = 0; c < recipe.histograms; ++c) {
      uint8_t is_class[BLOCK];
      std::transform(narrow, narrow + n, is_class, [c](uint32_t own) { return own == c; });
      add_scores(c, columns + c * stride, is_class);
    }
  }

  void add_pairs(const int64_t* actual) const {
    const size_t classes = recipe.width;
    const bool keeps_scores = summary.has_probabilities();
    alignas(64) double best[BLOCK], ranks[BLOCK];
    loops().argmax(columns, stride, classes, actual, n, best, ranks);
    if (!summary.weighted && classes <= MAX_TALLIED_CLASSES && classes * classes < n) {
      return tally_pairs(actual, best, ranks, keeps_scores);
    }
    for (size_t i = 0; i < n; ++i) {
      add_pair(static_cast<size_t>(actual[i]), static_cast<size_t>(best[i]), weight(i));
      if (keeps_scores) add_rank(static_cast<size_t>(ranks[i]), weight(i));
    }
  }

  void add_pair(size_t actual, size_t predicted, double total) const {
    summary.pairs.add({recipe.class_ids[actual], recipe.class_ids[predicted], total});
  }

  void add_rank(size_t rank, double total) const {
    summary.ranks.resize(std::max(summary.ranks.size(), rank + 1));
    summary.ranks[rank] += total;
  }

  // With few classes most rows repeat a pair. Whole counts give the same totals in any order, as weights would not.
  void tally_pairs(const int64_t* actual, const double* best, const double* ranks, bool keeps_scores) const {
    uint16_t by_pair[MAX_TALLIED_CLASSES][MAX_TALLIED_CLASSES] = {}, by_rank[MAX_TALLIED_CLASSES] = {};
    for (size_t i = 0; i < n; ++i) {
      ++by_pair[actual[i]][static_cast<int>(best[i])];
      ++by_rank[static_cast<int>(ranks[i])];
    }
    for (size_t c = 0; c < recipe.width; ++c) {
      for (size_t predicted = 0; predicted < recipe.width; ++predicted) {
        if (by_pair[c][predicted]) add_pair(c, predicted, by_pair[c][predicted]);
      }
      if (keeps_scores && by_rank[c]) add_rank(c, by_rank[c]);
    }
  }

  // Each label is a binary model of the rows that do not skip it.
  void add_multilabel() const {
    uint8_t is_wrong[BLOCK] = {};
    with_floats(rows.first, [&](const auto* matrix) {
      for (size_t label = 0; label < recipe.width; ++label) add_label(matrix, label, is_wrong);
    });
    if (!summary.parts.sums) return;
    alignas(64) double is_right[BLOCK] = {};
    for (size_t i = 0; i < n; ++i) is_right[i] = !is_wrong[i];
    loops().product(nullptr, nullptr, weights, n, summary.sums()[MULTILABEL_WEIGHT]);
    loops().product(is_right, nullptr, weights, n, summary.sums()[MULTILABEL_ALL_RIGHT]);
  }

  template <class Score>
  void add_label(const Score* matrix, size_t label, uint8_t* is_wrong) const {
    const uint8_t* marks = static_cast<const uint8_t*>(rows.second.data);
    const size_t width = recipe.width;
    const double threshold = recipe.threshold;
    const bool inclusive = recipe.inclusive;
    alignas(64) double scores[BLOCK + MAX_LANES], own_weights[BLOCK + MAX_LANES];
    uint8_t classes[BLOCK];
    size_t kept = 0, unscored = 0;
    for (size_t i = 0, at = start * width + label; i < n; ++i, at += width) {
      const double score = matrix[at];
      const uint8_t mark = marks[at];
      const bool is_kept = mark <= POSITIVE_MARK;
      const bool is_predicted = inclusive ? score >= threshold : score > threshold;
      is_wrong[i] |= is_kept & (is_predicted != (mark == POSITIVE_MARK));
      scores[kept] = score;
      classes[kept] = mark;
      if (weights) own_weights[kept] = weights[i];
      kept += is_kept;
      unscored += mark == UNSCORED_MARK;
    }
    ExactSum* sums = summary.parts.sums ? summary.sums() + MULTILABEL_SUMS + label * LABEL_SUMS : nullptr;
    if (sums) {
      sums[LABEL_SKIPPED].add(static_cast<int64_t>(n - kept), 0);
      sums[LABEL_UNSCORED].add(static_cast<int64_t>(unscored), 0);
    }
    if (kept == 0) return;
    // The vector loops read on to the end of the last vector.
    std::fill_n(scores + kept, MAX_LANES, scores[0]);
    std::fill_n(own_weights + kept, MAX_LANES, 1.0);
    Block own = *this;
    own.n = kept;
    own.weights = weights ? own_weights : nullptr;
    own.add_model(label, scores, classes, sums);
  }

  void add_terms() const {
    lay_out();
    const auto column = [&](const Factors& factors, size_t i) {
      return i < factors.size() ? columns + factors[i] * stride : nullptr;
    };
    for (size_t which = 0; which < recipe.sums; ++which) {
      const Factors& factors = recipe.sum_factors[which];
      if (summary.parts.sums) {
        loops().product(column(factors, 0), column(factors, 1), weights, n, summary.sums()[which]);
      } else {
        // The histograms must see the terms as the sums would have left them.
        for (const size_t c : factors) loops().flush(columns + c * stride, n);
      }
    }
    if (recipe.checks_binary && !summary.non_binary) {
      size_t others = 0;
      for (size_t i = 0; i < n; ++i) others += (columns[i] != 0) & (columns[i] != 1);
      summary.non_binary = others > 0;
    }
    for (size_t which = 0; which < recipe.histograms; ++which) {
      const Factors& factors = recipe.histogram_factors[which];
      const double* marks = column(factors, 1);
      uint8_t classes[BLOCK];
      for (size_t i = 0; i < n; ++i) classes[i] = marks && marks[i] != 0;
      add_scores(which, column(factors, 0), classes);
    }
  }

  void add() const {
    if (weights && !summary.weighted) summary.weighted = !loops().within({weights}, n, 1, 1);
    if (!summary.parts.any()) return;
    switch (rows.loop) {
      case Loop::BINARY:
        return add_binary();
      case Loop::REGRESSION:
        return add_regression();
      case Loop::PROBABILITIES:
        return add_probabilities();
      case Loop::LABELS:
        return add_labels();
      case Loop::TERMS:
        return add_terms();
      case Loop::MULTILABEL:
        return add_multilabel();
    }
  }
};

// Histograms want whole blocks. Without them, a wide matrix is laid out a few rows at a time, and stays in the cache.
size_t rows_in_a_block(const Recipe& recipe) {
  constexpr size_t CACHED_VALUES = 8192;
  if (recipe.histograms > 0) return BLOCK;
  return std::clamp(CACHED_VALUES / recipe.width / MAX_LANES * MAX_LANES, MAX_LANES, BLOCK);
}

void make_room(const Recipe& recipe, Summary& summary, Loop loop, size_t n) {
  if (recipe.loop == Loop::PROBABILITIES && summary.parts.pairs) {
    summary.pairs.reserve(n);
    if (loop == Loop::PROBABILITIES) summary.ranks.reserve(recipe.width);
  }
  if (loop == Loop::LABELS) return;
  for (Histogram& histogram : summary.histograms) histogram.make_room(n);
}

}  // namespace

void feed(const Recipe& recipe, Summary& summary, const Rows& rows, size_t& next, size_t end) {
  const bool has_matrix = rows.loop == Loop::PROBABILITIES || rows.loop == Loop::TERMS ||
                          (rows.loop == Loop::REGRESSION && recipe.width > 1);
  const size_t block = rows_in_a_block(recipe);
  const size_t stride = (std::min(block, end - next) + MAX_LANES - 1) / MAX_LANES * MAX_LANES;
  std::vector<double> columns(has_matrix ? recipe.width * stride : 0);
  alignas(64) double buffer[BLOCK];
  while (next < end) {
    const size_t n = std::min(block, end - next);
    make_room(recipe, summary, rows.loop, n);
    const double* weights = loops().widen(rows.weights, next, n, buffer);
    Block{recipe, summary, rows, next, n, weights, columns.data(), stride}.add();
    next += n;
  }
}

}  // namespace streameval
