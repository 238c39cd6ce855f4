// A running sum of float64 values with no rounding: a fixed-point number wide enough for any sum that rows can give.
// It never allocates, so adding to it cannot fail. `Exacts` holds finished sums in far less room.
#pragma once

#include <cstdint>

namespace streameval {

struct Exact;
class Exacts;

class ExactSum {
 public:
  // Every sum is a whole multiple of 2^-SCALE, as every float64 is.
  static constexpr int SCALE = 1088;
  // The largest term is under 2^502, and there are at most 2^63 of them.
  static constexpr int MAX_STORED_DIGITS = (SCALE + 502 + 63) / 32 + 1;

  // Adds value * 2^exponent, for an exponent of at least -SCALE.
  void add(int64_t value, int exponent);
  void add(const Exact& other);
  void add(const ExactSum& other);
  void clear();
  void append_to(Exacts& column) const;

  // Some row had no value for this sum, so its digits mean nothing.
  bool undefined = false;

 private:
  // A stored sum may double with each of 63 merges, and an addition touches three digits.
  static constexpr int DIGITS = MAX_STORED_DIGITS + 5;

  void touch(int first, int end);
  void carry();

  // Digit i counts units of 2^(32 * i - SCALE). The spare upper bits let carries wait.
  int64_t digits_[DIGITS] = {};
  // Every digit outside [first_, end_) is zero.
  int first_ = DIGITS;
  int end_ = 0;
  int uncarried_ = 0;
};

}  // namespace streameval
