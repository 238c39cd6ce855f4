// What an accumulator, a slice or a time pane keeps of its rows, and how valid rows enter it.
#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "exact_sum.h"
#include "histogram.h"
#include "loops.h"

namespace streameval {

// An actual and a predicted class, each named by a 64-bit hash of its label. Unlike positions in a list,
// these stay the same as more classes are learned.
using Cell = std::pair<uint64_t, uint64_t>;
struct CellHash {
  size_t operator()(Cell cell) const { return static_cast<size_t>(cell.first * 3 + cell.second); }
};

struct Summary {
  uint64_t rows = 0, skipped = 0;
  bool weighted = false;
  // Some row had no probability, so what is kept of probabilities means nothing and stays empty.
  bool improper = false;
  // Regression: the largest absolute error.
  double max_error = 0;
  std::vector<ExactSum> sums;
  std::vector<Histogram> histograms;
  // Multiclass: the weight in each cell of the confusion matrix, and at each rank of the actual class.
  std::unordered_map<Cell, double, CellHash> cells;
  std::vector<double> ranks;

  void merge(Summary& other);
  void make_improper();
};

// Each of these adds rows [start, end) of columns that are already validated.
struct BinaryRows {
  Column scores, classes, weights;
  bool logits;
  void add_to(Summary& summary, size_t start, size_t end) const;
};

struct RegressionRows {
  Column predictions, actuals, weights;
  void add_to(Summary& summary, size_t start, size_t end) const;
};

struct LabelRows {
  Column predicted, actual, weights;
  const uint64_t* class_ids;
  void add_to(Summary& summary, size_t start, size_t end) const;
};

struct ProbabilityRows {
  Column matrix, actual, weights;
  const uint64_t* class_ids;
  bool logits;
  void add_to(Summary& summary, size_t start, size_t end) const;
};

}  // namespace streameval
