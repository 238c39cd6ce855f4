// The vectorised per-row loops, compiled once for each instruction set and chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace streameval {

class ExactSum;

// Rows in one call of a block loop. 512 whole numbers of 52 bits add up inside 63.
constexpr size_t BLOCK = 512;

// The doubles in the widest vector. A block's arrays are readable to the end of their last vector.
constexpr size_t MAX_LANES = 8;

// Past these, a product of two values and a weight could overflow or lose bits to underflow.
constexpr double MAX_VALUE = 1e60, MIN_VALUE = 1e-60, MAX_WEIGHT = 1e30, MIN_WEIGHT = 1e-30;

// The largest x for which our e^x is finite.
constexpr double MAX_EXPONENT = 709;

enum class Type { UINT8, INT8, INT32, INT64, FLOAT32, FLOAT64 };

// Contiguous numbers that someone else owns. `data` is null for weights that were not given.
struct Column {
  const void* data = nullptr;
  Type type = Type::FLOAT64;
};

// The order of each kind's sums. The Python side names them in the same order.
enum BinarySum { BINARY_WEIGHT, BINARY_LOG_LOSS, BINARY_BRIER, BINARY_PREDICTION, BINARY_SUMS };
enum MulticlassSum { MULTICLASS_WEIGHT, MULTICLASS_LOG_LOSS, MULTICLASS_BRIER, MULTICLASS_SUMS };
enum RegressionSum {
  WEIGHT,
  ACTUAL,
  PREDICTION,
  ACTUAL_SQUARED,
  PREDICTION_SQUARED,
  PRODUCT,
  ABSOLUTE_ERROR,
  ABSOLUTE_ACTUAL,
  RELATIVE_ERROR,
  SYMMETRIC_ERROR,
  ZERO_WEIGHT,
  ZERO_ROWS,
  REGRESSION_SUMS
};

// A set of keys, one bit for each, from the word `first_word` on. `before` counts the keys before each word.
struct Bitmap {
  static constexpr uint64_t WORD = 64;
  const uint64_t* words;
  const size_t* before;
  uint64_t first_word;
};

struct Loops {
  const char* name;

  // On whole columns.
  // Whether a float column lies in [low, high], with no NaN.
  bool (*within)(Column values, size_t n, double low, double high);
  // Writes 1 for `positive` and 0 for `negative`; false if any label is neither. NaN matches nothing.
  bool (*classify)(Column labels, size_t n, double positive, double negative, uint8_t* classes);

  // On at most BLOCK rows, in arrays that `widen` returned. Weights may be null.
  // Rows of a float column as float64, readable to the end of the last vector: in place, or in `buffer`.
  const double* (*widen)(Column values, size_t start, size_t n, double* buffer);
  void (*keys)(const double* scores, size_t n, int level, uint64_t* keys);
  void (*binary)(const double* scores, const uint8_t* classes, const double* weights, size_t n, bool logits,
                 ExactSum* sums);
  // Writes the terms that `binary` adds up. Both arrays have room for whole vectors.
  void (*binary_losses)(const double* scores, const uint8_t* classes, size_t n, bool logits, double* log_loss,
                        double* brier);
  // Lays n rows of a matrix out by column, from the row `start` on. Column c then starts at columns[c * stride],
  // and has zeros from its last row to the end of its last vector.
  void (*lay_out)(Column matrix, size_t width, size_t start, size_t n, double* columns, size_t stride);
  // For each row: the class with the highest score, and how many classes come before the actual one. Of equal scores
  // the earlier class comes first. Both arrays have room for whole vectors.
  void (*argmax)(const double* columns, size_t stride, size_t classes, const int64_t* actual, size_t n, double* best,
                 double* ranks);
  // Class c's scores start at columns[c * stride]. Logits are replaced by their softmax.
  void (*multiclass)(double* columns, size_t stride, size_t classes, const int64_t* actual, const double* weights,
                     size_t n, bool logits, ExactSum* sums);
  // Writes the terms that `multiclass` adds up. Both arrays have room for whole vectors.
  void (*multiclass_losses)(double* columns, size_t stride, size_t classes, const int64_t* actual, size_t n,
                            bool logits, double* log_loss, double* brier);
  // Also writes each row's absolute error, and returns the largest. Without `sums` it does only that.
  double (*regression)(const double* predictions, const double* actuals, const double* weights, size_t n,
                       ExactSum* sums, double* errors);
  // Makes terms under MIN_VALUE zero. Returns their largest magnitude, or NaN if one is NaN.
  double (*flush)(double* terms, size_t n);
  // Flushes a and b, and adds weight * a * b, in which any of the three may be null. A NaN makes the sum undefined.
  void (*product)(double* a, double* b, const double* weights, size_t n, ExactSum& sum);
  // In place: the natural logarithm of positive normal numbers, and e^x up to MAX_EXPONENT.
  void (*log)(double* values, size_t n);
  void (*exp)(double* values, size_t n);

  // On bitmaps of any size.
  // Writes how many bits are set before each word, and returns how many are in all.
  size_t (*count_bits)(const uint64_t* words, size_t n, size_t* before);
  // For each key, less its lowest `dropped_bits`, how many lower ones the bitmap has.
  void (*rank_keys)(Bitmap bitmap, const uint64_t* keys, size_t n, int dropped_bits, size_t* ranks);
};

const Loops& loops();
// The instruction sets that this build and processor have, fastest first.
std::vector<std::string> instruction_sets();
void use_instruction_set(const std::string& name);

}  // namespace streameval
