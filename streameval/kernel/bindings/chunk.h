// Reads Python's arguments in place as rows for a recipe, and checks every value before anything is changed.
#pragma once

#include <algorithm>
#include <cmath>

#include "bindings/argument.h"
#include "bindings/binding.h"
#include "store/recipe.h"

namespace streameval {

// The two labels of a binary kind, for rows that come as the user gave them.
struct BinaryLabels {
  // By class. NaN and None match no row.
  double numbers[2] = {NAN, NAN};
  nb::object texts[2] = {nb::none(), nb::none()};
};

class Chunk {
 public:
  // Without `labels`, a kind has prepared the rows: dropped those with missing values, and turned labels into classes.
  Chunk(const Recipe& recipe, nb::handle first, nb::handle second, nb::handle weight, const BinaryLabels* labels)
      : recipe_(recipe), first_(first), second_(second), weights_(weight), prepared_(!labels) {
    const size_t n = first_.rows;
    rows = {recipe.loop, first_.column, second_.column, weights_.column, n};
    if (labels && recipe.loop == Loop::BINARY) {
      std::copy_n(labels->numbers, 2, class_labels_);
      if (PyUnicode_CheckExact(second.ptr())) read_text_label(second, *labels);
    }
    fits_ = (weight.is_none() || weights_.has_floats(n)) && has_columns(second.is_none());
  }

  // Whether the arguments have the types and lengths that the loop reads.
  bool fits() const { return fits_; }

  // Whether every value is one that the loop can take. It needs no GIL.
  bool check() {
    if (!prepared_ && starts_with_gaps()) return false;
    if (rows.weights.data && !loops().within(rows.weights, rows.size, MIN_WEIGHT, MAX_WEIGHT)) return false;
    switch (rows.loop) {
      case Loop::BINARY:
        return classify() && are_scores();
      case Loop::REGRESSION:
        return (are_in_range(rows.first, rows.size * recipe_.width) || are_predictions_and_terms()) &&
               are_in_range(rows.second, rows.size);
      case Loop::PROBABILITIES:
        return are_classes(static_cast<const int64_t*>(rows.second.data));
      case Loop::LABELS:
        return false;
      case Loop::TERMS:
        return are_in_range(rows.first, values()) || (prepared_ && are_terms());
      case Loop::MULTILABEL:
        return prepared_ ? are_marks() : classify() && are_scores();
    }
    return false;
  }

  Rows rows;

 private:
  void read_text_label(nb::handle text, const BinaryLabels& labels) {
    for (int actual = 0; actual < 2; ++actual) {
      if (text.equal(labels.texts[actual])) second_.hold(actual);
    }
    rows.second = second_.column;
    class_labels_[0] = 0;
    class_labels_[1] = 1;
  }

  bool has_columns(bool lacks_second) const {
    const size_t n = rows.size;
    const bool has_matrix = first_.has_floats(n, recipe_.width);
    const bool has_terms = has_matrix && first_.column.type == Type::FLOAT64;
    const bool has_integers = second_.has(n) && second_.column.type == Type::INT64;
    switch (rows.loop) {
      case Loop::BINARY:
        return first_.has_floats(n) && second_.has(n);
      case Loop::REGRESSION:
        return (recipe_.width > 1 ? prepared_ && has_terms : first_.has_floats(n)) && second_.has_floats(n);
      case Loop::PROBABILITIES:
        return prepared_ && has_matrix && has_integers;
      case Loop::LABELS:
        // Those come as `CodedClasses`.
        return false;
      case Loop::TERMS:
        return (prepared_ || recipe_.takes_raw) && has_terms && lacks_second;
      case Loop::MULTILABEL:
        return has_matrix && second_.has(n, recipe_.width) && (!prepared_ || second_.column.type == Type::UINT8);
    }
    return false;
  }

  // Most chunks that have missing values show one early, and are then spared a whole pass.
  bool starts_with_gaps() const { return values() > BLOCK && !loops().within(rows.first, BLOCK, -INF, INF); }

  bool classify() {
    if (values() > BLOCK) many_classes_.reset(new uint8_t[values()]);
    uint8_t* classes = many_classes_ ? many_classes_.get() : few_classes_;
    const Column labels = std::exchange(rows.second, {classes, Type::UINT8});
    return loops().classify(labels, values(), class_labels_[1], class_labels_[0], classes);
  }

  size_t values() const { return rows.size * recipe_.width; }
  bool are_scores() const { return loops().within(rows.first, values(), -INF, INF); }

  // A score may be NaN only where its label is skipped.
  bool are_marks() const {
    const uint8_t* marks = static_cast<const uint8_t*>(rows.second.data);
    return with_floats(rows.first, [&](const auto* scores) {
      uint8_t strays = 0;
      for (size_t i = 0, end = values(); i < end; ++i) {
        strays |= (marks[i] > UNSCORED_MARK) | ((marks[i] <= POSITIVE_MARK) & std::isnan(scores[i]));
      }
      return !strays;
    });
  }

  static bool are_in_range(Column values, size_t n) { return loops().within(values, n, -MAX_VALUE, MAX_VALUE); }

  bool are_classes(const int64_t* places) const {
    return std::all_of(places, places + rows.size, [&](int64_t at) { return static_cast<size_t>(at) < recipe_.width; });
  }

  // A regression's terms may be NaN, but not its predictions, which are the first column.
  bool are_predictions_and_terms() const {
    if (recipe_.width == 1) return false;
    const double* row = static_cast<const double*>(rows.first.data);
    const auto is_too_large = [](double value) { return std::abs(value) > MAX_VALUE; };
    for (size_t i = 0; i < rows.size; ++i, row += recipe_.width) {
      if (std::isnan(row[0]) || std::any_of(row, row + recipe_.width, is_too_large)) return false;
    }
    return true;
  }

  // A term of a sum may be NaN, and a score of a histogram may have any size.
  bool are_terms() const {
    const auto every = [&](size_t column, auto holds) {
      const double* values = static_cast<const double*>(rows.first.data) + column;
      for (size_t row = 0; row < rows.size; ++row) {
        if (!holds(values[row * recipe_.width])) return false;
      }
      return true;
    };
    for (const Factors& factors : recipe_.sum_factors) {
      for (const size_t column : factors) {
        if (!every(column, [](double term) { return !(std::abs(term) > MAX_VALUE); })) return false;
      }
    }
    for (const Factors& factors : recipe_.histogram_factors) {
      if (!every(factors[0], [](double score) { return !std::isnan(score); })) return false;
    }
    return true;
  }

  const Recipe& recipe_;
  Argument first_;
  Argument second_;
  Argument weights_;
  bool prepared_;
  bool fits_;
  double class_labels_[2] = {0, 1};
  uint8_t few_classes_[BLOCK];
  std::unique_ptr<uint8_t[]> many_classes_;
};

}  // namespace streameval
