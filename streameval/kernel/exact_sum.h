// A sum of float64 values with no rounding: a fixed-point number that holds only the digits in use.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace streameval {

class ExactSum {
 public:
  // Every sum is a whole multiple of 2^-SCALE, as every float64 is.
  static constexpr int SCALE = 1088;

  // Adds value * 2^exponent, for an exponent of at least -SCALE.
  void add(int64_t value, int exponent);
  void merge(const ExactSum& other);

  // The sum times 2^SCALE, in little-endian two's complement.
  std::string to_bytes() const;
  static ExactSum from_bytes(const std::string& bytes);

 private:
  void cover(int first, int last);
  void carry();

  // Digit i counts units of 2^(32 * (first_ + i) - SCALE). The spare upper bits let carries wait.
  std::vector<int64_t> digits_;
  int first_ = 0;
  int uncarried_ = 0;
};

}  // namespace streameval
