#include "bindings/sifting.h"

#include <nanobind/stl/vector.h>

#include <cstring>
#include <deque>

namespace streameval {
namespace {

// Past this, a table with a count for every pair of codes leaves the cache.
constexpr size_t MAX_TALLIED_PAIRS = 1 << 16;

// Calls `use` with a zero of the type of a column's values.
template <class Use>
auto with_type(Type type, Use use) {
  if (type == Type::UINT8) return use(uint8_t{});
  if (type == Type::INT64) return use(int64_t{});
  return type == Type::FLOAT32 ? use(float{}) : use(double{});
}

// The used rows of one input: its numbers, or the classes that its codes stand for.
class Kept {
 public:
  Kept(const SieveArrays& arrays, size_t rows)
      : sieve(arrays, rows),
        given_(std::get<0>(arrays)),
        type_((sieve.has_codes() ? sieve.classes : sieve.values).column.type),
        bytes_(rows * bytes_of_value(type_)) {}

  // Adds to the flags of a block. Its classes wait behind the `used` rows that are kept so far.
  void read(size_t start, size_t n, size_t used, uint8_t* __restrict flags) {
    if (!sieve.has_codes()) return sieve.flag_missing(start, n, flags);
    if (type_ == Type::UINT8 && sieve.read_usual_codes(start, n, flags, bytes_.data() + used)) return;
    uint32_t entries[BLOCK];
    sieve.find_entries(start, n, entries);
    with_type(type_, [&](auto zero) {
      const auto* classes = static_cast<const decltype(zero)*>(sieve.classes.column.data);
      const uint8_t* entry_flags = sieve.entry_flags;
      auto* __restrict kept = reinterpret_cast<decltype(zero)*>(bytes_.data()) + used;
      for (size_t i = 0; i < n; ++i) {
        flags[i] |= entry_flags[entries[i]];
        kept[i] = classes[entries[i]];
      }
    });
  }

  // Keeps the runs of a block that lie between the rows in `gaps`, the last of which is the block's end.
  void keep(size_t start, size_t used, const uint16_t* gaps, size_t gap_count) {
    const size_t size = bytes_of_value(type_);
    const uint8_t* given = static_cast<const uint8_t*>(sieve.values.column.data);
    uint8_t* to = bytes_.data() + used * size;
    const uint8_t* from = sieve.has_codes() ? to : given + start * size;
    // Numbers are not copied until a row is dropped.
    if (!sieve.has_codes() && !is_copied_) std::memcpy(bytes_.data(), given, used * size);
    is_copied_ = true;
    for (size_t g = 0, first = 0; g < gap_count; first = gaps[g++] + 1u) {
      const size_t length = (gaps[g] - first) * size;
      std::memmove(to, from + first * size, length);
      to += length;
    }
  }

  nb::object to_python(size_t used) {
    if (!sieve.has_codes() && !is_copied_) return given_;
    return with_type(type_, [&](auto zero) { return to_numpy<decltype(zero)>(std::move(bytes_), {used}); });
  }

  Sieve sieve;

 private:
  nb::object given_;
  Type type_;
  Buffer<uint8_t> bytes_;
  bool is_copied_ = false;
};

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

}  // namespace

nb::object sift(size_t rows, const std::vector<SieveArrays>& inputs, bool ends_with_weights,
                std::optional<Vector<bool>> lacking, bool refuses_missing) {
  require(!lacking || lacking->size() == rows, "the columns differ in length");
  std::deque<Kept> columns;
  for (const SieveArrays& arrays : inputs) columns.emplace_back(arrays, rows);
  require(!ends_with_weights || (!columns.empty() && !columns.back().sieve.has_codes()), "weights must be numbers");
  const uint8_t* lacks = lacking ? reinterpret_cast<const uint8_t*>(lacking->data()) : nullptr;
  Buffer<uint8_t> all_fates(rows);
  size_t used = 0;
  uint8_t is_declined = false;
  {
    const Unlocked unlocked(rows);
    for (size_t start = 0; start < rows && !is_declined; start += BLOCK) {
      const size_t n = std::min(BLOCK, rows - start);
      uint8_t flags[BLOCK] = {};
      for (Kept& column : columns) column.read(start, n, used, flags);
      if (ends_with_weights) columns.back().sieve.flag_weightless(start, n, flags);
      for (size_t i = 0; lacks && i < n; ++i) flags[i] |= lacks[start + i] ? MISSING : 0;
      uint8_t* __restrict fates = all_fates.data() + start;
      uint8_t cares = 0;
      for (size_t i = 0; i < n; ++i) {
        fates[i] = fate_of(flags[i]);
        cares |= needs_care(flags[i], refuses_missing);
      }
      is_declined = cares;
      uint16_t gaps[BLOCK + 1];
      const size_t gap_count = find_gaps(fates, n, gaps), kept = n + 1 - gap_count;
      if (used + kept < start + n) {
        for (Kept& column : columns) column.keep(start, used, gaps, gap_count);
      }
      used += kept;
    }
  }
  if (is_declined) return nb::none();
  nb::list kept;
  for (Kept& column : columns) kept.append(column.to_python(used));
  return nb::make_tuple(used == rows ? nb::none() : to_numpy<uint8_t>(std::move(all_fates), {rows}), kept);
}

bool tally(Store& store, size_t rows, const SieveArrays& predicted_arrays, const SieveArrays& actual_arrays,
           bool refuses_missing) {
  const Sieve predicted(predicted_arrays, rows), actual(actual_arrays, rows);
  const auto has_ids = [](const Sieve& sieve) { return sieve.has_codes() && sieve.classes.column.type == Type::INT64; };
  if (store.recipe().loop != Loop::PROBABILITIES || !store.has_one_cell()) return false;
  if (!has_ids(predicted) || !has_ids(actual)) return false;
  const size_t width = predicted.entries, pairs = width * actual.entries;
  if (pairs > std::min(rows, MAX_TALLIED_PAIRS)) return false;

  const Unlocked unlocked(rows);
  std::vector<uint64_t> tallies(pairs);
  for (size_t start = 0; start < rows; start += BLOCK) {
    const size_t n = std::min(BLOCK, rows - start);
    uint32_t predicted_entries[BLOCK], actual_entries[BLOCK];
    predicted.find_entries(start, n, predicted_entries);
    actual.find_entries(start, n, actual_entries);
    for (size_t i = 0; i < n; ++i) ++tallies[actual_entries[i] * width + predicted_entries[i]];
  }

  const int64_t* actual_ids = static_cast<const int64_t*>(actual.classes.column.data);
  const int64_t* predicted_ids = static_cast<const int64_t*>(predicted.classes.column.data);
  Counts counts;
  std::vector<Pairs::Entry> found;
  for (size_t pair = 0; pair < pairs; ++pair) {
    const uint64_t count = tallies[pair];
    if (count == 0) continue;
    const uint8_t flags = actual.entry_flags[pair / width] | predicted.entry_flags[pair % width];
    if (needs_care(flags, refuses_missing)) return false;
    const uint8_t fate = fate_of(flags);
    counts += Counts::of(fate, count);
    if (fate != USED) continue;
    found.push_back({actual_ids[pair / width], predicted_ids[pair % width], static_cast<double>(count)});
  }
  return store.add_pairs(found, counts);
}

void bind_sifting(nb::module_& module) {
  nb::enum_<Flag>(module, "Flag", nb::is_arithmetic())
      .value("MISSING", MISSING)
      .value("NO_PREDICTION", NO_PREDICTION)
      .value("IGNORED", IGNORED)
      .value("STRANGE", STRANGE);
  module.def("sift", sift, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace streameval
