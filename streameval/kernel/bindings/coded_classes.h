// A multiclass model's predicted and actual labels, as consecutive integers that each stand for a class.
#pragma once

#include <algorithm>

#include "bindings/argument.h"
#include "bindings/binding.h"
#include "store/store.h"

namespace streameval {

class CodedClasses {
 public:
  // `ids` has the class of each code from `first_code` on.
  CodedClasses(nb::handle codes, Vector<int64_t> ids, int64_t first_code = 0)
      : codes_(codes), ids_(std::move(ids)), first_code_(static_cast<uint64_t>(first_code)) {}

  size_t rows() const { return codes_.rows; }
  bool has(size_t rows) const { return rows == 0 || (codes_.has(rows) && !codes_.has_floats(rows)); }
  size_t classes() const { return ids_.size(); }
  int64_t id(size_t place) const { return ids_.data()[place]; }

  // The places among the ids of n rows from `start` on. False if a code has no class.
  bool find_places(size_t start, size_t n, uint32_t* places) const {
    if (codes_.column.type == Type::INT64) return find_places_as<int64_t>(start, n, places);
    if (codes_.column.type == Type::INT32) return find_places_as<int32_t>(start, n, places);
    if (codes_.column.type == Type::INT8) return find_places_as<int8_t>(start, n, places);
    return find_places_as<uint8_t>(start, n, places);
  }

  bool find_ids(size_t rows, int64_t* ids) const {
    for (size_t start = 0; start < rows; start += BLOCK) {
      const size_t n = std::min(BLOCK, rows - start);
      uint32_t places[BLOCK];
      if (!find_places(start, n, places)) return false;
      for (size_t i = 0; i < n; ++i) ids[start + i] = id(places[i]);
    }
    return true;
  }

 private:
  // Without a comparison, the loop is vectorised on every processor. The top bit tells of a code out of range.
  template <class Code>
  bool find_places_as(size_t start, size_t n, uint32_t* __restrict places) const {
    const Code* codes = static_cast<const Code*>(codes_.column.data) + start;
    const uint64_t first = first_code_, last = classes() - 1;
    uint64_t strays = 0;
    for (size_t i = 0; i < n; ++i) {
      const uint64_t place = static_cast<uint64_t>(codes[i]) - first;
      places[i] = static_cast<uint32_t>(place);
      strays |= place | (last - place);
    }
    return strays >> 63 == 0;
  }

  Argument codes_;
  Vector<int64_t> ids_;
  uint64_t first_code_;
};

// Adds unweighted rows to a store of one cell as the count of each pair of classes, which is several times quicker
// than row by row. Returns false, changing nothing, if the pairs are too many for that, or a code has no class.
inline bool add_by_counting(Store& store, const CodedClasses& predicted, const CodedClasses& actual,
                            const Counts& counts) {
  // Past this, a table with a count for every pair leaves the cache.
  constexpr size_t MAX_PAIRS = 1 << 16;
  const size_t rows = counts.used, width = predicted.classes(), pairs = width * actual.classes();
  if (!store.has_one_cell() || pairs == 0 || pairs > std::min(rows, MAX_PAIRS)) return false;

  std::vector<uint64_t> tallies(pairs);
  for (size_t start = 0; start < rows; start += BLOCK) {
    const size_t n = std::min(BLOCK, rows - start);
    uint32_t columns[BLOCK], lines[BLOCK];
    if (!predicted.find_places(start, n, columns) || !actual.find_places(start, n, lines)) return false;
    for (size_t i = 0; i < n; ++i) ++tallies[lines[i] * width + columns[i]];
  }
  std::vector<Pairs::Entry> found;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const double count = static_cast<double>(tallies[pair]);
    if (count > 0) found.push_back({actual.id(pair / width), predicted.id(pair % width), count});
  }
  return store.add_pairs(found, counts);
}

}  // namespace streameval
