// Adds a block of terms to an exact sum, a vector at a time.
#pragma once

#include "exact_sum.h"
#include "lanes.h"
#include "loops.h"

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

  void finish(ExactSum& sum, size_t terms) const {
    sum.add(static_cast<int64_t>(total(counts_) - terms * shifter_), exponent_ - 51);
  }

 private:
  int exponent_;
  uint64_t shifter_;
  Bits counts_{};
};

inline size_t padded(size_t n) { return (n + LANES - 1) / LANES * LANES; }

// term(i) is the vector of terms for the rows from i on. Lanes past row n are ignored.
template <class Term>
inline void add_terms(ExactSum& sum, size_t n, Term term) {
  alignas(64) double terms[BLOCK];
  const size_t end = padded(n);
  Real peak{};
  for (size_t i = 0; i < end; i += LANES) {
    const Real x = term(i);
    store(terms + i, x);
    peak = larger(peak, magnitude(x));
  }
  for (size_t i = n; i < end; ++i) terms[i] = 0;
  const double bound = largest(peak);
  if (bound == 0) return;

  // Two peels hold 103 bits, which is usually all there is.
  for (int exponent = static_cast<int>(cast<uint64_t>(bound) >> 52) - 1022;; exponent -= 2 * Peel::STEP) {
    Peel upper(exponent), lower(exponent - Peel::STEP);
    Bits remains{};
    for (size_t i = 0; i < end; i += LANES) {
      const Real rest = lower(upper(load(terms + i)));
      store(terms + i, rest);
      remains |= cast<Bits>(rest);
    }
    upper.finish(sum, end);
    lower.finish(sum, end);
    if (!any(remains & ~SIGN) || exponent < Peel::LAST) return;
  }
}

// A block of rows, with or without weights. A weight of 1 gives the same bits as no weight.
class Rows {
 public:
  Rows(size_t n, const double* weights) : n_(n), weights_(weights) {}

  void add_weight(ExactSum& sum) const {
    if (!weights_) return sum.add(static_cast<int64_t>(n_), 0);
    add_terms(sum, n_, [&](size_t i) { return load(weights_ + i); });
  }

  // For terms that never cancel: the product with the weight is rounded.
  template <class Term>
  void add_rounded(ExactSum& sum, Term term) const {
    if (!weights_) return add_terms(sum, n_, term);
    add_terms(sum, n_, [&](size_t i) { return load(weights_ + i) * term(i); });
  }

  template <class Term>
  void add_exact(ExactSum& sum, Term term) const {
    add_rounded(sum, term);
    if (weights_) add_terms(sum, n_, [&](size_t i) { return product_error(load(weights_ + i), term(i)); });
  }

  void add_product(ExactSum& sum, const double* a, const double* b) const {
    add_exact(sum, [=](size_t i) { return load(a + i) * load(b + i); });
    add_exact(sum, [=](size_t i) { return product_error(load(a + i), load(b + i)); });
  }

 private:
  size_t n_;
  const double* weights_;
};

}  // namespace
}  // namespace streameval
