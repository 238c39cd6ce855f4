// The record structure of delimited text: where a file can be cut for parallel parsing, and what to tidy.
// Arrow parses the cells. It does not notice an unclosed quote, and does not say which line failed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace streameval {

struct Records {
  // The length of the whole records at the start of the text, and the line ends among them.
  size_t length = 0, lines = 0;
  // Some opening quote has spaces before it, which would make Arrow take it for an ordinary character.
  bool padded_quote = false;
  // Where the quoted cell starts that stopped the scan: text follows its closing quote, or it has none.
  std::optional<size_t> bad_quote;
};

// `text` starts at a record. `last` says that nothing follows it. A delimiter of 0 turns quoting off.
Records scan_records(std::string_view text, char delimiter, bool last);

struct Tidy {
  std::string text;
  // For each record kept: the line of the original on which it starts, from 0, and its number of cells.
  std::vector<int64_t> lines, cells;
};

// Whole records without the spaces round their cells, and without the records that have only empty cells.
Tidy tidy_records(std::string_view text, char delimiter);

}  // namespace streameval
