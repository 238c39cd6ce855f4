#include "summary.h"

#include <algorithm>

namespace streameval {
namespace {

// Calls add(start, n, weights) on each block, after counting its rows.
template <class Add>
void for_blocks(Summary& summary, Column weights, size_t start, size_t end, Add add) {
  alignas(64) double buffer[BLOCK];
  for (; start < end; start += BLOCK) {
    const size_t n = std::min(BLOCK, end - start);
    const double* block = loops().widen(weights, start, n, buffer);
    if (block && !summary.weighted) summary.weighted = !loops().within({block}, n, 1, 1);
    summary.rows += n;
    add(start, n, block);
  }
}

}  // namespace

void Summary::merge(Summary& other) {
  rows += other.rows;
  skipped += other.skipped;
  weighted |= other.weighted;
  max_error = std::max(max_error, other.max_error);
  for (size_t i = 0; i < sums.size(); ++i) sums[i].merge(other.sums[i]);
  for (size_t i = 0; i < histograms.size(); ++i) histograms[i].merge(other.histograms[i]);
  for (const auto& [cell, weight] : other.cells) cells[cell] += weight;
  ranks.resize(std::max(ranks.size(), other.ranks.size()));
  for (size_t i = 0; i < other.ranks.size(); ++i) ranks[i] += other.ranks[i];
  if (improper || other.improper) make_improper();
}

void Summary::make_improper() {
  improper = true;
  std::fill(sums.begin(), sums.end(), ExactSum());
  // A binary model's scores rank its rows even so, where bare labels leave each class without a score.
  if (cells.empty()) return;
  ranks.clear();
  for (Histogram& histogram : histograms) histogram.restore(0, {});
}

void BinaryRows::add_to(Summary& summary, size_t start, size_t end) const {
  for_blocks(summary, weights, start, end, [&](size_t first, size_t n, const double* weight) {
    alignas(64) double buffer[BLOCK];
    const double* score = loops().widen(scores, first, n, buffer);
    const uint8_t* actual = static_cast<const uint8_t*>(classes.data) + first;
    summary.histograms[0].add(score, actual, weight, n);
    if (summary.improper) return;
    if (logits || loops().within({score}, n, 0, 1)) {
      loops().binary(score, actual, weight, n, logits, summary.sums.data());
    } else {
      summary.make_improper();
    }
  });
}

void RegressionRows::add_to(Summary& summary, size_t start, size_t end) const {
  static constexpr uint8_t ONE_CLASS[BLOCK] = {};
  for_blocks(summary, weights, start, end, [&](size_t first, size_t n, const double* weight) {
    alignas(64) double p[BLOCK], y[BLOCK], errors[BLOCK];
    const double peak = loops().regression(loops().widen(predictions, first, n, p), loops().widen(actuals, first, n, y),
                                           weight, n, summary.sums.data(), errors);
    summary.max_error = std::max(summary.max_error, peak);
    for (Histogram& histogram : summary.histograms) histogram.add(errors, ONE_CLASS, weight, n);
  });
}

void LabelRows::add_to(Summary& summary, size_t start, size_t end) const {
  const auto id = [&](Column codes, size_t row) { return class_ids[static_cast<const int64_t*>(codes.data)[row]]; };
  for_blocks(summary, weights, start, end, [&](size_t first, size_t n, const double* weight) {
    for (size_t i = 0; i < n; ++i)
      summary.cells[{id(actual, first + i), id(predicted, first + i)}] += weight ? weight[i] : 1;
    if (!summary.improper) summary.make_improper();
  });
}

void ProbabilityRows::add_to(Summary& summary, size_t start, size_t end) const {
  const size_t classes = matrix.width, stride = (std::min(BLOCK, end - start) + 7) / 8 * 8;
  std::vector<double> columns(classes * stride);
  for_blocks(summary, weights, start, end, [&](size_t first, size_t n, const double* weight) {
    const int64_t* truth = static_cast<const int64_t*>(actual.data) + first;
    for (size_t i = 0; i < n; ++i) {
      const double* row = static_cast<const double*>(matrix.data) + (first + i) * classes;
      // Of equal scores the earlier class wins, for the prediction and the rank alike.
      const size_t right = static_cast<size_t>(truth[i]);
      size_t best = 0, rank = 0;
      for (size_t c = 0; c < classes; ++c) {
        columns[c * stride + i] = row[c];
        best = row[c] > row[best] ? c : best;
        rank += c < right ? row[c] >= row[right] : row[c] > row[right];
      }
      summary.cells[{class_ids[right], class_ids[best]}] += weight ? weight[i] : 1;
      if (summary.improper) continue;
      summary.ranks.resize(std::max(summary.ranks.size(), rank + 1));
      summary.ranks[rank] += weight ? weight[i] : 1;
    }
    if (summary.improper) return;
    loops().multiclass(columns.data(), stride, classes, truth, weight, n, logits, summary.sums.data());
    for (size_t c = 0; c < classes; ++c) {
      uint8_t is_class[BLOCK];
      for (size_t i = 0; i < n; ++i) is_class[i] = static_cast<size_t>(truth[i]) == c;
      summary.histograms[c].add(&columns[c * stride], is_class, weight, n);
    }
  });
}

}  // namespace streameval
