// The bytes of a store's cells, in format 3. docs/format.md draws the whole state.
//
//   cells      count | each, by pane, key and group: [pane's rise] | [length | text] for each key column | [group] |
//              summary
//   reasons    for each cell with skipped rows, its unscored rows | [for each of them, its blank rows |
//              its ungraded groups]
//   summary    used rows | skipped rows | and if some were used: u8 flags | [f64 largest error] | sums | histograms |
//              [pairs | ranks]
//   sum        0 for zero, 1 for undefined, or else 2 * length + sign | low zero bytes left out | magnitude
//   histogram  u8 level | buckets | each: u8 tag | f64 lowest | [f64 highest] | [class 0 total] | [class 1 total]
//
// A number without a type is a varint: seven bits a byte from the lowest up, with the top bit set if more follow.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "store/store.h"

namespace streameval {

// The bytes are not what any rows could have given.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Encoded {
  std::string cells;
  // Why rows were skipped. The counts of blank rows and ungraded groups are left out if all are 0.
  std::string reasons;
};

// `class_ids` are the ids of the classes in sorted order, since pairs are stored by their classes' places.
Encoded encode(const Store& settled, const std::vector<int64_t>& class_ids);
// Each of these cells, as the only cell of a store without keys or time.
std::vector<Encoded> encode_each(const Store& settled, const std::vector<uint32_t>& cells,
                                 const std::vector<int64_t>& class_ids);
// Adds the cells that `bytes` holds, followed by their reasons. The store must not have them yet.
// Each summary has the first `stored_sums` of the recipe's sums, and any others are undefined.
void decode(Store& store, std::string_view bytes, size_t key_columns, const std::vector<int64_t>& class_ids,
            size_t stored_sums);

}  // namespace streameval
