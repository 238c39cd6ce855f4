#include "store/places.h"

#include <algorithm>
#include <numeric>

namespace streameval {
namespace {

// Values that span up to this many times their count are looked up in a plain table, which needs no hash.
constexpr uint64_t MAX_SPAN_PER_VALUE = 8;

// A column, as its distinct values and the place of each row's among them.
struct Coded {
  Buffer<uint32_t> codes;
  LargeVector<int64_t> values;
};

// For values that are `lowest` plus 2^shift times a number under `span`. They come out in ascending order, so ids that
// count up get cells that lie together.
template <class ValueAt>
Coded coded_by_table(size_t n, ValueAt value, uint64_t lowest, int shift, size_t span) {
  std::vector<uint8_t> is_present(span);
  uint8_t* const marks = is_present.data();
  Coded coded{Buffer<uint32_t>(n), {}};
  // The values may be the caller's own, so each is read once, and is not trusted to be what it was.
  for (size_t i = 0; i < n; ++i) {
    const uint64_t offset = static_cast<uint64_t>(value(i)) - lowest, place = offset >> shift | offset << (-shift & 63);
    if (place >= span) throw InputChanged();
    coded.codes[i] = static_cast<uint32_t>(place);
    marks[place] = 1;
  }
  coded.values.resize(std::accumulate(marks, marks + span, size_t{1}));
  Buffer<uint32_t> code_at(span);
  uint32_t count = 0;
  // An absent value is written too, without a branch, and the next one takes its place.
  for (size_t at = 0; at < span; ++at) {
    code_at[at] = count;
    coded.values[count] = static_cast<int64_t>(lowest + (uint64_t{at} << shift));
    count += marks[at];
  }
  coded.values.resize(count);
  for (size_t i = 0; i < n; ++i) coded.codes[i] = code_at[coded.codes[i]];
  return coded;
}

template <class ValueAt>
Coded coded_by_hash(size_t n, ValueAt value) {
  Coded coded{Buffer<uint32_t>(n), {}};
  Numbering<Tuples> distinct{Tuples(1)};
  for (size_t start = 0; start < n; start += BLOCK) {
    int64_t block[BLOCK];
    const size_t count = std::min(BLOCK, n - start);
    for (size_t i = 0; i < count; ++i) block[i] = value(start + i);
    distinct.number_all(count, [&](size_t i) { return block + i; }, &coded.codes[start]);
  }
  coded.values.assign(distinct[0], distinct[distinct.size()]);
  return coded;
}

bool fits_a_table(uint64_t last_place, size_t n) {
  return last_place < std::min<uint64_t>(MAX_SPAN_PER_VALUE * n, NO_NUMBER);
}

// Of at least one value.
Coded coded(const int64_t* values, size_t n) {
  int64_t lowest = values[0], highest = values[0], differing_bits = 0;
  for (size_t i = 0; i < n; ++i) {
    lowest = std::min(lowest, values[i]);
    highest = std::max(highest, values[i]);
    differing_bits |= values[i] ^ values[0];
  }
  // The starts of panes agree in their lowest bits.
  int shift = 0;
  while (differing_bits && (differing_bits >> shift & 1) == 0) ++shift;
  const uint64_t last = (static_cast<uint64_t>(highest) - static_cast<uint64_t>(lowest)) >> shift;
  const auto value = [=](size_t i) { return values[i]; };
  return fits_a_table(last, n) ? coded_by_table(n, value, lowest, shift, last + 1) : coded_by_hash(n, value);
}

// The distinct rows of several columns of n values, which are given one after another.
class DistinctRows {
 public:
  explicit DistinctRows(size_t n) : n_(n) {}

  size_t size() const { return size_; }
  const int64_t* operator[](size_t code) const { return &rows_.values[code * width_]; }
  Buffer<uint32_t> take_codes() { return std::move(rows_.codes); }

  void add(Coded column) {
    rows_ = width_ ? with(column) : std::move(column);
    size_ = rows_.values.size() / ++width_;
  }

 private:
  Coded with(const Coded& column) const {
    const uint64_t radix = column.values.size(), span = size_ * radix;
    const auto pair = [radix, first = rows_.codes.data(), second = column.codes.data()](size_t i) {
      return static_cast<int64_t>(first[i] * radix + second[i]);
    };
    Coded pairs = fits_a_table(span - 1, n_) ? coded_by_table(n_, pair, 0, 0, span) : coded_by_hash(n_, pair);
    LargeVector<int64_t> values;
    values.reserve(pairs.values.size() * (width_ + 1));
    for (const uint64_t each : pairs.values) {
      values.insert(values.end(), (*this)[each / radix], (*this)[each / radix] + width_);
      values.push_back(column.values[each % radix]);
    }
    return {std::move(pairs.codes), std::move(values)};
  }

  size_t n_;
  size_t size_ = 0;
  size_t width_ = 0;
  // Its values are those of the first distinct row, then those of the second, and so on.
  Coded rows_;
};

// Of the n rows that are not masked, since only their values need be valid.
template <class ValueAt>
Coded coded_unless_masked(const Places& places, size_t n, ValueAt value) {
  Buffer<int64_t> kept(n);
  for (size_t row = 0, next = 0; row < places.size; ++row) {
    if (n == places.size || places.fates[row] != MASKED) kept[next++] = value(row);
  }
  return coded(kept.data(), n);
}

Coded coded_numbers(const Places& places, size_t n, const int64_t* numbers) {
  if (n == places.size) return coded(numbers, n);
  return coded_unless_masked(places, n, [=](size_t row) { return numbers[row]; });
}

// Its values are tokens. A text that codes pick is read once, and only if some row has it.
Coded coded_keys(const Places& places, size_t n, const KeyColumn& column, Vocabulary& words) {
  if (!column.numbers) return coded_unless_masked(places, n, [&](size_t row) { return column.token(row, words); });
  Coded keys = coded_numbers(places, n, column.numbers);
  for (int64_t& value : keys.values) value = column.offsets ? words.list(column.text(value)) : words.token(value);
  return keys;
}

// Clusters are many and their groups few, so each row's group is found first.
Coded coded_groups(const Places& places, size_t n) {
  Grouping grouping;
  return coded_unless_masked(places, n, [&](size_t row) { return places.clusters.token(row, grouping); });
}

}  // namespace

size_t rows_with(Fate fate, const uint8_t* fates, size_t n) {
  // So few rows can be counted in a byte, of which a vector holds many.
  constexpr size_t STRETCH = 240;
  size_t total = 0;
  for (size_t start = 0; start < n; start += STRETCH) {
    uint8_t count = 0;
    for (size_t i = start, end = std::min(start + STRETCH, n); i < end; ++i) count += fates[i] == fate;
    total += count;
  }
  return total;
}

Counts Places::counts() const {
  if (!fates) return {size};
  Counts counts;
  for (const Fate fate : {USED, SKIPPED, UNSCORED, BLANK, UNGRADED})
    counts += Counts::of(fate, rows_with(fate, fates, size));
  return counts;
}

Buffer<uint32_t> Places::list_cells(Directory& directory) const {
  directory.set_key_columns(keys.size());
  const size_t n = size - (fates ? rows_with(MASKED, fates, size) : 0);
  if (n == 0) return {};
  DistinctRows cells(n);
  for (const KeyColumn& column : keys) cells.add(coded_keys(*this, n, column, directory.vocabulary));
  if (directory.is_timed()) cells.add(coded_numbers(*this, n, panes));
  if (directory.is_clustered()) cells.add(coded_groups(*this, n));
  const size_t pane_at = keys.size(), group_at = pane_at + directory.is_timed();
  directory.reserve_listed(cells.size());
  for (size_t cell = 0; cell < cells.size(); ++cell) {
    const int64_t* const row = cells[cell];
    directory.list(directory.is_timed() ? row[pane_at] : 0, row, directory.is_clustered() ? row[group_at] : 0);
  }
  return cells.take_codes();
}

}  // namespace streameval
