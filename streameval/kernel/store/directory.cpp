#include "store/directory.h"

#include <algorithm>

namespace streameval {

void Directory::set_key_columns(size_t count) {
  if (count == key_columns()) return;
  if (keys_.size() > 0) throw std::invalid_argument("the store has keys of another number of columns");
  keys_ = Numbering<Tuples>(Tuples(count));
}

void Directory::find_cells(size_t n, const int64_t* panes, const int64_t* tokens, const int64_t* groups,
                           uint32_t* cells) {
  const size_t columns = key_columns();
  keys_.number_all(n, [=](size_t i) { return tokens + i * columns; }, cells);
  if (!numbers_cells()) return;
  int64_t addresses[BLOCK][2];
  for (size_t i = 0; i < n; ++i) {
    addresses[i][0] = is_timed_ ? panes[i] : 0;
    addresses[i][1] = packed(cells[i], is_clustered_ ? groups[i] : 0);
  }
  cells_.number_all(n, [&](size_t i) { return addresses[i]; }, cells);
}

void Directory::reserve_listed(size_t cells) {
  keys_.reserve_listed(cells);
  if (numbers_cells()) cells_.reserve_listed(cells);
}

bool Directory::admit(const std::vector<uint32_t>& expiring, size_t max_keys) {
  reserve_more(uses_, keys_.size() - uses_.size());
  uses_.resize(keys_.size());
  for (size_t cell = admitted_cells_; cell < size(); ++cell) count_use(cell, 1);
  for (const uint32_t cell : expiring) count_use(cell, -1);
  if (keys_in_use_ > max_keys) {
    for (const uint32_t cell : expiring) count_use(cell, 1);
    for (size_t cell = admitted_cells_; cell < size(); ++cell) count_use(cell, -1);
    uses_.resize(admitted_keys_);
    return false;
  }
  admitted_texts_ = vocabulary.size();
  admitted_keys_ = keys_.size();
  admitted_cells_ = size();
  return true;
}

void Directory::roll_back() noexcept {
  if (numbers_cells()) cells_.truncate(admitted_cells_);
  keys_.truncate(admitted_keys_);
  vocabulary.truncate(admitted_texts_);
}

void Directory::count_use(size_t cell, int change) noexcept {
  uint32_t& uses = uses_[key_of(cell)];
  keys_in_use_ -= uses > 0;
  uses += change;
  keys_in_use_ += uses > 0;
}

// Finishes the sort of n keys that are in order of a rank. Keys of one rank are sorted by the eight bytes from `start`
// on of their first column, then by the next eight, and so on.
void Directory::break_ties(Keyed* sorted, Keyed* spare, size_t n, size_t start) const {
  // Comparing texts is slow. It is left for a few keys, for further columns, and for very long common beginnings.
  constexpr size_t FEW = 4, MAX_START = 256;
  const auto before = [&](const Keyed& a, const Keyed& b) {
    for (size_t column = 0; column < key_columns(); ++column) {
      if (const int order = vocabulary.compare(keys_[a.place][column], keys_[b.place][column])) return order < 0;
    }
    return false;
  };
  for (size_t first = 0, end = 0; first < n; first = end) {
    while (end < n && sorted[end].key == sorted[first].key) ++end;
    const size_t tied = end - first;
    bool goes_on = false;
    for (size_t i = first; tied > FEW && start < MAX_START && i < end; ++i) {
      const std::optional<uint64_t> rank = vocabulary.finer_rank(keys_[sorted[i].place][0], start);
      spare[i] = {rank.value_or(0), sorted[i].place};
      goes_on |= rank.has_value();
    }
    if (goes_on) {
      sort_keyed(spare + first, sorted + first, tied);
      break_ties(sorted + first, spare + first, tied, start + 8);
    } else if (tied > 1) {
      std::sort(sorted + first, sorted + end, before);
    }
  }
}

std::vector<uint32_t> Directory::keys_in_order() const {
  LargeVector<Keyed> rough, sorted(keys_in_use_);
  rough.reserve(keys_in_use_);
  for (size_t key = 0; key < uses_.size(); ++key) {
    if (uses_[key]) rough.push_back({key_columns() ? vocabulary.rough_rank(keys_[key][0]) : 0, key});
  }
  sort_keyed(rough.data(), sorted.data(), sorted.size());
  break_ties(sorted.data(), rough.data(), sorted.size(), 0);

  std::vector<uint32_t> keys(sorted.size());
  for (size_t i = 0; i < keys.size(); ++i) keys[i] = static_cast<uint32_t>(sorted[i].place);
  return keys;
}

}  // namespace streameval
