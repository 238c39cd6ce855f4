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
  if (improper || other.improper) make_improper();
}

void Summary::make_improper() {
  improper = true;
  std::fill(sums.begin(), sums.end(), ExactSum());
}

void BinaryRows::add_to(Summary& summary, size_t start, size_t end) const {
  for_blocks(summary, weights, start, end, [&](size_t first, size_t n, const double* weight) {
    alignas(64) double buffer[BLOCK];
    const double* score = loops().widen(scores, first, n, buffer);
    const uint8_t* actual = static_cast<const uint8_t*>(classes.data) + first;
    summary.histograms[0].add(score, actual, weight, n);
    if (summary.improper) return;
    if (scale == Scale::LOGIT || (scale == Scale::PROBABILITY && loops().within({score}, n, 0, 1))) {
      loops().binary(score, actual, weight, n, scale == Scale::LOGIT, summary.sums.data());
    } else {
      summary.make_improper();
    }
  });
}

void RegressionRows::add_to(Summary& summary, size_t start, size_t end) const {
  static constexpr uint8_t ONE_CLASS[BLOCK] = {};
  for_blocks(summary, weights, start, end, [&](size_t first, size_t n, const double* weight) {
    alignas(64) double p[BLOCK], y[BLOCK], errors[BLOCK];
    const double peak = loops().regression(loops().widen(predictions, first, n, p),
                                           loops().widen(actuals, first, n, y), weight, n, summary.sums.data(), errors);
    summary.max_error = std::max(summary.max_error, peak);
    for (Histogram& histogram : summary.histograms) histogram.add(errors, ONE_CLASS, weight, n);
  });
}

}  // namespace streameval
