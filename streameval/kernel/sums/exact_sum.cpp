#include "sums/exact_sum.h"

#include <algorithm>

#include "sums/exacts.h"

namespace streameval {
namespace {

// An addition moves a digit by less than 2^33, so this many stay far inside 63 bits.
constexpr int MAX_UNCARRIED = 1 << 20;
constexpr int LOWEST_PLACE = -ExactSum::SCALE / 32;

}  // namespace

void ExactSum::add(int64_t value, int exponent) {
  if (value == 0) return;
  const int position = (exponent + SCALE) / 32;
  const int64_t factor = int64_t{1} << ((exponent + SCALE) % 32);
  const int64_t low = low_digit(value) * factor, high = high_digits(value) * factor;
  digits_[position] += low_digit(low);
  digits_[position + 1] += high_digits(low) + low_digit(high);
  digits_[position + 2] += high_digits(high);
  touch(position, position + 3);
}

void ExactSum::add(const Exact& other) {
  undefined |= other.undefined;
  if (other.size == 0) return;
  const int first = other.place - LOWEST_PLACE;
  for (int i = 0; i < other.size; ++i) digits_[first + i] += other.signed_digit(i);
  touch(first, first + other.size);
}

void ExactSum::add(const ExactSum& other) {
  undefined |= other.undefined;
  for (int i = other.first_; i < other.end_; ++i) digits_[i] += other.digits_[i];
  touch(other.first_, other.end_);
  carry();
}

void ExactSum::clear() {
  if (first_ < end_) std::fill(digits_ + first_, digits_ + end_, 0);
  first_ = DIGITS;
  end_ = 0;
  uncarried_ = 0;
  undefined = false;
}

void ExactSum::append_to(Exacts& column) const {
  if (undefined) return column.append_undefined();
  column.append_uncarried(digits_ + std::min(first_, end_), std::max(end_ - first_, 0), first_ + LOWEST_PLACE);
}

void ExactSum::touch(int first, int end) {
  first_ = std::min(first_, first);
  end_ = std::max(end_, end);
  if (++uncarried_ > MAX_UNCARRIED) carry();
}

// Leaves every digit in [0, 2^32) but the last, which is in [-2^31, 2^31) and carries the sign.
void ExactSum::carry() {
  uncarried_ = 0;
  for (int i = first_; i < end_; ++i) {
    if (i + 1 == end_) {
      if (-DIGIT_BASE / 2 <= digits_[i] && digits_[i] < DIGIT_BASE / 2) return;
      ++end_;
    }
    digits_[i + 1] += high_digits(digits_[i]);
    digits_[i] = low_digit(digits_[i]);
  }
}

}  // namespace streameval
