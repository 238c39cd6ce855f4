// The bytes of a store's cells, in format 3: a block for each pane. docs/format.md draws the whole state.
//
//   block      each cell, by key and group: [length | text] for each key column | [group] | length | summary
//   summary    used rows | skipped rows | [unscored rows | blank rows | ungraded groups] | and if some were used:
//              u8 flags | [f64 largest error] | sums | histograms | [pairs | ranks]
//   sum        0 for zero, 1 for undefined, or else 2 * length + sign | low zero bytes left out | magnitude
//   histogram  u8 level | count | buckets | and above level 0: count | a bucket for each repeated score
//   bucket     u8 tag | f64 lowest | [f64 highest] | [class 0 total] | [class 1 total]
//
// A number without a type is a varint: seven bits a byte from the lowest up, with the top bit set if more follow.
#pragma once

#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace streameval {

constexpr uint8_t WEIGHTED = 1, HAS_MAX_ERROR = 2, NON_BINARY = 4;
// A bucket's tag has three bits for each class's total. They hold a small whole total, or say what follows.
constexpr uint8_t LONG_TOTAL = 7, HAS_HIGH = 64, FLOAT_TOTALS = 128;

inline bool is_whole(double total) {
  return total < 0x1p53 && total == static_cast<double>(static_cast<int64_t>(total));
}

// The bytes are not what any rows could have given.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Block i has the cells of panes[i], and runs from offsets[i] up to offsets[i + 1].
struct Blocks {
  Buffer<char> bytes;
  std::vector<int64_t> panes;
  std::vector<int64_t> offsets{0};

  size_t size() const { return static_cast<size_t>(offsets.back()); }
};

// `class_ids` are the ids of the classes in sorted order, since pairs are stored by their classes' places.
// Unless it `is_complete` it leaves out the repeated scores and the whole, which only narrow bounds.
Blocks encode(const Store& settled, const std::vector<int64_t>& class_ids, bool is_complete, size_t threads);

// What the rest of a state says about its cells.
struct Stored {
  size_t key_columns;
  std::vector<int64_t> class_ids;
  // Each summary has this many of the recipe's sums, and any others are undefined.
  size_t sums;
};

// For some of the key columns, by their places: the texts of which a cell must have one.
using WantedKeys = std::map<size_t, std::set<std::string, std::less<>>>;

// Adds a block's cells, which the store must not have yet. It passes over those that are not wanted.
void decode(Store& store, std::string_view block, int64_t pane, const Stored& stored, const WantedKeys& wanted);
// Likewise for all of the one list of cells that format 2 has. If `pane` is NEVER, each cell there names its own.
void decode_format_2(Store& store, std::string_view bytes, int64_t pane, const Stored& stored);

}  // namespace streameval
