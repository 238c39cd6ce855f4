// Rounds a quotient of exact numbers, or its square root, to the nearest float64.
//
// An estimate in pairs of float64 is good to about 90 bits, which nearly always settles the rounding. Where the
// value lies too near the midpoint of two floats, exact multiplication decides on which side it is.
#include <cmath>
#include <limits>

#include "bits.h"
#include "sums/exacts.h"

namespace streameval {
namespace {

// The number (high + low) * 2^exponent, in which `low` is at most half of the last place of `high`.
struct Estimate {
  double high;
  double low;
  int exponent;
};

// `small` must be no larger than `large`.
Estimate summed(double large, double small, int exponent) {
  const double high = large + small;
  return {high, small - (high - large), exponent};
}

// The magnitude, from its first four digits: at least 97 bits.
Estimate estimate_of(Exact number) {
  const auto digit = [&](int from_top) {
    return from_top < number.size ? static_cast<double>(number.digits[number.size - 1 - from_top]) : 0.0;
  };
  const Estimate upper = summed(digit(0), digit(1) * 0x1p-32, 0);
  const double rest = digit(2) * 0x1p-64 + digit(3) * 0x1p-96;
  return summed(upper.high, upper.low + rest, 32 * (number.place + number.size - 1));
}

Estimate divided(Estimate a, Estimate b) {
  const double first = a.high / b.high;
  const double remainder = (std::fma(-first, b.high, a.high) + a.low) - first * b.low;
  return summed(first, remainder / b.high, a.exponent - b.exponent);
}

// The exponent is a multiple of 32, so it halves exactly.
Estimate square_root(Estimate a) {
  const double first = std::sqrt(a.high);
  return summed(first, (std::fma(-first, first, a.high) + a.low) / (2 * first), a.exponent / 2);
}

double scaled(double value, int exponent) {
  const bool is_float = -1022 <= exponent && exponent <= 1023;
  return is_float ? value * cast<double>(static_cast<uint64_t>(exponent + 1023) << 52) : std::ldexp(value, exponent);
}

// The sign of numerator - m^power * denominator, for the midpoint m of two floats. Signs are left out.
int side_of_midpoint(Exact numerator, Exact denominator, int power, double below, double above) {
  numerator.negative = denominator.negative = false;
  thread_local Exacts inputs, first, second;
  inputs.clear();
  for (const double value : {below, above, 0.5}) inputs.append(value);
  const auto step = [&](void (Exacts::*operation)(Exact, Exact), Exact a, Exact b) {
    second.clear();
    (second.*operation)(a, b);
    std::swap(first, second);
  };
  step(&Exacts::append_sum, inputs[0], inputs[1]);
  step(&Exacts::append_product, first[0], inputs[2]);
  if (power == 2) step(&Exacts::append_product, first[0], first[0]);
  step(&Exacts::append_product, first[0], denominator);
  step(&Exacts::append_difference, numerator, first[0]);
  return first[0].sign();
}

// The float nearest to the `power`-th root of the quotient's magnitude. A tie goes to the even one.
double rounded(Estimate estimate, Exact numerator, Exact denominator, int power) {
  constexpr double MARGIN = 1 + 0x1p-30, LARGEST = std::numeric_limits<double>::max();
  const double value = scaled(estimate.high, estimate.exponent);
  const bool is_normal = value > std::numeric_limits<double>::min();
  if (value >= LARGEST || (is_normal && estimate.high + estimate.low * MARGIN == estimate.high)) return value;

  const uint64_t bits = cast<uint64_t>(value);
  const bool is_odd = bits & 1;
  if (!is_normal || estimate.low > 0) {
    const int side = side_of_midpoint(numerator, denominator, power, value, cast<double>(bits + 1));
    if (side > 0 || (side == 0 && is_odd)) return cast<double>(bits + 1);
  }
  if (value > 0 && (!is_normal || estimate.low < 0)) {
    const int side = side_of_midpoint(numerator, denominator, power, cast<double>(bits - 1), value);
    if (side < 0 || (side == 0 && is_odd)) return cast<double>(bits - 1);
  }
  return value;
}

constexpr double UNDEFINED = std::numeric_limits<double>::quiet_NaN();

}  // namespace

double quotient(Exact numerator, Exact denominator) {
  if (numerator.undefined || denominator.size == 0) return UNDEFINED;
  if (numerator.size == 0) return 0;
  const double size = rounded(divided(estimate_of(numerator), estimate_of(denominator)), numerator, denominator, 1);
  return numerator.negative == denominator.negative ? size : -size;
}

double root_of_quotient(Exact numerator, Exact denominator) {
  if (numerator.undefined || denominator.size == 0) return UNDEFINED;
  if (numerator.size == 0) return 0;
  if (numerator.negative != denominator.negative) return UNDEFINED;
  return rounded(square_root(divided(estimate_of(numerator), estimate_of(denominator))), numerator, denominator, 2);
}

}  // namespace streameval
