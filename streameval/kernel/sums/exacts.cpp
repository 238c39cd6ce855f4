#include "sums/exacts.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bits.h"

namespace streameval {
namespace {

// Two more digits hold the last carry.
constexpr int ROOM = Exacts::MAX_DIGITS + 2;

void require_length(int digits) {
  if (digits > Exacts::MAX_DIGITS) throw std::overflow_error("an exact number has grown too long");
}

// Writes `size` + 2 digits of sign * number, in two's complement. Returns whether that is negative.
bool carry_into(uint32_t* carried, const int64_t* digits, int size, int64_t sign) {
  int64_t carry = 0;
  for (int i = 0; i < size; ++i) {
    carry += sign * digits[i];
    carried[i] = static_cast<uint32_t>(carry);
    carry = high_digits(carry);
  }
  carried[size] = static_cast<uint32_t>(carry);
  carried[size + 1] = static_cast<uint32_t>(high_digits(carry));
  return carry < 0;
}

}  // namespace

void Exacts::reserve(size_t numbers, size_t digits) {
  entries_.reserve(numbers);
  digits_.reserve(digits);
}

void Exacts::clear() {
  entries_.clear();
  digits_.clear();
}

void Exacts::append(Exact number) {
  while (number.size > 0 && number.digits[number.size - 1] == 0) --number.size;
  for (; number.size > 0 && number.digits[0] == 0; --number.size) {
    ++number.digits;
    ++number.place;
  }
  if (digits_.size() > UINT32_MAX || std::abs(number.place) > INT16_MAX / 2) {
    throw std::overflow_error("a column of exact numbers has grown too large");
  }
  const auto start = static_cast<uint32_t>(digits_.size());
  for (int i = 0; i < number.size; ++i) digits_.push_back(number.digits[i]);
  const auto place = static_cast<int16_t>(number.size ? number.place : 0);
  entries_.push_back(
      {start, static_cast<int16_t>(number.size), place, number.negative && number.size, number.undefined});
}

void Exacts::append(double value) {
  if (!std::isfinite(value)) return append_undefined();
  // The value is mantissa * 2^exponent. The offset keeps the division below from meeting a negative number.
  constexpr int OFFSET = 34;
  const uint64_t bits = cast<uint64_t>(value);
  const int biased = static_cast<int>(bits >> 52 & 0x7FF);
  const uint64_t mantissa = (bits & MANTISSA) | (biased ? uint64_t{1} << 52 : 0);
  const int exponent = std::max(biased, 1) - 1075 + 32 * OFFSET, shift = exponent % 32;
  const uint64_t upper = mantissa >> (32 - shift);
  const uint32_t digits[] = {static_cast<uint32_t>(mantissa << shift), static_cast<uint32_t>(upper),
                             static_cast<uint32_t>(upper >> 32)};
  append(Exact{digits, 3, exponent / 32 - OFFSET, value < 0, false});
}

void Exacts::append_undefined() { append(Exact{nullptr, 0, 0, false, true}); }

void Exacts::append_uncarried(const int64_t* digits, int size, int place) {
  uint32_t carried[ROOM];
  const bool negative = carry_into(carried, digits, size, 1);
  if (negative) carry_into(carried, digits, size, -1);
  append(Exact{carried, size + 2, place, negative, false});
}

void Exacts::append_sum(Exact a, Exact b) {
  if (a.undefined || b.undefined) return append_undefined();
  if (a.size == 0 || b.size == 0) return append(a.size ? a : b);
  const int place = std::min(a.place, b.place), size = std::max(a.place + a.size, b.place + b.size) - place;
  require_length(size);
  int64_t digits[ROOM];
  std::fill_n(digits, size, 0);
  for (int i = 0; i < a.size; ++i) digits[a.place - place + i] = a.signed_digit(i);
  for (int i = 0; i < b.size; ++i) digits[b.place - place + i] += b.signed_digit(i);
  append_uncarried(digits, size, place);
}

void Exacts::append_difference(Exact a, Exact b) {
  b.negative = !b.negative;
  append_sum(a, b);
}

void Exacts::append_product(Exact a, Exact b) {
  if (a.undefined || b.undefined) return append_undefined();
  require_length(a.size + b.size);
  uint32_t digits[ROOM];
  std::fill_n(digits, b.size, 0);
  for (int i = 0; i < a.size; ++i) {
    uint64_t carry = 0;
    for (int j = 0; j < b.size; ++j) {
      carry += uint64_t{a.digits[i]} * b.digits[j] + digits[i + j];
      digits[i + j] = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    digits[i + b.size] = static_cast<uint32_t>(carry);
  }
  append(Exact{digits, a.size + b.size, a.place + b.place, a.negative != b.negative, false});
}

}  // namespace streameval
