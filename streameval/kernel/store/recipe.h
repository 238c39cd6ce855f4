// What a kind keeps of its rows, and which loop takes them in.
#pragma once

#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

#include "histogram/focus.h"
#include "histogram/histogram.h"
#include "loops.h"

namespace streameval {

// Every loop reads two columns and the weights:
enum class Loop {
  BINARY,         // scores; classes as the bytes 0 and 1
  REGRESSION,     // predictions, or a matrix of them and of terms that have a further sum each; actuals
  PROBABILITIES,  // a matrix with a column for each class; the place of the actual class among them
  LABELS,         // the id of the predicted class; that of the actual class
  TERMS,          // a matrix of terms; nothing
  MULTILABEL,     // a matrix of scores with a column for each label; a matrix of marks, as bytes
};

// What is known of one label in one row. A skipped one has no actual, and an unscored one has no score.
enum Mark : uint8_t { NEGATIVE_MARK, POSITIVE_MARK, SKIPPED_MARK, UNSCORED_MARK };

// For MULTILABEL: the sums of all labels together, which are followed by those of each label in turn.
enum MultilabelSum { MULTILABEL_WEIGHT, MULTILABEL_ALL_RIGHT, MULTILABEL_SUMS };
// A label has a binary model's sums, and then counts the rows that it skipped, and those of them that were unscored.
enum LabelSum { LABEL_SKIPPED = BINARY_SUMS, LABEL_UNSCORED, LABEL_SUMS };

// Rows that someone else owns, and that have been checked.
struct Rows {
  Loop loop;
  Column first;
  Column second;
  Column weights;
  size_t size;
};

// Calls `use` with the values of a column of either type of float.
template <class Use>
auto with_floats(Column column, Use use) {
  if (column.type == Type::FLOAT32) return use(static_cast<const float*>(column.data));
  return use(static_cast<const double*>(column.data));
}

// For TERMS: up to two columns of the matrix. A sum adds their product times the weight. A histogram takes its
// scores from the first, and counts a row as class 1 if it has a second and that is not zero.
using Factors = std::vector<size_t>;

struct Recipe {
  // A recipe for PROBABILITIES also takes LABELS.
  Loop loop;
  std::shared_ptr<const Resolution> resolution;
  size_t sums = 0;
  size_t histograms = 0;
  // A summary keeps each histogram as one layer for each depth of this. The read-out joins them.
  Focus focus;
  // The width of the first column.
  size_t width = 1;
  bool logits = false;
  // Histograms are read out with their scores negated and their classes swapped.
  bool mirrored = false;
  // For PROBABILITIES: each column's class. An id is a hash of the label, so it stays as more classes are learned.
  std::vector<int64_t> class_ids;
  // For MULTILABEL: a score above the threshold is predicted positive, and so is one equal to it if `inclusive`.
  double threshold = 0;
  bool inclusive = true;
  // For TERMS: the kind's one input is its one term, so rows can be taken as the user gave them.
  bool takes_raw = false;
  // For TERMS: a summary notes whether the first column held only 0 and 1. Sums 1 and 2 are of it and its square.
  bool checks_binary = false;
  std::vector<Factors> sum_factors;
  std::vector<Factors> histogram_factors;

  // Whether summaries and raw rows of the two have the same shape.
  bool is_like(const Recipe& other) const {
    return std::tie(loop, sums, histograms, width) == std::tie(other.loop, other.sums, other.histograms, other.width) &&
           focus.layers() == other.focus.layers();
  }
  size_t first_bytes(Loop of) const { return of == Loop::LABELS ? 8 : 8 * width; }
  size_t second_bytes(Loop of) const {
    if (of == Loop::BINARY || of == Loop::MULTILABEL) return width;
    return of == Loop::TERMS ? 0 : 8;
  }
};

}  // namespace streameval
