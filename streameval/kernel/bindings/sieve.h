// One input column as the user gave it: numbers that may be missing, or codes that stand for labels.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <cmath>

#include "bindings/argument.h"
#include "bindings/binding.h"
#include "store/store.h"

namespace streameval {

// What an input says of a row. A row's inputs are joined by "or". MISSING is for any value but a prediction. A strange
// label is one that Python must look at.
enum Flag : uint8_t { MISSING = 1, NO_PREDICTION = 2, IGNORED = 4, STRANGE = 8, WEIGHTLESS = 16 };

// The same rule as in selection.py. It has no branch, so that a loop over it is vectorised.
inline uint8_t fate_of(uint8_t flags) {
  static_assert(int{MISSING} == SKIPPED && int{NO_PREDICTION} == UNSCORED && (MISSING | NO_PREDICTION) == BLANK);
  const uint8_t counted = flags & IGNORED ? SKIPPED : flags & (MISSING | NO_PREDICTION);
  return flags & WEIGHTLESS ? uint8_t{MASKED} : counted;
}

// Whether a row with these flags may be refused, or has a label to learn.
inline bool needs_care(uint8_t flags, bool refuses_missing) {
  const bool lacks_value = ((flags & (MISSING | NO_PREDICTION)) != 0) & ((flags & (IGNORED | WEIGHTLESS)) == 0);
  return (flags == STRANGE) | (refuses_missing & lacks_value);
}

// The first code, and for each code from there on, its flags and its class. Two more entries follow: that of any
// other code, and that of a missing one. The classes are bytes or 64-bit ids.
using Codebook = std::tuple<int64_t, Vector<uint8_t>, nb::object>;
// The values, the rows that are null, the flags of a missing number, and the codebook if the values are codes.
using SieveArrays = std::tuple<nb::object, std::optional<Vector<bool>>, uint8_t, std::optional<Codebook>>;

inline size_t bytes_of_value(Type type) {
  if (type == Type::UINT8 || type == Type::INT8) return 1;
  return type == Type::INT32 || type == Type::FLOAT32 ? 4 : 8;
}

class Sieve {
 public:
  Sieve(const SieveArrays& arrays, size_t rows)
      : values(std::get<0>(arrays)),
        classes(std::get<3>(arrays) ? nb::handle(std::get<2>(*std::get<3>(arrays))) : nb::handle(Py_None)),
        if_missing_(std::get<2>(arrays)) {
    if (const auto& nulls = std::get<1>(arrays)) {
      require(nulls->size() == rows, "the columns differ in length");
      nulls_ = reinterpret_cast<const uint8_t*>(nulls->data());
    }
    const auto& codebook = std::get<3>(arrays);
    require(codebook ? values.has(rows) : values.has_floats(rows), "a column cannot be read in place");
    if (!codebook) return;
    first_code_ = std::get<0>(*codebook);
    entry_flags = std::get<1>(*codebook).data();
    entries = std::get<1>(*codebook).size();
    const bool has_classes = classes.column.type == Type::UINT8 || classes.column.type == Type::INT64;
    require(entries >= 2 && entries <= UINT32_MAX && classes.has(entries) && has_classes, "the codebook is unsound");
    if (classes.column.type == Type::UINT8) find_usual_codes();
  }

  bool has_codes() const { return entries > 0; }

  // For numbers: adds to the flags of n rows from `start` on.
  void flag_missing(size_t start, size_t n, uint8_t* __restrict flags) {
    const uint8_t if_missing = if_missing_;
    flag_nulls(start, n, flags);
    with_floats(values.column, [&](const auto* column) {
      const auto* numbers = column + start;
      if (!had_nan_ && loops().within({numbers, values.column.type}, n, -INF, INF)) return;
      uint8_t found = 0;
      for (size_t i = 0; i < n; ++i) {
        const uint8_t flag = numbers[i] != numbers[i] ? if_missing : 0;
        flags[i] |= flag;
        found |= flag;
      }
      had_nan_ = found;
    });
  }

  // For weights. The value under a null is no weight.
  void flag_weightless(size_t start, size_t n, uint8_t* __restrict flags) const {
    with_floats(values.column, [&](const auto* column) {
      const auto* weights = column + start;
      if (loops().within({weights, values.column.type}, n, MIN_WEIGHT, INF)) return;
      for (size_t i = 0; i < n; ++i) {
        const bool is_known = !nulls_ || !nulls_[start + i];
        flags[i] |= is_known & (weights[i] == 0) ? WEIGHTLESS : 0;
      }
    });
  }

  // For two classes: reads a block by comparing, which is far quicker than looking up. False if it has a third code.
  bool read_usual_codes(size_t start, size_t n, uint8_t* flags, uint8_t* found) const {
    const Type type = values.column.type;
    const Column codes{static_cast<const uint8_t*>(values.column.data) + start * bytes_of_value(type), type};
    if (!loops().classify(codes, n, usual_codes_[1], usual_codes_[0], found)) return false;
    flag_nulls(start, n, flags);
    return true;
  }

  // For codes: the entry of the codebook for each of n rows from `start` on.
  void find_entries(size_t start, size_t n, uint32_t* __restrict found) const {
    switch (values.column.type) {
      case Type::UINT8:
        find_among<uint8_t>(start, n, found);
        break;
      case Type::INT8:
        find_among<int8_t>(start, n, found);
        break;
      case Type::INT32:
        find_among<int32_t>(start, n, found);
        break;
      case Type::INT64:
        find_among<int64_t>(start, n, found);
        break;
      case Type::FLOAT32:
        find_among<float>(start, n, found);
        break;
      case Type::FLOAT64:
        find_among<double>(start, n, found);
        break;
    }
    const uint32_t missing = static_cast<uint32_t>(entries - 1);
    if (const uint8_t* nulls = nulls_) {
      for (size_t i = 0; i < n; ++i) found[i] = nulls[start + i] ? missing : found[i];
    }
  }

  const Argument values;
  const Argument classes;
  const uint8_t* entry_flags = nullptr;
  size_t entries = 0;

 private:
  void find_usual_codes() {
    const uint8_t* known = static_cast<const uint8_t*>(classes.column.data);
    for (size_t entry = entries - 2; entry-- > 0;) {
      if (entry_flags[entry] != 0 || known[entry] > 1) continue;
      usual_codes_[known[entry]] = static_cast<double>(first_code_) + static_cast<double>(entry);
    }
  }

  void flag_nulls(size_t start, size_t n, uint8_t* __restrict flags) const {
    const uint8_t *nulls = nulls_, if_missing = if_missing_;
    for (size_t i = 0; nulls && i < n; ++i) flags[i] |= nulls[start + i] ? if_missing : 0;
  }

  template <class Code>
  void find_among(size_t start, size_t n, uint32_t* __restrict found) const {
    const Code* codes = static_cast<const Code*>(values.column.data) + start;
    const uint64_t first = static_cast<uint64_t>(first_code_), other = entries - 2;
    if constexpr (std::is_integral_v<Code>) {
      // Without a comparison, this loop is vectorised on every processor. The top bit tells of a code out of range.
      uint64_t strays = 0;
      for (size_t i = 0; i < n; ++i) {
        const uint64_t entry = static_cast<uint64_t>(codes[i]) - first;
        found[i] = static_cast<uint32_t>(entry);
        strays |= entry | (other - entry);
      }
      if (strays >> 63 == 0) return;
    }
    // A code below the first wraps round to a large number.
    const auto entry_of = [=](int64_t code) { return std::min(static_cast<uint64_t>(code) - first, other); };
    for (size_t i = 0; i < n; ++i) {
      const Code code = codes[i];
      if constexpr (std::is_floating_point_v<Code>) {
        const int64_t whole = std::abs(code) < Code{0x1p62} ? static_cast<int64_t>(code) : 0;
        found[i] = static_cast<uint32_t>(static_cast<Code>(whole) == code ? entry_of(whole) : other + (code != code));
      } else {
        found[i] = static_cast<uint32_t>(entry_of(code));
      }
    }
  }

  const uint8_t* nulls_ = nullptr;
  uint8_t if_missing_;
  // A block with NaN is likely to be followed by another.
  bool had_nan_ = false;
  int64_t first_code_ = 0;
  // A code of each of two classes. NaN matches no row.
  double usual_codes_[2] = {NAN, NAN};
};

}  // namespace streameval
