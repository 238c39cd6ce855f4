// The rule by which each row of a chunk is used, skipped, masked or refused, and the passes over columns
// that go with it.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstring>
#include <deque>

#include "bindings/argument.h"
#include "bindings/binding.h"
#include "store/store.h"

namespace streameval {
namespace {

// What a column says of a row. A row's flags are joined by "or". MISSING is for any value but a prediction.
enum Flag : uint8_t { MISSING = 1, NO_PREDICTION = 2, IGNORED = 4, WEIGHTLESS = 8 };

// A zero weight masks its row whatever it holds. Otherwise an ignored label skips it, and a missing value skips or
// refuses it. There is no branch, so that a loop over this is vectorised.
uint8_t fate_of(uint8_t flags, bool refuses_missing) {
  static_assert(int{MISSING} == SKIPPED && int{NO_PREDICTION} == UNSCORED && (MISSING | NO_PREDICTION) == BLANK);
  const uint8_t lacking = flags & (MISSING | NO_PREDICTION);
  const uint8_t if_counted = refuses_missing & (lacking != 0) ? uint8_t{REFUSED} : lacking;
  const uint8_t if_weighed = flags & IGNORED ? uint8_t{SKIPPED} : if_counted;
  return flags & WEIGHTLESS ? uint8_t{MASKED} : if_weighed;
}

// A mask that gives its rows a flag, or numbers that give it to the rows with a NaN.
class Flagging {
 public:
  Flagging(nb::handle array, size_t rows, Flag flag) : values_(array), flag_(flag) {
    is_mask_ = values_.has(rows) && values_.column.type == Type::UINT8;
    require(is_mask_ || values_.has_floats(rows, values_.width), "a column cannot be read in place");
  }

  // Adds to the flags of n rows from `start` on.
  void read(size_t start, size_t n, uint8_t* __restrict flags) {
    const uint8_t flag = flag_;
    if (is_mask_) {
      const uint8_t* mask = static_cast<const uint8_t*>(values_.column.data) + start;
      for (size_t i = 0; i < n; ++i) flags[i] |= mask[i] ? flag : 0;
      return;
    }
    with_floats(values_.column, [&](const auto* all) {
      const size_t width = values_.width;
      const auto* numbers = all + start * width;
      const auto has_nan = [&](size_t row, size_t rows) {
        return !loops().within({numbers + row * width, values_.column.type}, rows * width, -INF, INF);
      };
      if (!had_nan_ && !has_nan(0, n)) return;
      if (width != 1) {
        for (size_t i = 0; i < n; ++i) flags[i] |= has_nan(i, 1) ? flag : 0;
        return;
      }
      uint8_t found = 0;
      for (size_t i = 0; i < n; ++i) {
        const uint8_t own = numbers[i] != numbers[i] ? flag : 0;
        flags[i] |= own;
        found |= own;
      }
      had_nan_ = found;
    });
  }

 private:
  const Argument values_;
  Flag flag_;
  bool is_mask_;
  // A block with NaN is likely to be followed by another.
  bool had_nan_ = false;
};

void flag_weights(const double* weights, size_t n, uint8_t* __restrict flags) {
  if (loops().within({weights}, n, MIN_WEIGHT, INF)) return;
  for (size_t i = 0; i < n; ++i) flags[i] |= weights[i] == 0 ? WEIGHTLESS : std::isnan(weights[i]) ? MISSING : 0;
}

using Arrays = std::vector<nb::object>;

nb::tuple select_rows(size_t rows, const Arrays& predictions, const Arrays& others, nb::handle ignored,
                      std::optional<Vector<double>> weights, bool refuses_missing) {
  require(!weights || weights->size() == rows, "the columns differ in length");
  if (rows == 0) return nb::make_tuple(nb::none(), 0);
  std::deque<Flagging> columns;
  for (const nb::object& array : predictions) columns.emplace_back(array, rows, NO_PREDICTION);
  for (const nb::object& array : others) columns.emplace_back(array, rows, MISSING);
  if (!ignored.is_none()) columns.emplace_back(ignored, rows, IGNORED);
  Buffer<uint8_t> fates(rows);
  size_t used = 0;
  {
    const Unlocked unlocked(rows);
    for (size_t start = 0; start < rows; start += BLOCK) {
      const size_t n = std::min(BLOCK, rows - start);
      uint8_t flags[BLOCK] = {};
      for (Flagging& column : columns) column.read(start, n, flags);
      if (weights) flag_weights(weights->data() + start, n, flags);
      uint8_t* __restrict found = fates.data() + start;
      for (size_t i = 0; i < n; ++i) found[i] = fate_of(flags[i], refuses_missing);
      used += rows_with(USED, found, n);
    }
  }
  return nb::make_tuple(used == rows ? nb::none() : to_numpy<uint8_t>(std::move(fates), {rows}), used);
}

// Lists the rows that are not used, and then n. Returns the length of the list. Most words of fates hold none.
size_t find_gaps(const uint8_t* fates, size_t n, uint16_t* gaps) {
  size_t count = 0;
  for (size_t first = 0; first < n; first += 8) {
    uint64_t word = 1;
    if (first + 8 <= n) std::memcpy(&word, fates + first, 8);
    for (size_t i = first; word != 0 && i < std::min(first + 8, n); ++i) {
      gaps[count] = static_cast<uint16_t>(i);
      count += fates[i] != USED;
    }
  }
  gaps[count] = static_cast<uint16_t>(n);
  return count + 1;
}

void copy_used_rows(nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu> values, Vector<uint8_t> fates,
                    nb::ndarray<nb::c_contig, nb::device::cpu> kept) {
  const size_t rows = fates.size(), row_bytes = rows ? values.nbytes() / rows : 0;
  const Unlocked unlocked(rows);
  uint8_t* to = static_cast<uint8_t*>(kept.data());
  size_t room = kept.nbytes();
  for (size_t start = 0; start < rows && room > 0; start += BLOCK) {
    const uint8_t* from = static_cast<const uint8_t*>(values.data()) + start * row_bytes;
    uint16_t gaps[BLOCK + 1];
    const size_t count = find_gaps(fates.data() + start, std::min(BLOCK, rows - start), gaps);
    for (size_t gap = 0, first = 0; gap < count; first = gaps[gap++] + 1u) {
      const size_t length = std::min((gaps[gap] - first) * row_bytes, room);
      std::memcpy(to, from + first * row_bytes, length);
      to += length;
      room -= length;
    }
  }
}

bool within(nb::handle array, double low, double high) {
  const Argument values(array);
  if (!values.has_floats(values.rows, values.width)) return false;
  const Unlocked unlocked(values.rows);
  return loops().within(values.column, values.rows * values.width, low, high);
}

}  // namespace

void bind_selection(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("select_rows", select_rows, nb::arg(), nb::arg(), nb::arg(), any, any, nb::arg());
  module.def("copy_used_rows", copy_used_rows);
  module.def("within", within);
}

}  // namespace streameval
