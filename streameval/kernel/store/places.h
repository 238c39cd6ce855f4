// Where the rows of a chunk belong.
#pragma once

#include <stdexcept>
#include <vector>

#include "store/counts.h"
#include "store/directory.h"

namespace streameval {

// One key column of a chunk: integers, a text for each row, or codes that pick from texts.
struct KeyColumn {
  const int64_t* numbers = nullptr;
  // Text i runs from offsets[i] to offsets[i + 1] in `bytes`.
  const int64_t* offsets = nullptr;
  const char* bytes = nullptr;
  size_t texts = 0;

  // From a `Vocabulary` or a `Grouping`: the token of an integer, or if there are texts, of the one at that place.
  template <class Source>
  int64_t token(int64_t value, Source& source) const {
    if (!offsets) return source.token(value);
    if (static_cast<size_t>(value) >= texts) throw std::out_of_range("a code picks no text");
    const size_t length = static_cast<size_t>(offsets[value + 1] - offsets[value]);
    return source.token(std::string_view(bytes + offsets[value], length));
  }
};

// Where each row of a chunk goes. Without `fates`, every row is used.
struct Places {
  size_t size = 0;
  const uint8_t* fates = nullptr;
  const int64_t* panes = nullptr;
  std::vector<KeyColumn> keys;
  KeyColumn clusters = {};

  Counts counts() const;
  // Lists the cells in an empty directory. Returns the cell of each row that is not masked.
  Buffer<uint32_t> list_cells(Directory& directory) const;
};

// How many of n rows have this fate.
size_t rows_with(Fate fate, const uint8_t* fates, size_t n);

}  // namespace streameval
