#include "records.h"

#include <algorithm>
#include <cstdint>

namespace streameval {
namespace {

constexpr size_t NONE = std::string_view::npos;

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

// CR, LF and CRLF each end one line.
size_t count_lines(std::string_view text) {
  if (text.empty()) return 0;
  size_t lines = is_line_end(text.back());
  // Stretches short enough for a one-byte counter let the compiler use its widest vectors.
  for (size_t start = 0; start + 1 < text.size(); start += 240) {
    const char* c = text.data() + start;
    const size_t n = std::min<size_t>(240, text.size() - 1 - start);
    uint8_t found = 0;
    for (size_t i = 0; i < n; ++i) found += (c[i] == '\n') | ((c[i] == '\r') & (c[i + 1] != '\n'));
    lines += found;
  }
  return lines;
}

size_t next_quote(std::string_view text, size_t from) {
  // In a file that quotes its cells, the next quote is usually too near to be worth a call.
  for (const size_t near = std::min(text.size(), from + 4); from < near; ++from) {
    if (text[from] == '"') return from;
  }
  return text.find('"', from);
}

// The position after the quote that closes the cell opened at `open`.
size_t cell_end(std::string_view text, size_t open) {
  for (size_t at = open + 1; (at = next_quote(text, at)) != NONE; at += 2) {
    if (at + 1 == text.size() || text[at + 1] != '"') return at + 1;
  }
  return NONE;
}

// Visits the stretches outside quoted cells, and returns the start of a broken cell, if any.
template <class Visit>
std::optional<size_t> for_unquoted(std::string_view text, char delimiter, bool last, Visit visit) {
  const auto parts_cells = [=](char c) { return c == delimiter || is_line_end(c); };
  size_t start = 0;
  for (size_t at = 0; delimiter && (at = next_quote(text, at)) != NONE;) {
    // As in Arrow's parser, a quote inside a cell (5" nail) is an ordinary character.
    if (at > 0 && !parts_cells(text[at - 1])) {
      ++at;
      continue;
    }
    visit(start, at);
    start = cell_end(text, at);
    if (start == NONE) return last ? std::optional(at) : std::nullopt;
    while (start < text.size() && !parts_cells(text[start]) && (text[start] == ' ' || text[start] == '\t')) ++start;
    if (start < text.size() && !parts_cells(text[start])) return at;
    at = start;
  }
  visit(start, text.size());
  return std::nullopt;
}

}  // namespace

Records scan_records(std::string_view text, char delimiter, bool last) {
  // A final CR may be half of a CRLF.
  if (!last && !text.empty() && text.back() == '\r') text.remove_suffix(1);
  Records records;
  records.bad_quote = for_unquoted(text, delimiter, last, [&](size_t start, size_t end) {
    records.quoted |= start > 0;
    while (end > start && !is_line_end(text[end - 1])) --end;
    if (end > start) records.length = end;
  });
  if (last && !records.bad_quote) records.length = text.size();
  records.lines = count_lines(text.substr(0, records.length));
  return records;
}

}  // namespace streameval
