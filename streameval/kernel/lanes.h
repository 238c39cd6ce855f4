// A vector of doubles as wide as the instruction set being compiled, and arithmetic on it.
//
// Everything here gives the same bits at any width: it uses only correctly rounded operations,
// and fuses a multiply and an add only where the result is exact either way.
#pragma once

#include <cmath>

#include "bits.h"

#if defined(__GNUC__) && defined(__FMA__)
#include <immintrin.h>
#endif

namespace streameval {
namespace {

#ifdef __GNUC__
constexpr size_t LANES = STREAMEVAL_LANES;
typedef double Real __attribute__((vector_size(8 * LANES)));
typedef uint64_t Bits __attribute__((vector_size(8 * LANES)));

// All ones in the lanes where a comparison holds.
template <class Comparison>
inline Bits where(Comparison holds) {
  return cast<Bits>(holds);
}

template <class Vector>
inline auto lane(Vector x, size_t i) {
  return x[i];
}
#else
constexpr size_t LANES = 1;
using Real = double;
using Bits = uint64_t;

inline Bits where(bool holds) { return holds ? ~Bits{} : Bits{}; }

template <class Vector>
inline auto lane(Vector x, size_t) {
  return x;
}
#endif

inline Real splat(double value) { return Real{} + value; }
inline Real larger(Real a, Real b) { return a > b ? a : b; }
inline Real smaller(Real a, Real b) { return a < b ? a : b; }
inline Real magnitude(Real x) { return cast<Real>(cast<Bits>(x) & ~SIGN); }

inline Real load(const double* from) {
  Real x;
  std::memcpy(&x, from, sizeof x);
  return x;
}

template <class Element, class Vector>
inline void store(Element* to, Vector x) {
  std::memcpy(to, &x, sizeof x);
}

template <class Element, class Vector, class Combine>
inline Element reduce(Vector x, Combine combine) {
  Element result = lane(x, 0);
  for (size_t i = 1; i < LANES; ++i) result = combine(result, lane(x, i));
  return result;
}

inline double largest(Real x) {
  return reduce<double>(x, [](double a, double b) { return a > b ? a : b; });
}

inline uint64_t total(Bits x) {
  return reduce<uint64_t>(x, [](uint64_t a, uint64_t b) { return a + b; });
}

inline bool any(Bits x) {
  return reduce<uint64_t>(x, [](uint64_t a, uint64_t b) { return a | b; }) != 0;
}

// a * b - fl(a * b), exactly, provided that nothing overflows or underflows.
inline Real product_error(Real a, Real b) {
  const Real product = a * b;
#if defined(__GNUC__) && defined(__AVX512F__) && STREAMEVAL_LANES == 8
  return _mm512_fmsub_pd(a, b, product);
#elif defined(__GNUC__) && defined(__FMA__) && STREAMEVAL_LANES == 4
  return _mm256_fmsub_pd(a, b, product);
#else
  // Dekker's product: halves of 26 bits multiply without rounding.
  const auto upper_half = [](Real x) {
    const Real scaled = x * (0x1p27 + 1);
    return scaled - (scaled - x);
  };
  const Real a1 = upper_half(a), a0 = a - a1, b1 = upper_half(b), b0 = b - b1;
  return ((a1 * b1 - product) + a1 * b0 + a0 * b1) + a0 * b0;
#endif
}

constexpr double LN2 = 0x1.62e42fefa39efp-1;

// ln(x) for a positive normal x, to about two units in the last place, comes in two steps: as
// separate loops they overlap from row to row, where one long chain of operations would stall.
// With x = 2^k * m and m in [sqrt(1/2), sqrt(2)), ln(x) = k ln(2) + 2 atanh(s).
struct Logarithm {
  Real k, s;

  static Logarithm of(Real x) {
    constexpr uint64_t ROOT_HALF = 0x3FE6A09E667F3BCD, ONE = 0x3FF0000000000000;
    const Bits shifted = cast<Bits>(x) + (ONE - ROOT_HALF);
    const Real m = cast<Real>((shifted & MANTISSA) + ROOT_HALF);
    return {cast<Real>((shifted >> 52) | cast<uint64_t>(0x1p52)) - (0x1p52 + 1023), (m - 1.0) / (m + 1.0)};
  }

  Real value() const {
    const Real z = s * s, z2 = z * z, z4 = z2 * z2;
    const Real low = (2. / 3 + 2. / 5 * z) + (2. / 7 + 2. / 9 * z) * z2;
    const Real high = (2. / 11 + 2. / 13 * z) + (2. / 15 + 2. / 17 * z) * z2 + 2. / 19 * z4;
    return (k * LN2 + (s + s)) + (s * z) * (low + high * z4);
  }
};

// e^x for x up to 709, to about one unit in the last place; 0 where it would be subnormal.
inline Real exponential(Real x) {
  constexpr double ROUNDER = 0x1.8p52, LN2_UPPER = 0x1.62e42feep-1, LN2_LOWER = 0x1.a39ef35793c76p-33;
  constexpr double LOWEST = -708;
  const Real bounded = larger(x, splat(LOWEST));
  const Real rounded = bounded * (1 / LN2) + ROUNDER, k = rounded - ROUNDER;
  const Real r = (bounded - k * LN2_UPPER) - k * LN2_LOWER, r2 = r * r, r4 = r2 * r2;
  const Real low = (1. / 2 + 1. / 6 * r) + (1. / 24 + 1. / 120 * r) * r2;
  const Real middle = (1. / 720 + 1. / 5040 * r) + (1. / 40320 + 1. / 362880 * r) * r2;
  const Real high = (1. / 3628800 + 1. / 39916800 * r) + (1. / 479001600 + 1. / 6227020800 * r) * r2;
  const Real series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
  const Real power = cast<Real>((cast<Bits>(rounded) + 1023) << 52);
  return x < LOWEST ? Real{} : series * power;
}

}  // namespace
}  // namespace streameval
