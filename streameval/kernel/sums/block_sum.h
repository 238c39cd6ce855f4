// Adds a block of terms to an exact sum, a vector at a time.
#pragma once

#include "lanes.h"
#include "loops.h"
#include "sums/exact_sum.h"

namespace streameval {
namespace {

// Splits numbers no larger than 2^exponent into a whole count of 2^(exponent - 51) and an exact
// remainder. Adding 1.5 * 2^(exponent + 1) rounds to that unit, and leaves the count in the low bits.
class Peel {
 public:
  // At this exponent the unit is the smallest subnormal, so nothing remains.
  static constexpr int LAST = -1023;
  static constexpr int STEP = 52;

  explicit Peel(int exponent)
      : exponent_(exponent < LAST ? LAST : exponent),
        shifter_(static_cast<uint64_t>(exponent_ + 1024) << 52 | uint64_t{1} << 51) {}

  Real operator()(Real x) {
    const Real shifted = x + cast<double>(shifter_);
    counts_ += cast<Bits>(shifted);
    return x - (shifted - cast<double>(shifter_));
  }

  int64_t count(size_t terms) const { return static_cast<int64_t>(total(counts_) - terms * shifter_); }
  int unit_exponent() const { return exponent_ - 51; }

 private:
  int exponent_;
  uint64_t shifter_;
  Bits counts_{};
};

inline size_t padded(size_t n) { return (n + LANES - 1) / LANES * LANES; }

// Peels two layers, 103 bits, off the terms, and leaves what remains in `rests`. Returns whether anything does.
template <class Term>
inline bool peel_twice(ExactSum& sum, size_t end, int exponent, double* rests, Term term) {
  Peel upper(exponent), lower(exponent - Peel::STEP);
  Bits remains{};
  for (size_t i = 0; i < end; i += LANES) {
    const Real rest = lower(upper(term(i)));
    store(rests + i, rest);
    remains |= cast<Bits>(rest);
  }
  // Reduced before the calls: a vector that lives across one is kept in memory, all through the loop.
  const int64_t upper_count = upper.count(end), lower_count = lower.count(end);
  const bool is_left = any(remains & ~SIGN);
  sum.add(upper_count, upper.unit_exponent());
  sum.add(lower_count, lower.unit_exponent());
  return is_left;
}

// term(i) is the vector of terms for the rows from i on. Lanes past row n are ignored.
// A `bound` on the terms' magnitude that is known beforehand saves a pass to find one.
template <class Term>
inline void add_terms(ExactSum& sum, size_t n, Term term, double bound = 0) {
  alignas(64) double terms[BLOCK];
  const auto stored = [&](size_t i) { return load(terms + i); };
  const auto exponent_of = [](double x) { return static_cast<int>(cast<uint64_t>(x) >> 52) - 1022; };
  const size_t end = padded(n);
  int exponent = exponent_of(bound);
  if (bound > 0 && n == end) {
    if (!peel_twice(sum, end, exponent, terms, term)) return;
    exponent -= 2 * Peel::STEP;
  } else {
    Real peak{};
    for (size_t i = 0; i < end; i += LANES) {
      store(terms + i, term(i));
      peak = larger(peak, magnitude(stored(i)));
    }
    for (size_t i = n; i < end; ++i) terms[i] = 0;
    if (largest(peak) == 0) return;
    exponent = exponent_of(largest(peak));
  }
  while (peel_twice(sum, end, exponent, terms, stored) && exponent > Peel::LAST) exponent -= 2 * Peel::STEP;
}

// A block of rows, with or without weights. A weight of 1 gives the same bits as no weight.
class WeightedRows {
 public:
  WeightedRows(size_t n, const double* weights) : n_(n), weights_(weights) {}

  void add_weight(ExactSum& sum) const {
    if (!weights_) return sum.add(static_cast<int64_t>(n_), 0);
    add_terms(sum, n_, [&](size_t i) { return load(weights_ + i); });
  }

  // For terms that never cancel: the product with the weight is rounded.
  template <class Term>
  void add_rounded(ExactSum& sum, Term term, double bound = 0) const {
    if (!weights_) return add_terms(sum, n_, term, bound);
    add_terms(sum, n_, [&](size_t i) { return load(weights_ + i) * term(i); });
  }

  template <class Term>
  void add_exact(ExactSum& sum, Term term, double bound) const {
    add_rounded(sum, term, bound);
    if (weights_) add_terms(sum, n_, [&](size_t i) { return product_error(load(weights_ + i), term(i)); });
  }

  void add_product(ExactSum& sum, const double* a, const double* b, double bound) const {
    add_exact(sum, [=](size_t i) { return load(a + i) * load(b + i); }, bound);
    add_exact(sum, [=](size_t i) { return product_error(load(a + i), load(b + i)); }, bound * 0x1p-53);
  }

 private:
  size_t n_;
  const double* weights_;
};

}  // namespace
}  // namespace streameval
