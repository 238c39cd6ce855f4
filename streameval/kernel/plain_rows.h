// Reads numbers straight from the plainest CSV and JSON Lines, in one pass. Any text that is not so plain is declined
// as a whole, and left to Arrow. So nothing is refused here, and what is read has the values that Arrow would give.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace streameval {

// What a cell must hold, unless it is missing. A bit is 0 or 1 in CSV, and false or true in JSON.
enum class CellForm { UNUSED, NUMBER, WHOLE, BIT };

// A column for each form but UNUSED, with NaN for what is missing.
using PlainColumns = std::optional<std::vector<std::vector<double>>>;

// There is a form for each column. Only an empty cell is missing, and no row may lack all that is used.
PlainColumns read_plain_csv(std::string_view text, char delimiter, char quote, const std::vector<CellForm>& forms);

// There is a form for each name. Each line must be one object of ASCII, without nesting or escapes.
PlainColumns read_plain_json(std::string_view text, const std::vector<std::string>& names,
                             const std::vector<CellForm>& forms);

}  // namespace streameval
