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

struct Dialect {
  char delimiter;
  bool ends_cell(char c) const { return c == delimiter || is_line_end(c); }
  bool is_padding(char c) const { return (c == ' ' || c == '\t') && c != delimiter; }

  size_t after_padding(std::string_view text, size_t at) const {
    while (at < text.size() && is_padding(text[at])) ++at;
    return at;
  }

  size_t before_padding(std::string_view text, size_t start, size_t at) const {
    while (at > start && is_padding(text[at - 1])) --at;
    return at;
  }
};

}  // namespace

Records scan_records(std::string_view text, char delimiter, bool last) {
  // A final CR may be half of a CRLF.
  if (!last && !text.empty() && text.back() == '\r') text.remove_suffix(1);
  const Dialect dialect{delimiter};
  Records records;
  const auto outside_quotes = [&](size_t start, size_t end) {
    while (end > start && !is_line_end(text[end - 1])) --end;
    if (end > start) records.length = end;
  };
  size_t start = 0;
  for (size_t at = 0; delimiter && (at = next_quote(text, at)) != NONE;) {
    // As in Arrow's parser, a quote inside a cell (5" nail) is an ordinary character.
    const size_t cell = dialect.before_padding(text, 0, at);
    if (cell > 0 && !dialect.ends_cell(text[cell - 1])) {
      ++at;
      continue;
    }
    records.padded_quote |= cell < at;
    outside_quotes(start, at);
    const size_t end = cell_end(text, at);
    start = end == NONE ? text.size() : dialect.after_padding(text, end);
    if (end == NONE ? last : start < text.size() && !dialect.ends_cell(text[start])) {
      records.bad_quote = at;
      start = text.size();
    }
    at = start;
  }
  outside_quotes(start, text.size());
  if (last && !records.bad_quote) records.length = text.size();
  records.lines = count_lines(text.substr(0, records.length));
  return records;
}

Tidy tidy_records(std::string_view text, char delimiter) {
  const Dialect dialect{delimiter};
  Tidy tidy;
  tidy.text.reserve(text.size() + 1);
  int64_t line = 0;
  for (size_t at = 0; at < text.size(); ++line) {
    const size_t kept = tidy.text.size();
    const int64_t first_line = line;
    int64_t cells = 0;
    bool blank = true;
    do {
      const size_t start = at = dialect.after_padding(text, at);
      if (at < text.size() && text[at] == '"') {
        at = std::min(cell_end(text, at), text.size());
        line += static_cast<int64_t>(count_lines(text.substr(start, at - start)));
      }
      while (at < text.size() && !dialect.ends_cell(text[at])) ++at;
      const std::string_view cell = text.substr(start, dialect.before_padding(text, start, at) - start);
      blank &= cell.empty() || cell == "\"\"";
      tidy.text.append(cell).push_back(delimiter);
      ++cells;
    } while (at < text.size() && text[at++] == delimiter);
    if (at < text.size() && text[at - 1] == '\r' && text[at] == '\n') ++at;
    tidy.text.back() = '\n';
    if (blank) {
      tidy.text.resize(kept);
    } else {
      tidy.lines.push_back(first_line);
      tidy.cells.push_back(cells);
    }
  }
  return tidy;
}

}  // namespace streameval
