// Compiled once for each instruction set. It calls no inline function of the standard library,
// whose one linked copy might come from a set that the processor lacks.
#include "loops.h"

#include "sums/block_sum.h"

namespace streameval {
namespace {

constexpr double EPSILON = 0x1p-52;

const double* widen(Column values, size_t start, size_t n, double* buffer) {
  if (!values.data) return nullptr;
  if (values.type == Type::FLOAT64) {
    const double* from = static_cast<const double*>(values.data) + start;
    if (n % LANES == 0) return from;
    for (size_t i = 0; i < n; ++i) buffer[i] = from[i];
  } else {
    const float* from = static_cast<const float*>(values.data) + start;
    for (size_t i = 0; i < n; ++i) buffer[i] = from[i];
  }
  for (size_t i = n; i < padded(n); ++i) buffer[i] = buffer[0];
  return buffer;
}

bool within(Column values, size_t n, double low, double high) {
  alignas(64) double buffer[BLOCK];
  Bits inside = ~Bits{};
  for (size_t start = 0; start < n; start += BLOCK) {
    const size_t rows = n - start < BLOCK ? n - start : BLOCK;
    const double* block = widen(values, start, rows, buffer);
    for (size_t i = 0; i < rows; i += LANES) {
      inside &= where(load(block + i) >= low) & where(load(block + i) <= high);
    }
  }
  return !any(~inside);
}

template <class Label>
bool classify_as(const void* data, size_t n, double positive, double negative, uint8_t* __restrict classes, double low,
                 double high) {
  const auto fits = [=](double label) {
    return low <= label && label <= high && static_cast<double>(static_cast<Label>(label)) == label;
  };
  if (!fits(positive) && !fits(negative)) return n == 0;
  const Label one = static_cast<Label>(fits(positive) ? positive : negative);
  const Label zero = static_cast<Label>(fits(negative) ? negative : positive);
  const uint8_t class_of_one = fits(positive);
  const Label* labels = static_cast<const Label*>(data);
  uint8_t strays = 0;
  for (size_t i = 0; i < n; ++i) {
    const uint8_t is_one = labels[i] == one, is_zero = labels[i] == zero;
    classes[i] = is_one & class_of_one;
    strays |= (is_one | is_zero) ^ 1;
  }
  return !strays;
}

bool classify(Column labels, size_t n, double positive, double negative, uint8_t* classes) {
  const auto as = [&](auto zero, double low, double high) {
    return classify_as<decltype(zero)>(labels.data, n, positive, negative, classes, low, high);
  };
  switch (labels.type) {
    case Type::UINT8:
      return as(uint8_t{}, 0, 255);
    case Type::INT8:
      return as(int8_t{}, -128, 127);
    case Type::INT32:
      return as(int32_t{}, -0x1p31, 0x1p31 - 1);
    case Type::INT64:
      return as(int64_t{}, -0x1p53, 0x1p53);
    case Type::FLOAT32:
      return as(float{}, -0x1p24, 0x1p24);
    default:
      return as(double{}, -0x1p53, 0x1p53);
  }
}

void keys(const double* scores, size_t n, int level, uint64_t* keys) {
  for (size_t i = 0; i < n; i += LANES) store(keys + i, bucket_key<Bits>(load(scores + i), level));
}

// A first step toward the log loss of rows whose true class was given these probabilities.
inline Logarithm clipped_log(Real probability) {
  return Logarithm::of(smaller(larger(probability, splat(EPSILON)), splat(1 - EPSILON)));
}

class BinaryTerms {
 public:
  BinaryTerms(const double* scores, const uint8_t* classes, size_t n, bool logits)
      : predictions_(logits ? sigmoids_ : scores) {
    alignas(64) double actuals[BLOCK];
    for (size_t i = 0; i < n; ++i) actuals[i] = classes[i];
    for (size_t i = n; i < padded(n); ++i) actuals[i] = 0;
    const auto assign = [&](size_t i, Real positive, Real negative) {
      const Real actual = load(actuals + i);
      right_[i / LANES] = clipped_log(actual > 0.0 ? positive : negative);
      store(wrong_ + i, actual > 0.0 ? negative : positive);
    };
    if (logits) {
      for (size_t i = 0; i < n; i += LANES) {
        const Real z = load(scores + i), odds = exponential(-magnitude(z));
        const Real likely = 1.0 / (1.0 + odds), unlikely = odds * likely;
        store(sigmoids_ + i, z < 0.0 ? unlikely : likely);
        assign(i, load(sigmoids_ + i), z < 0.0 ? likely : unlikely);
      }
    } else {
      for (size_t i = 0; i < n; i += LANES) assign(i, load(scores + i), 1.0 - load(scores + i));
    }
  }

  Real log_loss(size_t i) const { return -right_[i / LANES].value(); }
  Real brier(size_t i) const { return load(wrong_ + i) * load(wrong_ + i); }
  Real prediction(size_t i) const { return load(predictions_ + i); }

 private:
  // From the probabilities given to the true class and to the other one.
  Logarithm right_[BLOCK / LANES];
  alignas(64) double wrong_[BLOCK], sigmoids_[BLOCK];
  const double* predictions_;
};

void binary(const double* scores, const uint8_t* classes, const double* weights, size_t n, bool logits,
            ExactSum* sums) {
  const BinaryTerms terms(scores, classes, n, logits);
  const WeightedRows rows(n, weights);
  rows.add_weight(sums[BINARY_WEIGHT]);
  rows.add_rounded(sums[BINARY_LOG_LOSS], [&](size_t i) { return terms.log_loss(i); });
  rows.add_rounded(sums[BINARY_BRIER], [&](size_t i) { return terms.brier(i); }, 1);
  rows.add_rounded(sums[BINARY_PREDICTION], [&](size_t i) { return terms.prediction(i); }, 1);
}

void binary_losses(const double* scores, const uint8_t* classes, size_t n, bool logits, double* log_loss,
                   double* brier) {
  const BinaryTerms terms(scores, classes, n, logits);
  for (size_t i = 0; i < n; i += LANES) {
    store(log_loss + i, terms.log_loss(i));
    store(brier + i, terms.brier(i));
  }
}

// A vector's rows are read side by side, so that each column gets a whole vector at a time.
template <class Value>
void lay_out_as(const Value* rows, size_t width, size_t n, double* columns, size_t stride) {
  const size_t whole = n / LANES * LANES;
  for (size_t first = 0; first < whole; first += LANES) {
    for (size_t c = 0; c < width; ++c) {
      for (size_t i = first; i < first + LANES; ++i) columns[c * stride + i] = rows[i * width + c];
    }
  }
  for (size_t c = 0; whole < n && c < width; ++c) {
    for (size_t i = whole; i < whole + LANES; ++i) columns[c * stride + i] = i < n ? rows[i * width + c] : 0;
  }
}

void lay_out(Column matrix, size_t width, size_t start, size_t n, double* columns, size_t stride) {
  if (matrix.type == Type::FLOAT32) {
    lay_out_as(static_cast<const float*>(matrix.data) + start * width, width, n, columns, stride);
  } else {
    lay_out_as(static_cast<const double*>(matrix.data) + start * width, width, n, columns, stride);
  }
}

// Each row's actual class as a number, and that class's score.
struct Truth {
  Truth(const double* columns, size_t stride, const int64_t* actual, size_t n) {
    for (size_t i = 0; i < padded(n); ++i) {
      const size_t c = i < n ? static_cast<size_t>(actual[i]) : 0;
      classes[i] = static_cast<double>(c);
      scores[i] = columns[c * stride + i];
    }
  }

  alignas(64) double classes[BLOCK], scores[BLOCK];
};

void argmax(const double* columns, size_t stride, size_t classes, const int64_t* actual, size_t n, double* best,
            double* ranks) {
  const Truth truth(columns, stride, actual, n);
  for (size_t i = 0; i < n; i += LANES) {
    const Real own_class = load(truth.classes + i), own_score = load(truth.scores + i);
    Real peak = load(columns + i), leader{}, ahead{}, place{};
    for (size_t c = 0; c < classes; ++c, place += 1.0) {
      const Real score = load(columns + c * stride + i);
      leader = score > peak ? place : leader;
      peak = larger(score, peak);
      const Real if_equal = place < own_class ? splat(1) : Real{};
      ahead += score > own_score ? splat(1) : score == own_score ? if_equal : Real{};
    }
    store(best + i, leader);
    store(ranks + i, ahead);
  }
}

// One vector of rows. Each lane is a row, so every sum runs over the classes in the same order.
void softmax(double* x, size_t end, size_t stride) {
  Real peak = load(x), total{};
  for (size_t at = 0; at < end; at += stride) peak = larger(peak, load(x + at));
  for (size_t at = 0; at < end; at += stride) {
    store(x + at, exponential(load(x + at) - peak));
    total += load(x + at);
  }
  for (size_t at = 0; at < end; at += stride) store(x + at, load(x + at) / total);
}

void multiclass_losses(double* columns, size_t stride, size_t classes, const int64_t* actual, size_t n, bool logits,
                       double* log_loss, double* brier) {
  for (size_t i = 0; logits && i < n; i += LANES) softmax(columns + i, classes * stride, stride);
  const Truth truth(columns, stride, actual, n);
  for (size_t i = 0; i < n; i += LANES) {
    store(log_loss + i, -clipped_log(load(truth.scores + i)).value());
    store(brier + i, Real{});
  }
  for (size_t c = 0; c < classes; ++c) {
    for (size_t i = 0; i < n; i += LANES) {
      const Real p = load(columns + c * stride + i);
      const Real miss = load(truth.classes + i) == static_cast<double>(c) ? 1.0 - p : p;
      store(brier + i, load(brier + i) + miss * miss);
    }
  }
}

void multiclass(double* columns, size_t stride, size_t classes, const int64_t* actual, const double* weights, size_t n,
                bool logits, ExactSum* sums) {
  alignas(64) double log_loss[BLOCK], brier[BLOCK];
  multiclass_losses(columns, stride, classes, actual, n, logits, log_loss, brier);
  const WeightedRows rows(n, weights);
  rows.add_weight(sums[MULTICLASS_WEIGHT]);
  rows.add_rounded(sums[MULTICLASS_LOG_LOSS], [&](size_t i) { return load(log_loss + i); });
  rows.add_rounded(sums[MULTICLASS_BRIER], [&](size_t i) { return load(brier + i); });
}

inline Real flushed(Real x) { return magnitude(x) < MIN_VALUE ? Real{} : x; }

double regression(const double* predictions, const double* actuals, const double* weights, size_t n, ExactSum* sums,
                  double* errors) {
  alignas(64) double p[BLOCK], y[BLOCK];
  Real peak{}, p_peak{}, y_peak{};
  Bits zeros{};
  for (size_t i = 0; i < n; i += LANES) {
    const Real prediction = flushed(load(predictions + i)), actual = flushed(load(actuals + i));
    const Real error = magnitude(prediction - actual);
    store(p + i, prediction);
    store(y + i, actual);
    store(errors + i, error);
    peak = larger(peak, error);
    p_peak = larger(p_peak, magnitude(prediction));
    y_peak = larger(y_peak, magnitude(actual));
    zeros |= where(actual == 0.0);
  }
  if (!sums) return largest(peak);
  const auto size = [&](const double* x, size_t i) { return magnitude(load(x + i)); };
  const auto share = [&](size_t i, Real whole) { return whole == 0.0 ? Real{} : load(errors + i) / whole; };
  const auto is_zero = [&](size_t i) { return load(y + i) == 0.0 ? splat(1) : Real{}; };

  const WeightedRows rows(n, weights);
  const double p_max = largest(p_peak), y_max = largest(y_peak);
  rows.add_weight(sums[WEIGHT]);
  rows.add_exact(sums[ACTUAL], [&](size_t i) { return load(y + i); }, y_max);
  rows.add_exact(sums[PREDICTION], [&](size_t i) { return load(p + i); }, p_max);
  rows.add_product(sums[ACTUAL_SQUARED], y, y, y_max * y_max);
  rows.add_product(sums[PREDICTION_SQUARED], p, p, p_max * p_max);
  rows.add_product(sums[PRODUCT], p, y, p_max * y_max);
  rows.add_rounded(sums[ABSOLUTE_ERROR], [&](size_t i) { return load(errors + i); }, largest(peak));
  rows.add_rounded(sums[ABSOLUTE_ACTUAL], [&](size_t i) { return size(y, i); }, y_max);
  rows.add_rounded(sums[RELATIVE_ERROR], [&](size_t i) { return share(i, size(y, i)); });
  rows.add_rounded(sums[SYMMETRIC_ERROR], [&](size_t i) { return share(i, size(y, i) + size(p, i)); }, 1);
  if (any(zeros)) {
    rows.add_rounded(sums[ZERO_WEIGHT], is_zero);
    add_terms(sums[ZERO_ROWS], n, is_zero);
  }
  return largest(peak);
}

double flush(double* terms, size_t n) {
  Real peak{};
  Bits unequal{};
  for (size_t i = 0; i < n; i += LANES) {
    const Real term = flushed(load(terms + i));
    store(terms + i, term);
    peak = larger(peak, magnitude(term));
    unequal |= where(term != term);
  }
  return any(unequal) ? NAN : largest(peak);
}

void product(double* a, double* b, const double* weights, size_t n, ExactSum& sum) {
  const WeightedRows rows(n, weights);
  const double bound = (a ? flush(a, n) : 1) * (b ? flush(b, n) : 1);
  if (bound != bound) {
    sum.undefined = true;
  } else if (b) {
    rows.add_product(sum, a, b, bound);
  } else if (a) {
    rows.add_exact(sum, [=](size_t i) { return load(a + i); }, bound);
  } else {
    rows.add_weight(sum);
  }
}

void logarithms(double* values, size_t n) {
  for (size_t i = 0; i < n; i += LANES) store(values + i, Logarithm::of(load(values + i)).value());
}

void exponentials(double* values, size_t n) {
  for (size_t i = 0; i < n; i += LANES) store(values + i, exponential(load(values + i)));
}

// GCC makes this one instruction where there is one. Its own function would elsewhere be a call.
inline size_t count_ones(uint64_t x) {
  x -= x >> 1 & 0x5555555555555555;
  x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  return ((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56;
}

size_t count_bits(const uint64_t* words, size_t n, size_t* before) {
  size_t count = 0;
  for (size_t i = 0; i < n; ++i) {
    before[i] = count;
    count += count_ones(words[i]);
  }
  return count;
}

void rank_keys(Bitmap bitmap, const uint64_t* keys, size_t n, int dropped_bits, size_t* ranks) {
  for (size_t i = 0; i < n; ++i) {
    const uint64_t key = keys[i] >> dropped_bits, word = key / Bitmap::WORD - bitmap.first_word;
    ranks[i] = bitmap.before[word] + count_ones(bitmap.words[word] & ((uint64_t{1} << key % Bitmap::WORD) - 1));
  }
}

}  // namespace

#define STREAMEVAL_QUOTE(name) #name
#define STREAMEVAL_NAME(name) STREAMEVAL_QUOTE(name)
extern const Loops STREAMEVAL_SET;
const Loops STREAMEVAL_SET{STREAMEVAL_NAME(STREAMEVAL_SET),
                           within,
                           classify,
                           widen,
                           keys,
                           binary,
                           binary_losses,
                           lay_out,
                           argmax,
                           multiclass,
                           multiclass_losses,
                           regression,
                           flush,
                           product,
                           logarithms,
                           exponentials,
                           count_bits,
                           rank_keys};

}  // namespace streameval
