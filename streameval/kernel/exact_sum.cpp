#include "exact_sum.h"

namespace streameval {
namespace {

constexpr int64_t BASE = int64_t{1} << 32;
// An addition moves a digit by less than 2^33, so this many stay far inside 63 bits.
constexpr int MAX_UNCARRIED = 1 << 20;

int64_t low_digit(int64_t value) { return value & (BASE - 1); }
int64_t high_digits(int64_t value) { return (value - low_digit(value)) / BASE; }

}  // namespace

void ExactSum::add(int64_t value, int exponent) {
  if (value == 0) return;
  const int position = (exponent + SCALE) / 32;
  const int64_t factor = int64_t{1} << ((exponent + SCALE) % 32);
  cover(position, position + 2);
  const int64_t low = low_digit(value) * factor, high = high_digits(value) * factor;
  int64_t* digit = &digits_[position - first_];
  digit[0] += low_digit(low);
  digit[1] += high_digits(low) + low_digit(high);
  digit[2] += high_digits(high);
  if (++uncarried_ > MAX_UNCARRIED) carry();
}

void ExactSum::merge(const ExactSum& other) {
  if (other.digits_.empty()) return;
  cover(other.first_, other.first_ + static_cast<int>(other.digits_.size()) - 1);
  for (size_t i = 0; i < other.digits_.size(); ++i) digits_[other.first_ - first_ + i] += other.digits_[i];
  carry();
}

void ExactSum::cover(int first, int last) {
  if (digits_.empty()) first_ = first;
  if (first < first_) {
    digits_.insert(digits_.begin(), first_ - first, 0);
    first_ = first;
  }
  if (last - first_ >= static_cast<int>(digits_.size())) digits_.resize(last - first_ + 1);
}

// Leaves every digit in [0, 2^32) but the last, which is in [-2^31, 2^31) and carries the sign.
void ExactSum::carry() {
  uncarried_ = 0;
  for (size_t i = 0; i < digits_.size(); ++i) {
    if (i + 1 == digits_.size()) {
      if (-BASE / 2 <= digits_[i] && digits_[i] < BASE / 2) return;
      digits_.push_back(0);
    }
    digits_[i + 1] += high_digits(digits_[i]);
    digits_[i] = low_digit(digits_[i]);
  }
}

std::string ExactSum::to_bytes() const {
  ExactSum carried = *this;
  carried.carry();
  std::string bytes(4 * (first_ + carried.digits_.size()), '\0');
  size_t at = 4 * static_cast<size_t>(first_);
  for (const int64_t digit : carried.digits_) {
    for (int shift = 0; shift < 32; shift += 8) bytes[at++] = static_cast<char>(low_digit(digit) >> shift);
  }
  return bytes;
}

ExactSum ExactSum::from_bytes(const std::string& bytes) {
  ExactSum sum;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int64_t byte = static_cast<unsigned char>(bytes[i]);
    sum.add(i + 1 == bytes.size() && byte > 127 ? byte - 256 : byte, 8 * static_cast<int>(i) - SCALE);
  }
  return sum;
}

}  // namespace streameval
