#include "csv.h"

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

bool ends_cell(char c, Dialect dialect) { return c == dialect.delimiter || is_line_end(c); }

bool is_padding(char c, Dialect dialect) { return (c == ' ' || c == '\t') && c != dialect.delimiter; }

size_t after_padding(std::string_view text, size_t at, Dialect dialect) {
  while (at < text.size() && is_padding(text[at], dialect)) ++at;
  return at;
}

size_t before_padding(std::string_view text, size_t start, size_t at, Dialect dialect) {
  while (at > start && is_padding(text[at - 1], dialect)) --at;
  return at;
}

inline size_t next_quote(std::string_view text, size_t from, char quote) {
  // In a file that quotes its cells, the next quote is usually too near to be worth a call.
  for (const size_t near = std::min(text.size(), from + 4); from < near; ++from) {
    if (text[from] == quote) return from;
  }
  return text.find(quote, from);
}

// As in Arrow's parser, a quote inside a cell (5" nail) is an ordinary character.
inline size_t next_opening_quote(std::string_view text, size_t from, Dialect dialect) {
  if (!dialect.quote) return NONE;
  for (size_t at = from; (at = next_quote(text, at, dialect.quote)) != NONE; ++at) {
    const size_t cell = before_padding(text, 0, at, dialect);
    if (cell == 0 || ends_cell(text[cell - 1], dialect)) return at;
  }
  return NONE;
}

// Escapes pair off, so only an odd run of them acts on the quote at `at`. The cell's opening quote ends the run.
bool is_escaped(std::string_view text, size_t at, char escape) {
  size_t run = 0;
  while (text[at - run - 1] == escape) ++run;
  return run % 2 == 1;
}

// The position after the quote that closes the cell opened at `open`.
inline size_t cell_end(std::string_view text, size_t open, Dialect dialect) {
  for (size_t at = open + 1; (at = next_quote(text, at, dialect.quote)) != NONE; ++at) {
    if (dialect.escape && is_escaped(text, at, dialect.escape)) continue;
    ++at;
    if (at == text.size() || text[at] != dialect.quote) return at;
  }
  return NONE;
}

void append_unescaped(std::string& out, std::string_view cell, Dialect dialect) {
  for (size_t at = 0; at < cell.size(); ++at) {
    if (cell[at] == dialect.escape && at + 1 < cell.size()) {
      if (cell[at + 1] == dialect.quote) {
        out.push_back(dialect.quote);
        ++at;
      } else if (cell[at + 1] == dialect.escape) {
        ++at;
      }
    }
    out.push_back(cell[at]);
  }
}

bool is_row(std::string_view line, char delimiter, const std::vector<bool>& is_number) {
  // With the letters of NA, NaN, null and #N/A.
  constexpr std::string_view NUMBER_CHARACTERS = "0123456789+-.,eE NAULnaul#/";
  size_t column = 0;
  for (const char c : line) {
    if (c == delimiter) {
      if (++column == is_number.size()) return false;
    } else if (is_number[column] && NUMBER_CHARACTERS.find(c) == NONE) {
      return false;
    }
  }
  return column + 1 == is_number.size();
}

// Whether the lines that the cell from `open` to `end` touches would be rows.
bool spans_rows(std::string_view text, size_t open, size_t end, char delimiter, const std::vector<bool>& is_number) {
  size_t start = open;
  while (start > 0 && !is_line_end(text[start - 1])) --start;
  size_t lines = 0, rows = 0;
  while (start < end) {
    const std::string_view rest = text.substr(start);
    const std::string_view line = rest.substr(0, std::find_if(rest.begin(), rest.end(), is_line_end) - rest.begin());
    start += line.size() + 1;
    if (line.empty()) continue;
    ++lines;
    rows += is_row(line, delimiter, is_number);
  }
  // The numbers of one true row account for one line, however many delimiters its prose happens to hold.
  // With no number to go by, commas in prose are too common, so every line must fit.
  const bool has_numbers = std::find(is_number.begin(), is_number.end(), true) != is_number.end();
  return rows >= 2 && (has_numbers ? 2 * rows > lines : rows == lines);
}

}  // namespace

Records scan_records(std::string_view text, Dialect dialect, bool last) {
  // A final CR may be half of a CRLF.
  if (!last && !text.empty() && text.back() == '\r') text.remove_suffix(1);
  Records records;
  const auto outside_quotes = [&](size_t start, size_t end) {
    while (end > start && !is_line_end(text[end - 1])) --end;
    if (end > start) records.length = end;
  };
  size_t start = 0;
  for (size_t open; (open = next_opening_quote(text, start, dialect)) != NONE;) {
    records.needs_normalizing |= open > 0 && is_padding(text[open - 1], dialect);
    outside_quotes(start, open);
    const size_t end = cell_end(text, open, dialect);
    if (dialect.escape) records.needs_normalizing |= text.substr(open, end - open).find(dialect.escape) != NONE;
    start = end == NONE ? text.size() : after_padding(text, end, dialect);
    if (end == NONE ? last : start < text.size() && !ends_cell(text[start], dialect)) {
      records.bad_quote = open;
      start = text.size();
    }
  }
  outside_quotes(start, text.size());
  if (last && !records.bad_quote) records.length = text.size();
  records.lines = count_lines(text.substr(0, records.length));
  return records;
}

Normalized normalize_records(std::string_view text, Dialect dialect) {
  Normalized normalized;
  normalized.text.reserve(text.size() + 1);
  int64_t line = 0;
  for (size_t at = 0; at < text.size(); ++line) {
    const size_t kept = normalized.text.size();
    const int64_t first_line = line;
    int64_t cells = 0;
    bool blank = true;
    do {
      const size_t start = at = after_padding(text, at, dialect);
      const bool is_quoted = dialect.quote && at < text.size() && text[at] == dialect.quote;
      if (is_quoted) {
        at = std::min(cell_end(text, at, dialect), text.size());
        line += static_cast<int64_t>(count_lines(text.substr(start, at - start)));
      }
      while (at < text.size() && !ends_cell(text[at], dialect)) ++at;
      const std::string_view cell = text.substr(start, before_padding(text, start, at, dialect) - start);
      blank &= cell.empty() || (is_quoted && cell.size() == 2);
      if (is_quoted && dialect.escape) {
        append_unescaped(normalized.text, cell, dialect);
      } else {
        normalized.text.append(cell);
      }
      normalized.text.push_back(dialect.delimiter);
      ++cells;
    } while (at < text.size() && text[at++] == dialect.delimiter);
    if (at < text.size() && text[at - 1] == '\r' && text[at] == '\n') ++at;
    normalized.text.back() = '\n';
    if (blank) {
      normalized.text.resize(kept);
    } else {
      normalized.lines.push_back(first_line);
      normalized.cells.push_back(cells);
    }
  }
  return normalized;
}

std::optional<size_t> find_swallowed_rows(std::string_view text, Dialect dialect, const std::vector<bool>& is_number) {
  for (size_t open, end = 0; (open = next_opening_quote(text, end, dialect)) != NONE;) {
    end = std::min(cell_end(text, open, dialect), text.size());
    const std::string_view cell = text.substr(open, end - open);
    const bool has_lines = cell.find('\n') != NONE || cell.find('\r') != NONE;
    if (has_lines && spans_rows(text, open, end, dialect.delimiter, is_number)) return open;
  }
  return std::nullopt;
}

}  // namespace streameval
