// A column of numbers of any length, which add and multiply without rounding. Only a quotient or root is rounded,
// once, so a formula such as R² loses nothing to cancellation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace streameval {

constexpr int64_t DIGIT_BASE = int64_t{1} << 32;
inline int64_t low_digit(int64_t value) { return value & (DIGIT_BASE - 1); }
inline int64_t high_digits(int64_t value) { return (value - low_digit(value)) / DIGIT_BASE; }

// One number of a column. Digit i counts units of 2^(32 * (place + i)), and neither end digit is zero.
struct Exact {
  const uint32_t* digits;
  int size;
  int place;
  bool negative;
  // As NaN does, this spreads through arithmetic. An undefined number has no digits.
  bool undefined;

  int64_t signed_digit(int i) const { return negative ? -int64_t{digits[i]} : int64_t{digits[i]}; }
  int sign() const { return size == 0 ? 0 : negative ? -1 : 1; }
};

// Appending invalidates the column's own `Exact` views, so an operand must belong to another column.
class Exacts {
 public:
  size_t size() const { return entries_.size(); }
  size_t bytes() const { return entries_.capacity() * sizeof(Entry) + digits_.capacity() * sizeof(uint32_t); }
  Exact operator[](size_t i) const {
    const Entry& entry = entries_[i];
    return {digits_.data() + entry.start, entry.size, entry.place, entry.negative, entry.undefined};
  }

  void reserve(size_t numbers, size_t digits);
  void clear();
  // The digits may have zeros at either end.
  void append(Exact number);
  void append(double value);
  void append_undefined();
  // The digits may be negative, or too large by up to 2^30 times.
  void append_uncarried(const int64_t* digits, int size, int place);
  void append_sum(Exact a, Exact b);
  void append_difference(Exact a, Exact b);
  void append_product(Exact a, Exact b);

  // No formula comes near this length, which lets arithmetic work on the stack.
  static constexpr int MAX_DIGITS = 1024;

 private:
  struct Entry {
    uint32_t start;
    int16_t size;
    int16_t place;
    bool negative;
    bool undefined;
  };

  std::vector<Entry> entries_;
  std::vector<uint32_t> digits_;
};

// Both are rounded to the nearest float64, and are NaN if the denominator is zero.
double quotient(Exact numerator, Exact denominator);
double root_of_quotient(Exact numerator, Exact denominator);

}  // namespace streameval
