// Where the rows of a chunk belong.
#pragma once

#include <stdexcept>
#include <vector>

#include "store/counts.h"
#include "store/directory.h"

namespace streameval {

struct InputChanged : std::runtime_error {
  InputChanged() : std::runtime_error("an input array was changed by another thread during update()") {}
};

// One key column of a chunk: integers, a text for each row, or codes that pick from texts.
struct KeyColumn {
  const int64_t* numbers = nullptr;
  // Text i runs from offsets[i] to offsets[i + 1] in `bytes`.
  const int64_t* offsets = nullptr;
  const char* bytes = nullptr;
  size_t texts = 0;

  std::string_view text(int64_t place) const {
    if (static_cast<size_t>(place) >= texts) throw std::out_of_range("a code picks no text");
    return {bytes + offsets[place], static_cast<size_t>(offsets[place + 1] - offsets[place])};
  }
  // From a `Vocabulary` or a `Grouping`.
  template <class Source>
  int64_t token(size_t row, Source& source) const {
    if (!offsets) return source.token(numbers[row]);
    return source.token(text(numbers ? numbers[row] : static_cast<int64_t>(row)));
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
