#include "histogram/rank_bitmap.h"

#include <algorithm>

#include "bits.h"
#include "loops.h"

namespace streameval {
namespace {

constexpr uint64_t WORD = Bitmap::WORD;
// A key at level 1 has this many bits below those of its binade. The fold toward 1 adds 52 binades to a float's.
constexpr int BITS_IN_BINADE = 51;
constexpr size_t BINADES = 4096 + 52;
// A bitmap of this size takes less time than the buckets do, and tells most of a model's scores apart.
constexpr size_t BITS_PER_BUCKET = 16;

// Bit i of the result is set if bit 2i or 2i + 1 is.
uint64_t joined_in_pairs(uint64_t x) {
  x = (x | x >> 1) & 0x5555555555555555;
  x = (x | x >> 1) & 0x3333333333333333;
  x = (x | x >> 2) & 0x0F0F0F0F0F0F0F0F;
  x = (x | x >> 4) & 0x00FF00FF00FF00FF;
  x = (x | x >> 8) & 0x0000FFFF0000FFFF;
  return (x | x >> 16) & 0xFFFFFFFF;
}

}  // namespace

RankBitmap::RankBitmap(const std::vector<Bucket>& buckets, int level, size_t max_keys)
    : fine_keys_(buckets.size() + MAX_LANES), dropped_bits_(std::max(level, 1) - 1) {
  const size_t n = buckets.size();
  const Span span = find_fine_keys(buckets);
  while ((span.last - span.first) >> dropped_bits_ > BITS_PER_BUCKET * n) ++dropped_bits_;

  const int dropped = dropped_bits_;
  const uint64_t first_word = first_word_ = (span.first >> dropped) / WORD;
  words_.resize((span.last >> dropped) / WORD - first_word + 1);
  for (size_t i = 0; i < n; ++i) {
    const uint64_t key = fine_keys_[i] >> dropped;
    words_[key / WORD - first_word] |= uint64_t{1} << key % WORD;
  }
  count_keys();
  // A level that is finer than the bitmap might fit as well.
  if (keys_ <= max_keys && this->level() > level) return;
  while (keys_ > max_keys && dropped_bits_ <= BITS_IN_BINADE) raise_level();
  // Keys that span several binades depend on the empty ones too.
  is_complete_ = dropped_bits_ <= BITS_IN_BINADE;
}

void RankBitmap::find_ranks(size_t start, size_t n, size_t* ranks) const {
  loops().rank_keys({words_.data(), before_.data(), first_word_}, fine_keys_.data() + start, n, dropped_bits_, ranks);
}

// Without closing up the binades, one score of 0 would stretch the bitmap over a thousand empty ones.
RankBitmap::Span RankBitmap::find_fine_keys(const std::vector<Bucket>& buckets) {
  const size_t n = buckets.size();
  uint64_t* const keys = fine_keys_.data();
  bool is_used[BINADES] = {};
  Span span{~uint64_t{0}, 0};
  for (size_t start = 0; start < n; start += BLOCK) {
    const size_t count = std::min(BLOCK, n - start);
    alignas(64) double scores[BLOCK + MAX_LANES];
    for (size_t i = 0; i < count; ++i) scores[i] = buckets[start + i].low;
    std::fill_n(scores + count, MAX_LANES, 0.0);
    loops().keys(scores, count, 1, keys + start);
    for (size_t i = start; i < start + count; ++i) {
      is_used[keys[i] >> BITS_IN_BINADE] = true;
      span = {std::min(span.first, keys[i]), std::max(span.last, keys[i])};
    }
  }

  uint16_t empty_below[BINADES];
  uint16_t empty = 0;
  for (size_t binade = span.first >> BITS_IN_BINADE; binade <= span.last >> BITS_IN_BINADE; ++binade) {
    empty_below[binade] = empty;
    empty += !is_used[binade];
  }
  const auto closed_up = [&](uint64_t key) {
    return key - (uint64_t{empty_below[key >> BITS_IN_BINADE]} << BITS_IN_BINADE);
  };
  for (size_t i = 0; empty > 0 && i < n; ++i) keys[i] = closed_up(keys[i]);
  return {span.first, closed_up(span.last)};
}

void RankBitmap::raise_level() {
  const size_t skipped = first_word_ % 2;
  for (size_t word = 0; word < words_.size(); ++word) {
    const uint64_t half = joined_in_pairs(std::exchange(words_[word], 0));
    words_[(word + skipped) / 2] |= half << (word + skipped) % 2 * (WORD / 2);
  }
  words_.resize((words_.size() + skipped + 1) / 2);
  first_word_ /= 2;
  ++dropped_bits_;
  count_keys();
}

void RankBitmap::count_keys() {
  before_.resize(words_.size());
  keys_ = loops().count_bits(words_.data(), words_.size(), before_.data());
}

}  // namespace streameval
