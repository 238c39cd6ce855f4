// The record structure of delimited text: where a file can be cut for parallel parsing, and what to normalize.
// Arrow parses the cells. It does not notice an unclosed quote, and does not say which line failed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace streameval {

// The marks of a file. A quote or escape of 0 means that it has none.
struct Dialect {
  char delimiter, quote;
  // As in Spark, it counts only inside a quoted cell, and only before a quote or itself.
  char escape;
};

struct Records {
  // The length of the whole records at the start of the text, and the line ends among them.
  size_t length = 0, lines = 0;
  // Arrow would misread the text as it is: an opening quote has spaces before it, or a cell has an escape.
  bool needs_normalizing = false;
  // Where the quoted cell starts that stopped the scan: text follows its closing quote, or it has none.
  std::optional<size_t> bad_quote;
};

// `text` starts at a record. `last` says that nothing follows it.
Records scan_records(std::string_view text, Dialect dialect, bool last);

struct Normalized {
  std::string text;
  // For each record kept: the line of the original on which it starts, from 0, and its number of cells.
  std::vector<int64_t> lines, cells;
};

// Whole records without the spaces round their cells, and without the records that have only empty cells.
// An escaped quote comes out doubled.
Normalized normalize_records(std::string_view text, Dialect dialect);

// Where the first quoted cell starts whose lines would be whole rows if its quotes were ordinary characters.
// Most of its lines, and at least two, have a cell for each column, with numbers where `is_number` is set.
std::optional<size_t> find_swallowed_rows(std::string_view text, Dialect dialect, const std::vector<bool>& is_number);

}  // namespace streameval
