#include "plain_rows.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace streameval {
namespace {

// A double holds every whole number of this many digits.
constexpr ptrdiff_t MAX_WHOLE_DIGITS = 15;

bool is_digit(char c) { return '0' <= c && c <= '9'; }

// Each `take` moves past what it names and returns true, if that comes next.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : at_(text.data()), end_(at_ + text.size()) {}

  bool is_done() const { return at_ == end_; }
  bool is_at_cell_end(char delimiter) const { return is_done() || *at_ == delimiter || *at_ == '\n' || *at_ == '\r'; }

  bool take(char c) { return !is_done() && *at_ == c && ++at_; }
  bool take(std::string_view word) {
    if (std::string_view(at_, static_cast<size_t>(end_ - at_)).substr(0, word.size()) != word) return false;
    at_ += word.size();
    return true;
  }
  bool take_line_end() { return take('\n') || is_done() || take("\r\n"); }

  // With the spaces round it.
  bool take_mark(char c) {
    skip_spaces();
    const bool is_found = take(c);
    skip_spaces();
    return is_found;
  }

  bool take_unquoted_cell(char delimiter, char quote) {
    for (; !is_at_cell_end(delimiter); ++at_) {
      if (*at_ == quote) return false;
    }
    return true;
  }

  bool take_string(std::string_view& content) {
    if (!take('"')) return false;
    const char* start = at_;
    while (!is_done() && ' ' <= *at_ && *at_ <= '~' && *at_ != '"' && *at_ != '\\') ++at_;
    content = {start, static_cast<size_t>(at_ - start)};
    return take('"');
  }

  // As JSON writes numbers, which every reader of CSV takes too.
  bool take_number(double& value, bool must_be_whole) {
    const char* const digits = at_ + (!is_done() && *at_ == '-');
    const char* const point = std::find_if_not(digits, end_, is_digit);
    if (point == digits || ((*digits == '0') & (point - digits > 1))) return false;
    const char next = point == end_ ? ' ' : *point;
    if (next == '.' && (point + 1 == end_ || !is_digit(point[1]))) return false;
    if (next == '.' || next == 'e' || next == 'E' || point - digits > MAX_WHOLE_DIGITS) {
      return !must_be_whole && take_fraction(value);
    }
    value = 0;
    for (const char* digit = digits; digit < point; ++digit) value = 10 * value + (*digit - '0');
    if (digits != at_) value = -value;
    at_ = point;
    return true;
  }

  // The two are equally likely, so there is no branch between them.
  bool take_bit(double& value) {
    if (is_done() || (*at_ | 1) != '1') return false;
    value = *at_++ & 1;
    return true;
  }

  void skip_spaces() {
    while (!is_done() && *at_ == ' ') ++at_;
  }

 private:
  // Some standard libraries cannot read a double yet. There Arrow reads every file that has a fraction.
  bool take_fraction([[maybe_unused]] double& value) {
#ifdef __cpp_lib_to_chars
    const auto [stop, error] = std::from_chars(at_, end_, value);
    if (error != std::errc()) return false;
    at_ = stop;
    return true;
#else
    return false;
#endif
  }

  const char* at_;
  const char* const end_;
};

bool take_csv_value(Cursor& cursor, CellForm form, double& value) {
  return form == CellForm::BIT ? cursor.take_bit(value) : cursor.take_number(value, form == CellForm::WHOLE);
}

bool take_json_value(Cursor& cursor, CellForm form, double& value) {
  if (form != CellForm::BIT && cursor.take_number(value, form == CellForm::WHOLE)) return true;
  value = NAN;
  if (cursor.take("null")) return true;
  if (form == CellForm::NUMBER || form == CellForm::WHOLE) return false;
  value = cursor.take("true");
  if (value || cursor.take("false")) return true;
  std::string_view content;
  return form == CellForm::UNUSED && cursor.take_string(content);
}

}  // namespace

PlainColumns read_plain_csv(std::string_view text, char delimiter, char quote, const std::vector<CellForm>& forms) {
  std::vector<std::vector<double>> columns(forms.size() - std::count(forms.begin(), forms.end(), CellForm::UNUSED));
  for (Cursor cursor(text); !cursor.is_done();) {
    auto column = columns.begin();
    bool has_value = false;
    for (size_t at = 0; at < forms.size(); ++at) {
      if (at > 0 && !cursor.take(delimiter)) return std::nullopt;
      if (forms[at] == CellForm::UNUSED) {
        if (!cursor.take_unquoted_cell(delimiter, quote)) return std::nullopt;
        continue;
      }
      double value = NAN;
      if (!cursor.is_at_cell_end(delimiter)) {
        if (!take_csv_value(cursor, forms[at], value)) return std::nullopt;
        has_value = true;
      }
      column++->push_back(value);
    }
    if (!has_value || !cursor.take_line_end()) return std::nullopt;
  }
  return columns;
}

PlainColumns read_plain_json(std::string_view text, const std::vector<std::string>& names,
                             const std::vector<CellForm>& forms) {
  std::vector<std::vector<double>> columns(names.size());
  size_t rows = 0;
  for (Cursor cursor(text); !cursor.is_done(); ++rows) {
    if (!cursor.take('{')) return std::nullopt;
    cursor.skip_spaces();
    do {
      std::string_view name;
      if (!cursor.take_string(name) || !cursor.take_mark(':')) return std::nullopt;
      const size_t at = static_cast<size_t>(std::find(names.begin(), names.end(), name) - names.begin());
      const bool is_used = at < names.size();
      const bool is_doubled = is_used && columns[at].size() > rows;
      double value = 0;
      if (is_doubled || !take_json_value(cursor, is_used ? forms[at] : CellForm::UNUSED, value)) return std::nullopt;
      if (is_used) columns[at].push_back(value);
    } while (cursor.take_mark(','));
    if (!cursor.take_mark('}') || !cursor.take_line_end()) return std::nullopt;
    for (std::vector<double>& column : columns) {
      if (column.size() == rows) column.push_back(NAN);
    }
  }
  return columns;
}

}  // namespace streameval
