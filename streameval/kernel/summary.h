// What an accumulator, a slice or a time pane keeps of its rows, and how valid rows enter it.
#pragma once

#include <vector>

#include "exact_sum.h"
#include "histogram.h"
#include "loops.h"

namespace streameval {

struct Summary {
  uint64_t rows = 0, skipped = 0;
  bool weighted = false;
  // Binary: some score was no probability, so the sums mean nothing and stay zero.
  bool improper = false;
  // Regression: the largest absolute error.
  double max_error = 0;
  std::vector<ExactSum> sums;
  std::vector<Histogram> histograms;

  void merge(Summary& other);
  void make_improper();
};

// What a binary model's scores say about the chance of the positive class.
enum class Scale { PROBABILITY, LOGIT, RANK };

// Each of these adds rows [start, end) of columns that are already validated.
struct BinaryRows {
  Column scores, classes, weights;
  Scale scale;
  void add_to(Summary& summary, size_t start, size_t end) const;
};

struct RegressionRows {
  Column predictions, actuals, weights;
  void add_to(Summary& summary, size_t start, size_t end) const;
};

}  // namespace streameval
