// Finds the level that some buckets need, and each one's rank among the keys at that level, without sorting them.
// Every key sets one bit of a bitmap. Joining neighbouring bits raises the level, and the bits before a key rank it.
#pragma once

#include <cstdint>
#include <vector>

#include "buffer.h"
#include "histogram/bucket.h"

namespace streameval {

class RankBitmap {
 public:
  // The buckets may come in any order, and repeat a key. Each lies within one key of `level`.
  RankBitmap(const std::vector<Bucket>& buckets, int level, size_t max_keys);

  // False if the keys crowd so closely that a small bitmap cannot tell them apart. Nothing else may then be asked.
  bool is_complete() const { return is_complete_; }
  // The lowest level, from the given one up, with at most `max_keys` keys.
  int level() const { return dropped_bits_ + 1; }
  size_t keys() const { return keys_; }
  // For each of n buckets from `start` on, how many keys are lower than its own.
  void find_ranks(size_t start, size_t n, size_t* ranks) const;

 private:
  struct Span {
    uint64_t first, last;
  };

  Span find_fine_keys(const std::vector<Bucket>& buckets);
  void raise_level();
  void count_keys();

  // Each bucket's key at level 1, as if the binades that have no bucket did not exist.
  Buffer<uint64_t> fine_keys_;
  int dropped_bits_ = 0;
  bool is_complete_ = false;
  // The bitmap, without the words before the first key.
  std::vector<uint64_t> words_;
  uint64_t first_word_ = 0;
  size_t keys_ = 0;
  // The number of keys before each word.
  std::vector<size_t> before_;
};

}  // namespace streameval
