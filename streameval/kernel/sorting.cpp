#include "sorting.h"

#include <algorithm>
#include <vector>

#include "bits.h"

namespace streameval {
namespace {

// A pile of this many is left for the closing pass of insertion.
constexpr size_t FEW = 12;
// Up to this many, counting the smaller keys is quicker than dealing, since it mispredicts no branch.
constexpr size_t COUNTED = 32;
// Past the size of the cache, few piles at a time keep the writes close together.
constexpr size_t CACHED = 1 << 15;
constexpr int UNCACHED_PILE_BITS = 11;

void sort_by_counting(const Keyed* from, Keyed* to, size_t n) {
  for (size_t i = 0; i < n; ++i) {
    size_t rank = 0;
    for (size_t j = 0; j < i; ++j) rank += from[j].key <= from[i].key;
    for (size_t j = i + 1; j < n; ++j) rank += from[j].key < from[i].key;
    to[rank] = from[i];
  }
}

// Deals items into piles by the leading bits in which their keys differ, until every pile is small.
void deal(Keyed* from, Keyed* to, size_t n) {
  if (n <= COUNTED) return sort_by_counting(from, to, n);
  uint64_t first = ~uint64_t{0}, last = 0;
  for (size_t i = 0; i < n; ++i) {
    first = std::min(first, from[i].key);
    last = std::max(last, from[i].key);
  }
  if (first == last) return void(std::copy_n(from, n, to));
  const int pile_bits = n > CACHED ? UNCACHED_PILE_BITS : bit_width(n) + 1;
  const int shift = std::max(0, bit_width(last - first) - pile_bits);
  const auto pile = [=](const Keyed& item) { return (item.key - first) >> shift; };

  std::vector<size_t> ends(((last - first) >> shift) + 1);
  for (size_t i = 0; i < n; ++i) ++ends[pile(from[i])];
  size_t start = 0, fullest = 0;
  for (size_t& end : ends) {
    fullest = std::max(fullest, end);
    start += end;
    end = start - end;
  }
  for (size_t i = 0; i < n; ++i) to[ends[pile(from[i])]++] = from[i];
  if (fullest <= FEW || shift == 0) return;

  start = 0;
  for (const size_t end : ends) {
    if (end - start > FEW) {
      deal(to + start, from + start, end - start);
      std::copy(from + start, from + end, to + start);
    }
    start = end;
  }
}

}  // namespace

void sort_keyed(Keyed* items, Keyed* sorted, size_t n) {
  const auto lower = [](const Keyed& a, const Keyed& b) { return a.key < b.key; };
  if (n > COUNTED && std::is_sorted(items, items + n, lower)) return void(std::copy_n(items, n, sorted));
  deal(items, sorted, n);
  for (size_t i = 1; i < n; ++i) {
    if (!lower(sorted[i], sorted[i - 1])) continue;
    const Keyed moved = sorted[i];
    size_t at = i;
    for (; at > 0 && lower(moved, sorted[at - 1]); --at) sorted[at] = sorted[at - 1];
    sorted[at] = moved;
  }
}

}  // namespace streameval
