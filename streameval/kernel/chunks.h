// The ways in for rows. Each checks the whole chunk before it changes anything. A target is a Summary or Groups.
#pragma once

#include <algorithm>

#include "argument.h"
#include "binding.h"
#include "groups.h"

namespace streameval {

inline void require_shape(const Groups& groups, size_t sums, size_t histograms) {
  for (const Summary* summary : groups.summaries()) require_shape(*summary, sums, histograms);
}

inline bool valid_weights(Column weights, size_t n) {
  return !weights.data || loops().within(weights, n, MIN_WEIGHT, MAX_WEIGHT);
}

template <class Target>
bool add_binary(Target& target, nb::handle prediction, nb::handle actual, nb::handle weight, double positive,
                double negative, bool logits) {
  const Argument scores(prediction), labels(actual), weights(weight);
  const size_t n = scores.rows;
  if (!scores.has_floats(n) || !labels.has(n) || !(weight.is_none() || weights.has_floats(n))) return false;
  require_shape(target, BINARY_SUMS, 1);
  const Unlocked unlocked(n);
  uint8_t few[BLOCK];
  const std::unique_ptr<uint8_t[]> many(n > BLOCK ? new uint8_t[n] : nullptr);
  uint8_t* classes = many ? many.get() : few;
  if (!loops().classify(labels.column, n, positive, negative, classes)) return false;
  if (!loops().within(scores.column, n, -INF, INF) || !valid_weights(weights.column, n)) return false;
  BinaryRows rows{scores.column, {classes, Type::UINT8}, weights.column, logits};
  add_rows(target, rows, {&rows.scores, &rows.classes, &rows.weights}, n);
  return true;
}

template <class Target>
bool add_regression(Target& target, nb::handle prediction, nb::handle actual, nb::handle weight) {
  const Argument predictions(prediction), actuals(actual), weights(weight);
  const size_t n = predictions.rows;
  if (!predictions.has_floats(n) || !actuals.has_floats(n)) return false;
  if (!weight.is_none() && !weights.has_floats(n)) return false;
  require_shape(target, REGRESSION_SUMS, 0);
  const Unlocked unlocked(n);
  const auto in_range = [n](Column values) { return loops().within(values, n, -MAX_VALUE, MAX_VALUE); };
  if (!in_range(predictions.column) || !in_range(actuals.column) || !valid_weights(weights.column, n)) return false;
  RegressionRows rows{predictions.column, actuals.column, weights.column};
  add_rows(target, rows, {&rows.predictions, &rows.actuals, &rows.weights}, n);
  return true;
}

inline Column class_codes(Vector<int64_t> codes, size_t n, size_t classes) {
  const auto known = [=](int64_t code) { return static_cast<size_t>(code) < classes; };
  require(codes.size() == n && std::all_of(codes.data(), codes.data() + n, known), "a class code is out of range");
  return {codes.data(), Type::INT64};
}

inline Column checked_weights(const std::optional<Vector<double>>& weights, size_t n) {
  const Column column{weights ? weights->data() : nullptr};
  require((!weights || weights->size() == n) && valid_weights(column, n), "a weight is out of range");
  return column;
}

template <class Target>
void add_labels(Target& target, Vector<int64_t> predicted, Vector<int64_t> actual,
                std::optional<Vector<double>> weights, Vector<uint64_t> ids) {
  const size_t n = actual.size(), classes = ids.size();
  const Unlocked unlocked(n);
  LabelRows rows{class_codes(predicted, n, classes), class_codes(actual, n, classes), checked_weights(weights, n),
                 ids.data()};
  add_rows(target, rows, {&rows.predicted, &rows.actual, &rows.weights}, n);
}

template <class Target>
void add_probabilities(Target& target, Matrix<const double> matrix, Vector<int64_t> actual,
                       std::optional<Vector<double>> weights, Vector<uint64_t> ids, bool logits) {
  const size_t n = matrix.shape(0), classes = ids.size();
  require(matrix.shape(1) == classes, "one column is needed for each class");
  require_shape(target, MULTICLASS_SUMS, classes);
  const Unlocked unlocked(matrix.size());
  ProbabilityRows rows{{matrix.data(), Type::FLOAT64, classes},
                       class_codes(actual, n, classes),
                       checked_weights(weights, n),
                       ids.data(),
                       logits};
  add_rows(target, rows, {&rows.matrix, &rows.actual, &rows.weights}, n);
}

inline void binary_losses(Vector<double> scores, Vector<uint8_t> classes, bool logits, Matrix<double> losses) {
  const size_t n = scores.size();
  require(classes.size() == n && losses.shape(0) == 2 && losses.shape(1) == n, "the arrays differ in length");
  const Unlocked unlocked(n);
  for (size_t start = 0; start < n; start += BLOCK) {
    alignas(64) double buffer[BLOCK], log_loss[BLOCK], brier[BLOCK];
    const size_t rows = std::min(BLOCK, n - start);
    const double* block = loops().widen({scores.data()}, start, rows, buffer);
    loops().binary_losses(block, classes.data() + start, rows, logits, log_loss, brier);
    std::copy_n(log_loss, rows, losses.data() + start);
    std::copy_n(brier, rows, losses.data() + n + start);
  }
}

}  // namespace streameval
