// Finds where the records of delimited text end, so that a file can be cut up for parallel parsing.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace streameval {

struct Records {
  // The length of the whole records at the start of the text, and the line ends among them.
  size_t length = 0, lines = 0;
  bool quoted = false;
  // Where the quoted cell starts that stopped the scan: text follows its closing quote, or it has none.
  std::optional<size_t> bad_quote;
};

// `text` starts at a record. `last` says that nothing follows it. A delimiter of 0 turns quoting off.
Records scan_records(std::string_view text, char delimiter, bool last);

}  // namespace streameval
