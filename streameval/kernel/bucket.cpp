#include "bucket.h"

#include <algorithm>
#include <vector>

#include "bits.h"

namespace streameval {
namespace {

constexpr size_t FEW = 24;

// Deals buckets into piles by the leading bits in which their scores differ, until every pile is small.
void deal(Bucket* from, Bucket* to, size_t n) {
  uint64_t first = ~uint64_t{0}, last = 0;
  for (size_t i = 0; i < n; ++i) {
    first = std::min(first, ordered(from[i].low));
    last = std::max(last, ordered(from[i].low));
  }
  if (n <= FEW || first == last) return void(std::copy_n(from, n, to));
  // Past the size of the cache, few piles at a time keep the writes close together.
  const int pile_bits = n > (1 << 17) ? 10 : bit_width(n);
  const int shift = std::max(0, bit_width(last - first) - pile_bits);
  const auto pile = [=](const Bucket& bucket) { return (ordered(bucket.low) - first) >> shift; };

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

void sort_buckets(Bucket* buckets, Bucket* sorted, size_t n) {
  const auto lower = [](const Bucket& a, const Bucket& b) { return a.low < b.low; };
  if (std::is_sorted(buckets, buckets + n, lower)) return void(std::copy_n(buckets, n, sorted));
  deal(buckets, sorted, n);
  for (size_t i = 1; i < n; ++i) {
    if (!lower(sorted[i], sorted[i - 1])) continue;
    const Bucket moved = sorted[i];
    size_t at = i;
    for (; at > 0 && lower(moved, sorted[at - 1]); --at) sorted[at] = sorted[at - 1];
    sorted[at] = moved;
  }
}

}  // namespace streameval
