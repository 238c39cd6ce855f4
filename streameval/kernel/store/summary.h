// What is kept of a cell's rows once they are too many to keep as they came.
#pragma once

#include <vector>

#include "histogram/histogram.h"
#include "store/numbering.h"
#include "store/recipe.h"
#include "sums/exact_sum.h"
#include "sums/exacts.h"

namespace streameval {

// The confusion matrix of several classes, without its zeros.
class Pairs {
 public:
  struct Entry {
    int64_t actual;
    int64_t predicted;
    double weight;
  };

  size_t size() const { return weights_.size(); }
  Entry operator[](size_t i) const { return {ids_[i][0], ids_[i][1], weights_[i]}; }
  // After this, adding that many entries cannot throw.
  void reserve(size_t more);
  void add(Entry entry);
  void clear();

 private:
  Numbering<Tuples> ids_{Tuples(2)};
  std::vector<double> weights_;
};

// The parts of a summary that can be formed apart. A stored summary has all, and a reader only those that it is asked
// for. Any of them also tells whether the rows had weights.
struct Parts {
  // With `max_error` and `non_binary`.
  bool sums = true;
  bool histograms = true;
  // With `ranks`.
  bool pairs = true;

  bool any() const { return sums || histograms || pairs; }
};

// Rows can be added only while it is open. A sealed one is smaller, and is not changed by reading, so any number of
// stores and threads can share it. Opening and sealing change nothing of what it says, even if memory runs out.
class Summary {
 public:
  explicit Summary(const Recipe& recipe, Parts parts = {});

  void open();
  void close_sums();
  void seal();
  // Seals it, in as little memory as it can have.
  void shrink();
  size_t bytes() const;

  // These need it open.
  ExactSum* sums() { return open_sums_.data(); }
  void clear();
  void merge(const Summary& settled, Ties which);
  // Multiclass: some row had a bare label, so the sums are undefined and the classes have no scores.
  void void_probabilities();

  void set_max_buckets(size_t max_buckets);
  bool may_exceed(size_t max_buckets) const;
  // Of a sealed summary: the lowest of its histograms' lowered limits, or 0 if none has one.
  size_t lowered_limit() const;

  bool has_probabilities() const;
  void append_sum(size_t which, Exacts& column) const;

  Parts parts;
  // Some weight was not 1.
  bool weighted = false;
  // If the recipe `checks_binary`: some value was neither 0 nor 1.
  bool non_binary = false;
  // Regression: the largest absolute error.
  double max_error = 0;
  // The layers of the recipe's first histogram, by depth of focus, then those of its second, and so on.
  std::vector<Histogram> histograms;
  // Multiclass: the confusion matrix, and the weight at each rank of the actual class.
  Pairs pairs;
  std::vector<double> ranks;

 private:
  size_t sum_count_;
  // At most one of these two holds the sums. If neither does, they are zero. Without that part there is one
  // sum, which only says whether the rows had probabilities.
  std::vector<ExactSum> open_sums_;
  Exacts closed_sums_;
};

}  // namespace streameval
